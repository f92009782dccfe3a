"""The table of commands. A command imports what is slow to load only when it runs."""

from collections.abc import Callable
from typing import Annotated

import typer

from sidecar import __version__
from sidecar.frontends.cli import doctor, install, mcp, memories, process, projects, queue, rules, team, transfer, ui

app = typer.Typer(
    help="Memory across sessions for DeepSeek Harness (dsh).",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, Callable[..., None]] = {
    "install": install.install,
    "uninstall": install.uninstall,
    "status": process.status,
    "doctor": doctor.doctor,
    "search": memories.search,
    "list": memories.list_memories,
    "show": memories.show,
    "sessions": memories.sessions,
    "workspaces": projects.workspaces,
    "remember": memories.remember,
    "edit": memories.edit,
    "forget": memories.forget,
    "move": projects.move,
    "split": projects.split,
    "ui": ui.ui,
    "mcp": mcp.mcp,
    "export": transfer.export,
    "import": transfer.import_memories,
    "logs": process.logs,
    "serve": process.serve,
    "stop": process.stop,
    "bridge": process.bridge,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)
app.add_typer(rules.app, name="rules")
app.add_typer(queue.app, name="queue")
app.add_typer(team.app, name="team")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass
