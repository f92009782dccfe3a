"""`rules`: list what stands, drop one, or restore it."""

from typing import Annotated

import typer

from sidecar.frontends.cli.shared import AsJson, Profile, attached, say
from sidecar.frontends.display import to_json
from sidecar.frontends.listings import Places, describe_dropping, describe_rules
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
    say("\n".join(describe_dropping(dropped, "dsh-memory")))


@app.command()
def restore(context: typer.Context, rule: Id, profile: Profile = None) -> None:
    """Let a dropped or retired one stand again."""
    with attached(profile or context.obj) as client:
        restored = client.ask(DropRule(id=rule, dropped=False))
    say("\n".join(describe_dropping(restored, "dsh-memory")))
