"""`rules`: list what stands, drop one, or restore it."""

from typing import Annotated

import typer

from sidecar.frontends.cli.shared import AsJson, Profile, attached, say
from sidecar.frontends.display import one_line, to_json
from sidecar.frontends.listings import Places, describe_rules
from sidecar.service.operations import DropRule, ListRules

app = typer.Typer(rich_markup_mode=None)

Id = Annotated[str, typer.Argument(metavar="ID", show_default=False)]


@app.callback(invoke_without_command=True)
def rules(context: typer.Context, profile: Profile = None, as_json: AsJson = False) -> None:
    """List the notes and rules that each session in this folder begins with."""
    if context.invoked_subcommand:
        context.obj = profile
        return
    with attached(profile) as client:
        listed = client.ask(ListRules())
    if as_json:
        print(to_json(listed.rules, 2))
    else:
        say("\n".join(describe_rules(listed, Places({}, everywhere=False))))


@app.command()
def drop(context: typer.Context, rule: Id, profile: Profile = None) -> None:
    """Stop giving it to new sessions. Its exchange is not forgotten."""
    with attached(profile or context.obj) as client:
        dropped = client.ask(DropRule(id=rule))
    say(f"Dropped: {one_line(dropped.text, 200)}\n`dsh-memory rules restore {dropped.id}` undoes that.")


@app.command()
def restore(context: typer.Context, rule: Id, profile: Profile = None) -> None:
    """Let a dropped or retired one stand again."""
    with attached(profile or context.obj) as client:
        restored = client.ask(DropRule(id=rule, dropped=False))
    say(f"Stands again: {one_line(restored.text, 200)}")
