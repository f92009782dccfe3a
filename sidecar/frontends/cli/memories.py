"""Commands to see and correct: search, list, show, sessions, remember, edit, forget, move, workspaces."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from sidecar.frontends import listings, requests
from sidecar.frontends.cli.editor import in_editor
from sidecar.frontends.cli.shared import AllWorkspaces, AsJson, Client, Profile, Yes, attached, confirm, say
from sidecar.frontends.display import count, describe_forgotten, to_json
from sidecar.frontends.listings import Places
from sidecar.model.errors import SidecarError
from sidecar.model.record import Sides
from sidecar.service.operations import (
    Complete,
    Edit,
    ListSessions,
    ListWorkspaces,
    Locate,
    Move,
    Open,
    Remember,
    Search,
)
from sidecar.system.home import normalized

Words = Annotated[list[str], typer.Argument(metavar="TEXT", show_default=False)]
Id = Annotated[str, typer.Argument(metavar="ID", help="The id, or its start.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="The most to show.")]
Session = Annotated[str | None, typer.Option("--session", metavar="ID", help="Those from this dsh session.")]


def search(
    words: Words,
    limit: Limit = 10,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many of the best matches.")] = 0,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show scores, and exactly what a new session would be given.")
    ] = False,
    all_workspaces: AllWorkspaces = False,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Search this folder's memories."""
    with attached(profile) as client:
        text = " ".join(words)
        found = client.ask(
            Search(text=text, limit=limit, offset=offset, all_workspaces=all_workspaces, explain=explain)
        )
        lines = listings.describe_found(found, _places(client, all_workspaces), offset, explain=explain)
    _print(found if explain else found.hits, lines, as_json=as_json)


def list_memories(
    limit: Limit = 20,
    session: Session = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only from then on, such as 2026-03-01.")] = None,
    is_global: Annotated[bool, typer.Option("--global", help="The notes for every workspace.")] = False,
    all_workspaces: AllWorkspaces = False,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """List this folder's newest memories."""
    with attached(profile) as client:
        session = _whole_session(client, session)
        page = client.ask(requests.listing(limit, session, since, all_workspaces=all_workspaces, is_global=is_global))
        places = _places(client, all_workspaces)
    lines = listings.describe_page(page, places, narrowed=bool(session or since or is_global))
    _print(page.records, lines, as_json=as_json)


def show(memory: Id, profile: Profile = None, as_json: AsJson = False) -> None:
    """Print a memory whole, with its thread."""
    with attached(profile) as client:
        opened = client.ask(Open(id=memory))
        lines = listings.describe_opened(opened, _places(client, everywhere=True))
    _print(opened, lines, as_json=as_json)


def sessions(
    limit: Limit = 20, all_workspaces: AllWorkspaces = False, profile: Profile = None, as_json: AsJson = False
) -> None:
    """List this folder's latest sessions, with their ids and first prompts."""
    with attached(profile) as client:
        found = client.ask(ListSessions(limit=limit, all_workspaces=all_workspaces)).sessions
        lines = listings.describe_sessions(found, _places(client, all_workspaces))
    _print(found, lines, as_json=as_json)


def workspaces(profile: Profile = None, as_json: AsJson = False) -> None:
    """List the workspaces that have memories."""
    with attached(profile) as client:
        found = client.ask(ListWorkspaces()).workspaces
    if as_json:
        print(to_json(found, 2))
        return
    for entry in found:
        name = entry.folder or Places({}, everywhere=True).name(entry.workspace)
        say(f"{entry.count:>7}  {entry.last_at[:10]}  {name}")
    if not found:
        say("No memories yet.")


def remember(
    words: Words,
    is_global: Annotated[bool, typer.Option("--global", help="Recall it in every workspace.")] = False,
    profile: Profile = None,
) -> None:
    """Keep a note for this folder. With - as its text, it is read from standard input."""
    text = _standard_input() if words == ["-"] else " ".join(words)
    with attached(profile) as client:
        note = client.ask(Remember(text=text, is_global=is_global))
    say("\n".join(listings.describe_remembered(note, text)))


def edit(
    memory: Id,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The note's new text, or your side's.")] = None,
    assistant: Annotated[str | None, typer.Option(metavar="TEXT", help="The assistant's new text.")] = None,
    profile: Profile = None,
) -> None:
    """Change a memory. Without new text, it opens in your editor."""
    with attached(profile) as client:
        [name], seen = client.ask(Complete(starts=[memory])).ids, None
        if text is None and assistant is None:
            old = client.ask(Open(id=name)).record
            if not (edited := in_editor(old)):
                say("Unchanged.")
                return
            (text, assistant), seen = edited, Sides(user=old.user, assistant=old.assistant)
        record = client.ask(Edit(id=name, user=text, assistant=assistant, seen=seen))
    say(f"Changed {record.id}.")


def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)] = None,
    session: Session = None,
    workspace: Annotated[bool, typer.Option("--workspace", help="All of this folder's memories.")] = False,
    all_workspaces: Annotated[
        bool, typer.Option("--all", help="With --session or --workspace: every workspace.")
    ] = False,
    yes: Yes = False,
    profile: Profile = None,
) -> None:
    """Erase memories for good: by id, from one session, or a whole workspace."""
    with attached(profile) as client:
        ids, session = client.ask(Complete(starts=ids or [])).ids, _whole_session(client, session)
        request = requests.forgetting(ids, session, workspace=workspace, all_workspaces=all_workspaces)
        if workspace:
            here = client.ask(Locate())
            place = here.folders.get(here.workspace or "", here.workspace or "the scope without a workspace")
            confirm(f"Erase all memories of {'EVERY workspace' if all_workspaces else place}, for good?", yes=yes)
        gone = client.ask(request)
    say("\n".join(describe_forgotten(gone.ids, gone.notes)))


def move(
    old: Annotated[Path, typer.Argument(metavar="OLD_FOLDER", help="Where the project was, or a workspace id.")],
    new: Annotated[Path, typer.Argument(metavar="[NEW_FOLDER]", help="Where it is now.")] = Path(),
    profile: Profile = None,
) -> None:
    """Take a renamed or moved project's memories along."""
    from sidecar.service.workspaces import workspace_id

    if not new.is_dir():
        raise SidecarError(f"{new} is not a folder; move the project first")
    with attached(profile, str(new.resolve())) as client:
        # The very path, as `workspaces` lists it: what is there today says nothing of the project that was.
        path = normalized(old)
        names = [workspace_id(path), workspace_id(path.parent.resolve() / path.name), str(old)]
        moved = client.ask(Move(sources=names)).moved
    if not moved:
        raise SidecarError(f"{normalized(old)} has no memories; `dsh-memory workspaces` lists the folders that do")
    say(f"Moved {count(moved, 'memory', 'memories')} to {new.resolve()}.")


def _places(client: Client, everywhere: bool) -> Places:
    return Places(client.ask(Locate()).folders, everywhere)


def _whole_session(client: Client, start: str | None) -> str | None:
    return client.ask(Complete(of="session", starts=[start])).ids[0] if start else None


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SidecarError("the input is not UTF-8 text, so nothing was kept") from None


def _print(value: object, lines: Iterable[str], *, as_json: bool) -> None:
    if as_json:
        print(to_json(value, 2))
    else:
        say("\n".join(lines))
