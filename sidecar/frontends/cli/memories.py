"""Commands to see and correct: search, list, remember, edit, forget, move, workspaces."""

from pathlib import Path
from typing import Annotated

import typer

from sidecar.frontends.cli.editor import in_editor
from sidecar.frontends.cli.shared import AllWorkspaces, AsJson, Profile, Yes, attached, confirm, say
from sidecar.frontends.display import count, describe_forgotten, one_line, summary, to_json
from sidecar.model.errors import SidecarError
from sidecar.model.record import Record
from sidecar.model.scope import GLOBAL
from sidecar.service.operations import Edit, Forget, ListMemories, ListWorkspaces, Locate, Move, Remember, Search
from sidecar.system.home import normalized

Words = Annotated[list[str], typer.Argument(metavar="TEXT", show_default=False)]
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
        folders = client.ask(Locate()).folders
    if as_json:
        print(to_json(found if explain else found.hits, 2))
        return
    for hit in found.hits:
        say(f"{_heading(hit.record, folders, all_workspaces)}\n  {one_line(hit.passage, 400)}")
        if explain:
            say("  scores: " + ", ".join(f"{name} {score:.3g}" for name, score in hit.scores.items()))
    if not found.hits:
        say("No more matches." if offset else "Nothing found.")
    if found.more:
        say(f"There are more; add --offset {offset + len(found.hits)} to see them.")
    if explain:
        say("\nA new session would be given" + (f":\n{found.injected}" if found.injected else " nothing."))


def list_memories(
    limit: Limit = 20,
    session: Session = None,
    all_workspaces: AllWorkspaces = False,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """List this folder's newest memories."""
    with attached(profile) as client:
        page = client.ask(ListMemories(limit=limit, all_workspaces=all_workspaces, session=session or None))
        folders = client.ask(Locate()).folders
    if as_json:
        print(to_json(page.records, 2))
        return
    for record in page.records:
        say(_heading(record, folders, all_workspaces))
        for speaker, text in (
            ("note" if record.kind == "note" else "you", record.user),
            ("dsh", record.assistant),
        ):
            if text:
                say(f"  {speaker}: {one_line(text, 200)}")
    if not page.records:
        say("No memories yet." if all_workspaces else "No memories here; --all looks in every workspace.")


def workspaces(profile: Profile = None, as_json: AsJson = False) -> None:
    """List the workspaces that have memories."""
    with attached(profile) as client:
        found = client.ask(ListWorkspaces()).workspaces
    if as_json:
        print(to_json(found, 2))
        return
    for entry in found:
        say(f"{entry.count:>7}  {entry.last_at[:10]}  {entry.folder or _place(entry.workspace, {})}")
    if not found:
        say("No memories yet.")


def remember(
    words: Words,
    is_global: Annotated[bool, typer.Option("--global", help="Recall it in every workspace.")] = False,
    profile: Profile = None,
) -> None:
    """Keep a note for this folder."""
    text = " ".join(words)
    with attached(profile) as client:
        note = client.ask(Remember(text=text, is_global=is_global))
    say(f"Queued, and not delivered yet: {note.waiting}" if note.waiting else "Remembered.")
    if note.record.user != text.strip():
        say(f"It was kept as: {note.record.user}")


def edit(
    memory: Annotated[str, typer.Argument(metavar="ID")],
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The note's new text, or your side's.")] = None,
    assistant: Annotated[str | None, typer.Option(metavar="TEXT", help="The assistant's new text.")] = None,
    profile: Profile = None,
) -> None:
    """Change a memory. Without new text, it opens in your editor."""
    with attached(profile) as client:
        if text is None and assistant is None:
            records = client.ask(ListMemories(ids=[memory], all_workspaces=True)).records
            if not records:
                raise SidecarError(f"no memory has the id {memory}; `dsh-memory list --all` shows the ids")
            if not (edited := in_editor(records[0])):
                say("Unchanged.")
                return
            text, assistant = edited
        record = client.ask(Edit(id=memory, user=text, assistant=assistant))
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
    if [bool(ids), bool(session), workspace].count(True) != 1:
        raise SidecarError("say what to forget with one of: ids, --session ID, --workspace")
    request = Forget(
        ids=ids or None, session=session or None, everything=workspace, all_workspaces=all_workspaces or bool(ids)
    )
    with attached(profile) as client:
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


def _heading(record: Record, folders: dict[str, str], all_workspaces: bool) -> str:
    named = all_workspaces or record.workspace == GLOBAL
    return f"{summary(record)}  {_place(record.workspace, folders)}" if named else summary(record)


def _place(workspace: str | None, folders: dict[str, str]) -> str:
    return "(every workspace)" if workspace == GLOBAL else folders.get(workspace or "", workspace or "(none)")
