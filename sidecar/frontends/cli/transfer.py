"""`export` and `import`."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from sidecar.frontends.cli.export_file import keep_out_lines
from sidecar.frontends.cli.shared import AllWorkspaces, Profile, Yes, attached
from sidecar.frontends.display import count, to_json
from sidecar.frontends.requests import parse_since
from sidecar.model.errors import SidecarError
from sidecar.model.message import Message
from sidecar.service.operations import ListKeptOut, ListMemories, Locate


def export(all_workspaces: AllWorkspaces = False, profile: Profile = None) -> None:
    """Print this folder's memories as JSON lines, oldest first."""
    cursor: str | None = ""
    unreadable = 0
    with attached(profile, even_uninstalled=True) as client:
        _write(keep_out_lines(client.ask(ListKeptOut())))
        while cursor is not None:
            page = client.ask(
                ListMemories(
                    all_workspaces=all_workspaces, oldest_first=True, in_parts=True, limit=500, cursor=cursor or None
                )
            )
            _write(page.records)
            cursor, unreadable = page.next, unreadable + page.unreadable
        if waiting := client.ask(Locate()).waiting:
            print(f"dsh-memory: {waiting} more still wait in the outbox; see `dsh-memory queue`", file=sys.stderr)
    if unreadable:
        lost = count(unreadable, "memory", "memories")
        raise SidecarError(f"the store is damaged, and {lost} could not be read; all the others were exported")


def import_memories(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A file from export. Without it: dsh's own session logs.")
    ] = None,
    all_workspaces: Annotated[
        bool, typer.Option("--all", help="The sessions of every folder, not just this one.")
    ] = False,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only from then on, such as 2026-03-01.")] = None,
    here: Annotated[bool, typer.Option("--here", help="Put a file's memories into this folder's workspace.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count what is new, and add nothing.")] = False,
    yes: Yes = False,
    profile: Profile = None,
) -> None:
    """Bring in past dsh sessions, or a file from export. Nothing is added twice."""
    from sidecar.frontends.cli.importing import Importer

    if here and not file:
        raise SidecarError("--here goes with a file")
    earliest = parse_since(since).timestamp() if since else float("-inf")
    importer = Importer(profile, earliest, dry_run=dry_run, yes=yes)
    if file:
        importer.from_file(file, here=here)
    else:
        importer.from_logs(all_workspaces=all_workspaces)


def _write(lines: Iterable[Message]) -> None:
    # PowerShell reads a program's output in the console's code page, which only ASCII survives.
    texts = (json.dumps(line.wire()) if sys.platform == "win32" else to_json(line) for line in lines)
    sys.stdout.buffer.writelines(f"{text}\n".encode() for text in texts)
