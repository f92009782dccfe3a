"""`queue`: list, retry or drop what waits in the outbox."""

from typing import Annotated, Any

import typer

from sidecar.frontends.cli.shared import AsJson, Profile, Yes, attached, confirm, say
from sidecar.frontends.display import count, one_line, summary, to_json
from sidecar.model.errors import SidecarError
from sidecar.system.home import Home

app = typer.Typer(rich_markup_mode=None)

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)]


@app.callback(invoke_without_command=True)
def queue(context: typer.Context, as_json: AsJson = False) -> None:
    """List, retry or drop the turns that wait for their backend."""
    if not context.invoked_subcommand:
        list_items(as_json)


@app.command("list")
def list_items(as_json: AsJson = False) -> None:
    """List them, oldest first."""
    items = _call("queue/list", {})["items"]
    if as_json:
        print(to_json(items, 2))
        return
    for item in items:
        say(
            f"{summary(item)}  {item['state']}  {item['backend']}\n  {one_line(item['user'] or item['assistant'], 100)}"
        )
        if item["reason"]:
            say(f"  {item['reason']}")
    if not items:
        say("Nothing is waiting.")


@app.command()
def retry(
    ids: Ids = None,
    to_current: Annotated[
        bool, typer.Option("--to-current", help="Also send what was queued for another key, URL or database.")
    ] = False,
    profile: Profile = None,
) -> None:
    """Try these again now, parked ones included; without ids, all."""
    with attached(profile) as connection:
        if to_current:
            moved = connection.call("queue/adopt", {"ids": ids or None})["count"]
            say(f"Moved {count(moved, 'item')} to the current backend.")
        say(f"Trying {count(connection.call('queue/retry', {'ids': ids or None})['count'], 'item')} again.")


@app.command()
def drop(
    ids: Ids = None,
    everything: Annotated[bool, typer.Option("--all", help="Every waiting item.")] = False,
    yes: Yes = False,
) -> None:
    """Discard items. Unlike with forget, a later import can bring them back."""
    if bool(ids) == everything:
        raise SidecarError("say what to drop: ids, or --all")
    if everything:
        confirm("Discard every waiting item?", yes=yes)
    say(f"Dropped {count(_call('queue/drop', {'ids': ids or None})['count'], 'item')}.")


def _call(route: str, body: dict[str, Any]) -> dict[str, Any]:
    from sidecar.daemon.client import Connection

    with Connection.open(Home.current()) as connection:
        return connection.call(route, body)
