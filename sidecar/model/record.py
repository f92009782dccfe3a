"""A memory, and the ways to choose and show some."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from sidecar.model.message import Message, Name, Request
from sidecar.model.text import storable

# A continuation is a reply without a prompt; it follows its session's previous record. A note has `user` text only.
Kind = Literal["exchange", "continuation", "note"]
Extra = Annotated[str | None, Field(exclude_if=lambda value: value is None)]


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
    # The work tree in which it was made, and when it was last edited.
    folder: Extra = None
    edited_at: Extra = None
    # The teammate whose memory this is, if it is not the reader's own.
    member: Extra = None


class Selection(Request):
    """The records of a scope, narrowed by each field that is given."""

    all_workspaces: bool = False
    ids: list[Name] | None = None
    session: Name | None = None


class Listing(Selection):
    """Newest first unless `oldest_first`. `cursor` is the `next` of the page before."""

    limit: int = 100
    cursor: str | None = None
    oldest_first: bool = False


class Page(Message):
    records: list[Record]
    next: str | None


class Hit(Message):
    record: Record
    passage: str
    scores: dict[str, float]


class Workspace(Message):
    workspace: str | None
    count: int
    last_at: str


def short_id(*parts: str) -> str:
    return hashlib.sha256(storable("\n".join(parts)).encode()).hexdigest()[:16]


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
