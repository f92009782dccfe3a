"""Commands to see and correct: search, list, remember, edit, forget, move, workspaces."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidecar.frontends.cli.shared import AsJson, Everywhere, Profile, Yes, attached, confirm, here, say
from sidecar.frontends.display import count, one_line, summary, to_json
from sidecar.model.errors import SidecarError
from sidecar.model.untyped import EVERY_WORKSPACE, Record, Selection
from sidecar.system.home import Home, normalized

if TYPE_CHECKING:
    from sidecar.daemon.client import Connection

Words = Annotated[list[str], typer.Argument(metavar="TEXT", show_default=False)]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="The most to show.")]
Session = Annotated[str | None, typer.Option("--session", metavar="ID", help="Those from this dsh session.")]

_REPLY_DIVIDER = "\n\n=== the assistant's reply follows this line ===\n\n"


def ask(connection: "Connection", route: str, body: dict[str, Any]) -> dict[str, Any]:
    return connection.call(route, {"cwd": here(), **body})


def search(
    words: Words,
    limit: Limit = 10,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show scores, and exactly what a new session would be given.")
    ] = False,
    everywhere: Everywhere = False,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Search this folder's memories."""
    with attached(profile) as connection:
        found = ask(
            connection, "search", {"text": " ".join(words), "limit": limit, "all": everywhere, "explain": explain}
        )
    if as_json:
        print(to_json({"hits": found["hits"], "injected": found["injected"]} if explain else found["hits"], 2))
        return
    for hit in found["hits"]:
        say(f"{_heading(hit['record'], found['folders'], everywhere)}\n  {one_line(hit['passage'], 400)}")
        if explain:
            say("  scores: " + ", ".join(f"{name} {score:.3g}" for name, score in hit["scores"].items()))
    if not found["hits"]:
        say("Nothing found.")
    if explain:
        say("\nA new session would be given" + (f":\n{found['injected']}" if found["injected"] else " nothing."))


def list_memories(
    limit: Limit = 20,
    session: Session = None,
    everywhere: Everywhere = False,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """List this folder's newest memories."""
    request = {"limit": limit, "allWorkspaces": everywhere} | ({"session": session} if session else {})
    with attached(profile) as connection:
        page = ask(connection, "list", {"request": request})
    if as_json:
        print(to_json(page["records"], 2))
        return
    for record in page["records"]:
        say(_heading(record, page["folders"], everywhere))
        for speaker, text in (
            ("note" if record["kind"] == "note" else "you", record["user"]),
            ("dsh", record["assistant"]),
        ):
            if text:
                say(f"  {speaker}: {one_line(text, 200)}")
    if not page["records"]:
        say("No memories yet." if everywhere else "No memories here; --all looks in every workspace.")


def workspaces(profile: Profile = None, as_json: AsJson = False) -> None:
    """List the workspaces that have memories."""
    with attached(profile) as connection:
        found = ask(connection, "workspaces", {})["workspaces"]
    if as_json:
        print(to_json(found, 2))
        return
    for entry in found:
        say(f"{entry['count']:>7}  {entry['lastAt'][:10]}  {entry['folder'] or _place(entry['workspace'], {})}")
    if not found:
        say("No memories yet.")


def remember(
    words: Words,
    everywhere: Annotated[bool, typer.Option("--global", help="Recall it in every workspace.")] = False,
    profile: Profile = None,
) -> None:
    """Keep a note for this folder."""
    text = " ".join(words)
    with attached(profile) as connection:
        note = ask(connection, "remember", {"text": text, "global": everywhere})
    say(f"Queued, and not delivered yet: {note['waiting']}" if note["waiting"] else "Remembered.")
    if note["record"]["user"] != text.strip():
        say(f"It was kept as: {note['record']['user']}")


def edit(
    memory: Annotated[str, typer.Argument(metavar="ID")],
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="The note's new text, or your side's.")] = None,
    assistant: Annotated[str | None, typer.Option(metavar="TEXT", help="The assistant's new text.")] = None,
    profile: Profile = None,
) -> None:
    """Change a memory. Without new text, it opens in your editor."""
    with attached(profile) as connection:
        if text is None and assistant is None:
            records = ask(connection, "list", {"request": {"ids": [memory], "allWorkspaces": True}})["records"]
            if not records:
                raise SidecarError(f"no memory has the id {memory}; `dsh-memory list --all` shows the ids")
            if not (edited := _in_editor(records[0])):
                say("Unchanged.")
                return
            text, assistant = edited
        record = ask(connection, "edit", {"id": memory, "user": text, "assistant": assistant})["record"]
    say(f"Changed {record['id']}.")


