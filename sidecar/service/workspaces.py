"""Whose memory a turn belongs to."""

import contextlib
import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sidecar.model.errors import UnsupportedError
from sidecar.model.settings import BridgeSettings, RouterSettings, Settings, engine_of
from sidecar.model.text import storable
from sidecar.model.untyped import WireScope
from sidecar.system.home import Home, normalized, write_private

NO_FOLDER = "dsh-workspace:global"


@dataclass(frozen=True)
class Scope:
    """The durable scope. For MemoryRouter only `workspace` counts: it names the vault, and None is the core one."""

    user: str
    workspace: str | None
    agent: str | None

    @property
    def key(self) -> str:
        return json.dumps([self.user, self.workspace, self.agent])

    @classmethod
    def from_key(cls, key: str) -> "Scope":
        return cls(*json.loads(key))

    def wire(self, session: str | None = None) -> WireScope:
        scope: WireScope = {"userId": self.user}
        if self.workspace:
            scope["workspaceId"] = self.workspace
        if self.agent:
            scope["agentId"] = self.agent
        if session:
            scope["sessionId"] = session
        return scope


def resolve_scope(
    home: Home, settings: Settings, folder: Path | None, session: str | None
) -> tuple[Scope, Path | None]:
    """The scope of a session in a project, and that folder again if the workspace stands for it."""
    if isinstance(settings, RouterSettings):
        if settings.vault == "core":
            return Scope("", None, None), None
        if settings.vault == "session":
            if session is None:
                raise UnsupportedError("with vault: session, memories belong to a session; use /memory inside it")
            return Scope("", _vault(settings, session), None), None
        return Scope("", _vault(settings, workspace_id(folder)), None), folder
    chosen = settings.scope
    user = chosen.user_id or pinned_user(home)
    if "workspace_id" in chosen.model_fields_set:
        return Scope(user, chosen.workspace_id, chosen.agent_id), None
    return Scope(user, workspace_id(folder), chosen.agent_id), folder


def folder_of(settings: Settings, cwd: str | None, known: Mapping[str, str]) -> Path | None:
    """The project that a working directory belongs to. `known` answers for a worktree that has been removed."""
    folder = normalized(cwd) if cwd else None
    if folder and isinstance(settings, BridgeSettings) and _by_repository(settings):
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


def _by_repository(settings: BridgeSettings) -> bool:
    default = "repository" if engine_of(settings) == "builtin" else "directory"
    return (settings.scope.workspace or default) == "repository"


def _vault(settings: RouterSettings, name: str) -> str:
    # It travels in a header.
    safe = quote(name, safe=" !\"#$&'()*+,/:;<=>?@[\\]^`{|}")
    return f"{settings.namespace}:{safe}" if settings.namespace else safe


def _main_work_tree(link: Path) -> Path | None:
    """For a linked worktree that its repository names in turn; an unpacked archive cannot claim to be one."""
    with contextlib.suppress(OSError):
        record = (link.parent / link.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        named = (record / (record / "gitdir").read_text("utf-8").strip()).resolve()
        if record.parent.name == "worktrees" and named == link:
            common = record.parent.parent
            return common.parent if common.name == ".git" else common
    return None
