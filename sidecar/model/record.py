"""A memory, and the ways to choose and show some."""

import contextlib
import hashlib
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from sidecar.model.message import Message, Name, Request
from sidecar.model.text import cut, storable

# A continuation is a reply without a prompt; it follows its session's previous record. A note has `user` text only.
Kind = Literal["exchange", "continuation", "note"]
Extra = Annotated[str | None, Field(exclude_if=lambda value: value is None)]


def _zoned(written: str) -> str:
    with contextlib.suppress(ValueError):
        if datetime.fromisoformat(written).tzinfo:
            return written
    raise ValueError("must be an RFC 3339 time")


Time = Annotated[Name, AfterValidator(_zoned)]


class Record(Message):
    """One memory, and one line of `dsh-memory export`. Its id is unique for a user; `at` is RFC 3339 in UTC."""

    id: str
    kind: Kind
    at: str
    workspace: str | None = None
    session: str | None = None
    user: str = ""
    assistant: str = ""
    # Of a note: the user, or the assistant through a tool. Only the user's own words ever stand.
    author: Literal["user", "assistant"] = "user"
    # Of the assistant's note: sentences that the daemon found in what the user typed, and the id that it retires.
    quote: Extra = None
    replaces: Extra = None
    # The work tree in which it was made, as `host:path`, and when it was last edited.
    folder: Extra = None
    edited_at: Extra = None
    # The user has stopped what it says from standing.
    dropped: Annotated[bool, Field(exclude_if=lambda dropped: not dropped)] = False
    # The teammate whose memory this is, if it is not the reader's own.
    member: Extra = None

    @property
    def version(self) -> float:
        """Of two copies, the one with the greater has the later edit."""
        return datetime.fromisoformat(self.edited_at).timestamp() if self.edited_at else -1

    def edited(self, sides: Mapping[str, str], at: str | None = None) -> Self:
        """Without `at`, now; but after the last edit, which a machine with a fast clock may have made."""
        return self.model_copy(update={**sides, "edited_at": at or instant(max(time.time(), self.version + 0.002))})


class Selection(Request):
    """The records of a scope, narrowed by each field that is given."""

    all_workspaces: bool = False
    ids: list[Name] | None = None
    session: Name | None = None


class Listing(Selection):
    """Newest first unless `oldest_first`. `cursor` is the `next` of the page before.

    `since` is the earliest time that counts, and `until` the first that no longer does.
    """

    since: Time | None = None
    until: Time | None = None
    limit: int = 100
    cursor: str | None = None
    oldest_first: bool = False
    threaded: bool = False


class Page(Message):
    """`unreadable` counts the records of this page that damage has taken. Even an empty page may have a `next`."""

    records: list[Record]
    next: str | None
    # If `threaded`: for each record that carries on a thread, the id of the turn before it.
    follows: dict[str, str] = {}
    unreadable: int = 0

    def followed_by(self, more: Self) -> Self:
        records, unreadable = self.records + more.records, self.unreadable + more.unreadable
        return more.model_copy(update={"records": records, "unreadable": unreadable})


class Hit(Message):
    record: Record
    passage: str
    scores: dict[str, float]


class Workspace(Message):
    workspace: str | None
    count: int
    last_at: str


class SessionListing(Request):
    """The sessions of a scope, or only those that are named; the most recently active first."""

    all_workspaces: bool = False
    names: list[Name] | None = None
    limit: int = 100


class SessionSummary(Message):
    """`prompt` is the start of the first thing that the user said in it."""

    id: str
    workspace: str | None
    count: int
    first_at: str
    last_at: str
    prompt: str

    @classmethod
    def of(cls, name: str, count: int, first: Record, last_at: str) -> Self:
        prompt = cut(first.user or first.assistant, 300)
        return cls(id=name, workspace=first.workspace, count=count, first_at=first.at, last_at=last_at, prompt=prompt)


class Sides(Request):
    user: str
    assistant: str

    def match(self, record: Record) -> bool:
        return (self.user, self.assistant) == (record.user, record.assistant)


def short_id(*parts: str) -> str:
    return hashlib.sha256(storable("\n".join(parts)).encode()).hexdigest()[:16]


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
