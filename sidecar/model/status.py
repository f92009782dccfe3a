"""How the daemon and its backends are doing, as `status`, `doctor`, `/memory` and the page show it."""

from dataclasses import dataclass
from typing import Literal

from sidecar.model.contract import Embedding
from sidecar.model.message import Message

Verdict = Literal["ok", "note", "warn", "fail"]

REINSTALL = "run `dsh-memory install`"
SEE_LOG = "see `dsh-memory logs`"


class Condition(Message):
    """What only a backend in use can tell."""

    state: Literal["stopped", "starting", "unchecked", "ready", "busy", "failing", "failed"] = "stopped"
    pid: int | None = None
    restarts: int = 0
    last_error: str | None = None
    busy: str | None = None
    providers: list[str] = []
    embedding: Embedding | None = None
    index_backlog: int | None = None
    notice: str | None = None


class BackendStatus(Condition):
    mode: str
    engine: str | None
    target: str
    pending: int
    parked: int
    kept: int
    declined: int
    notes: list[str]

    @property
    def backlog(self) -> int:
        return self.pending + self.parked


class DaemonStatus(Message):
    pid: int
    version: str
    url: str
    answers: bool = True


class Status(Message):
    daemon: DaemonStatus | None
    backends: list[BackendStatus]


@dataclass(frozen=True)
class Finding:
    """One check of `doctor`, which only `fail` makes exit non-zero. `profile` is None for what holds in all."""

    check: str
    status: Verdict
    detail: str
    fix: str | None = None
    profile: str | None = None


def from_message(check: str, message: object, status: Verdict = "fail") -> Finding:
    """Our errors read `cause; remedy`."""
    cause, _, remedy = str(message).partition("; ")
    return Finding(check, status, cause, remedy or SEE_LOG)
