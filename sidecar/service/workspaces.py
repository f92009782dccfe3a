"""Whose memory a turn belongs to."""

import contextlib
import hashlib
import os
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path

from sidecar.delivery.registry import Registry
from sidecar.model.scope import Scope
from sidecar.model.settings import Settings
from sidecar.model.text import storable
from sidecar.model.turn import Session
from sidecar.system.home import Home, normalized, write_private

NO_FOLDER = "dsh-workspace:global"


class Workspaces:
    def __init__(self, home: Home, registry: Registry) -> None:
        self._home, self._registry = home, registry

    def scope(self, settings: Settings, cwd: str | None, session: str | None = None) -> Scope:
        folder = folder_of(settings, cwd, self._registry.projects)
        scope = settings.scope_of(lambda: pinned_user(self._home), workspace_id(folder), session)
        if cwd and folder and settings.by_folder and scope.workspace and not is_excluded(settings, cwd):
            self._registry.note_folder(scope.workspace, str(folder))
            if folder != normalized(cwd):
                self._registry.note_project(str(normalized(cwd)), str(folder))
        return scope

    def admits(self, settings: Settings, session: Session) -> bool:
        """Whether the settings give the session a memory."""
        folders = [session.cwd, *session.visited]
        # A worktree that has been removed still belongs to its repository.
        folders += [self._registry.projects.get(folder or "") for folder in folders]
        return (settings.include_subagents or not session.is_subagent) and not any(
            is_excluded(settings, folder) for folder in folders
        )

    def excluded(self, settings: Settings) -> set[str]:
        """The workspaces that are known to stand for an excluded folder."""
        seen = {workspace for workspace, folder in self._registry.folders().items() if is_excluded(settings, folder)}
        return seen | {
            workspace_id(path) for folder in map(Path, settings.exclude) for path in (folder, folder.resolve())
        }


def is_excluded(settings: Settings, cwd: str | None) -> bool:
    """By any name: as typed, through symlinks, or as a worktree of a repository there."""
    if not (settings.exclude and cwd):
        return False
    names = {normalized(cwd), Path(os.path.realpath(cwd)), repository_of(normalized(cwd))}
    roots = {Path(name) for root in settings.exclude for name in (root, os.path.realpath(root))}
    # macOS and Windows take any case for the same folder.
    spelled = str.casefold if sys.platform in ("darwin", "win32") else str
    return any(Path(spelled(str(name))).is_relative_to(spelled(str(root))) for name in names if name for root in roots)


def folder_of(settings: Settings, cwd: str | None, known: Mapping[str, str]) -> Path | None:
    """The project that a working directory belongs to. `known` answers for a worktree that has been removed."""
    folder = normalized(cwd) if cwd else None
    if folder and settings.by_repository:
        if str(folder) in known and not folder.exists():
            return Path(known[str(folder)])
        return repository_of(folder) or folder
    return folder


def workspace_id(folder: Path | None) -> str:
    return "dsh-workspace:" + hashlib.sha256(storable(str(folder)).encode()).hexdigest() if folder else NO_FOLDER


def repository_of(folder: Path) -> Path | None:
    """The main work tree around a folder. Reads files only: running git in a stranger's clone can run their code."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        real = folder.resolve()
        for candidate in (real, *real.parents):
            link = candidate / ".git"
            if link.is_file() or (link / "HEAD").is_file():
                main = _main_work_tree(link) or candidate
                return None if main == Path.home().resolve() else main
    return None


def pinned_user(home: Home) -> str:
    """dsh's anonymous id as first seen, since deleting it is how users reset their telemetry identity."""
    pin, original = home.root / "user-id", home.dsh / ".anonymous-user-id"
    try:
        if not pin.exists():
            with contextlib.suppress(FileExistsError), original.open("x", encoding="ascii") as file:
                file.write(f"{uuid.uuid4()}\n")
            write_private(pin, (original.read_text("utf-8-sig").strip() or str(uuid.uuid4())).encode())
        return pin.read_text("utf-8-sig").strip()
    except OSError as error:
        raise home.unwritable(error) from error


def _main_work_tree(link: Path) -> Path | None:
    """For a linked worktree that its repository names in turn; an unpacked archive cannot claim to be one."""
    with contextlib.suppress(OSError):
        record = (link.parent / link.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        named = (record / (record / "gitdir").read_text("utf-8").strip()).resolve()
        if record.parent.name == "worktrees" and named == link:
            common = record.parent.parent
            return common.parent if common.name == ".git" else common
    return None