def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)] = None,
    session: Session = None,
    workspace: Annotated[bool, typer.Option("--workspace", help="All of this folder's memories.")] = False,
    everywhere: Annotated[bool, typer.Option("--all", help="With --session or --workspace: every workspace.")] = False,
    yes: Yes = False,
    profile: Profile = None,
) -> None:
    """Erase memories for good: by id, from one session, or a whole workspace."""
    if [bool(ids), bool(session), workspace].count(True) != 1:
        raise SidecarError("say what to forget with one of: ids, --session ID, --workspace")
    selection: Selection = {"allWorkspaces": everywhere or bool(ids)}
    if ids:
        selection["ids"] = ids
    elif session:
        selection["session"] = session
    with attached(profile) as connection:
        if workspace:
            place = "EVERY workspace" if everywhere else ask(connection, "scope", {})["place"]
            confirm(f"Erase all memories of {place}, for good?", yes=yes)
        result = ask(connection, "forget", {"selection": selection})
    say("\n".join([f"Forgot {count(len(result['ids']), 'memory', 'memories')}.", *result["notes"]]))


def move(
    old: Annotated[Path, typer.Argument(metavar="OLD_FOLDER", help="Where the project was, or a workspace id.")],
    new: Annotated[Path, typer.Argument(metavar="[NEW_FOLDER]", help="Where it is now.")] = Path(),
    profile: Profile = None,
) -> None:
    """Take a renamed or moved project's memories along."""
    from sidecar.service.workspaces import workspace_id

    if not new.is_dir():
        raise SidecarError(f"{new} is not a folder; move the project first")
    with attached(profile) as connection:
        # The very path, as `workspaces` lists it: what is there today says nothing of the project that was.
        path = normalized(old)
        names = [workspace_id(path), workspace_id(path.parent.resolve() / path.name), str(old)]
        moved = connection.call("move", {"from": names, "cwd": str(new.resolve())})["moved"]
    if not moved:
        raise SidecarError(f"{normalized(old)} has no memories; `dsh-memory workspaces` lists the folders that do")
    say(f"Moved {count(moved, 'memory', 'memories')} to {new.resolve()}.")


def _heading(record: Record, folders: dict[str, str], everywhere: bool) -> str:
    named = everywhere or record["workspace"] == EVERY_WORKSPACE
    return f"{summary(record)}  {_place(record['workspace'], folders)}" if named else summary(record)


def _place(workspace: str | None, folders: dict[str, str]) -> str:
    return "(every workspace)" if workspace == EVERY_WORKSPACE else folders.get(workspace or "", workspace or "(none)")


def _in_editor(record: Record) -> tuple[str | None, str | None] | None:
    before = record["user"] if record["kind"] == "note" else record["user"] + _REPLY_DIVIDER + record["assistant"]
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    # In our own folder, so that neither the text nor the editor's backup of it stays in a shared one.
    with tempfile.TemporaryDirectory(dir=Home.current().root) as folder:
        file = Path(folder, "memory.txt")
        file.write_text(before + "\n", "utf-8")
        try:
            subprocess.run([*shlex.split(editor, posix=os.name != "nt"), file], check=True)
            after = file.read_text("utf-8-sig")
        except (OSError, ValueError, subprocess.CalledProcessError):
            raise SidecarError(f"the editor {editor} failed, so nothing was changed; check EDITOR") from None
    if after.strip() == before.strip():
        return None
    user, divider, assistant = after.partition(_REPLY_DIVIDER.strip())
    if record["kind"] != "note" and not divider:
        raise SidecarError("the line between the two sides was removed, so nothing was changed")
    return user.strip(), assistant.strip() if divider else None
