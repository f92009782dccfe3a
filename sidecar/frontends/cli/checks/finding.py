"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "note", "warn", "fail"]

REINSTALL = "run `dsh-memory install`"
SEE_LOG = "see `dsh-memory logs`"


@dataclass(frozen=True)
class Finding:
    """Only `fail` makes `doctor` exit non-zero. `profile` is None for what holds in every profile."""

    check: str
    status: Status
    detail: str
    fix: str | None = None
    profile: str | None = None


def from_message(check: str, message: object, status: Status = "fail") -> Finding:
    """Our errors read `cause; remedy`."""
    cause, _, remedy = str(message).partition("; ")
    return Finding(check, status, cause, remedy or SEE_LOG)
