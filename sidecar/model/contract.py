"""The wire contract between the daemon and a bridge.

The base is GoodMemory's: `GET /healthz` and `POST /memory/<operation>` with a JSON body that holds `scope`.
A bridge that lists `EXTENSION` under `extensions` in `/healthz` also takes the operations typed below, and
`memoryId` and `kind` in `remember`, and `exclude` in `recall-context`. Extension operations match the scope's user,
agent and workspace exactly, and ignore its session. Their replies stand under `result`.
"""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from pydantic import Field

from sidecar.model.message import Message, Name, Request
from sidecar.model.record import (
    Hit,
    Kind,
    Listing,
    Page,
    Record,
    Selection,
    SessionListing,
    SessionSummary,
    Sides,
    Workspace,
)

CONTRACT_VERSION = "phase-39.http-memory.v1"
EXTENSION = "dsh-memory.v1"

TOKEN_VARIABLE = "GOODMEMORY_HTTP_BRIDGE_TOKEN"
PROVIDER_VARIABLE = "GOODMEMORY_STORAGE_PROVIDER"
DATABASE_VARIABLE = "GOODMEMORY_STORAGE_URL"
MODEL_VARIABLE = "DSH_MEMORY_EMBEDDING_MODEL"
# Names the file with the home's default user id. That user gets the memories of a store that another home made.
USER_FILE_VARIABLE = "DSH_MEMORY_USER_FILE"
# Where the Hugging Face cache is.
CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME")

# The built-in engine's mark in the SQLite header, which tells its files from GoodMemory's.
APPLICATION_ID = 0x4453484D
MAX_REQUEST_BYTES = 32 * 1024 * 1024

Asked = TypeVar("Asked", bound=Request)
Answer = TypeVar("Answer", bound=Message)


def is_builtin(header: bytes) -> bool:
    """Whether the SQLite file that begins with these bytes is the built-in engine's."""
    return int.from_bytes(header[68:72]) == APPLICATION_ID


@dataclass(frozen=True)
class Route(Generic[Asked, Answer]):
    name: str
    request: type[Asked]
    reply: type[Answer]


class Embedding(Message):
    model: str | None
    state: Literal["off", "missing", "loading", "ready", "failed"]
    detail: str | None


class Health(Message):
    ok: bool
    contract_version: str
    status: str = "ok"
    extensions: list[str] | None = None
    index_backlog: int | None = None
    embedding: Embedding | None = None
    # What has happened to the store, as a line for the user: it is damaged, or was deleted or replaced while in use.
    notice: str | None = None


class RecallItem(Message):
    """One of `items` from `recall-context`.

    `passage_ids` name what `contextText` shows of it, and change on an edit. They, and memory ids, go in `exclude`.
    """

    memory_id: str
    type: Kind
    content: str
    at: str
    passage_ids: list[str]
    scores: dict[str, float]


class Records(Request):
    """One transaction into the scope's workspace. An id that was ever stored, even if forgotten, stores nothing."""

    records: list[Record]


class Stored(Message):
    stored: int


class Known(Request):
    """Which of these ids the user ever stored, in any workspace."""

    ids: list[Name]


class Ids(Message):
    ids: list[str]


class Listed(Page):
    """`unreadable` counts the records of this page that damage has taken. Even an empty page may have a `next`."""

    unreadable: int = 0


class Search(Request):
    """The best records for a person, who may have typed half of the last word. Global notes are among them."""

    query: str
    limit: int = 20
    offset: int = Field(default=0, ge=0, lt=2**31)
    all_workspaces: bool = False


class Hits(Message):
    hits: list[Hit]
    # Whether a greater `offset` finds more.
    more: bool = False


class Edit(Request):
    """Replaces the given sides in place, in any workspace; the old bytes are erased.

    With `seen`, only if that is still the record's text. Otherwise the reply says `conflict`.
    """

    memory_id: Name
    user: str | None = None
    assistant: str | None = None
    seen: Sides | None = None


class Edited(Message):
    record: Record | None
    conflict: bool = False


class Complete(Request):
    """The first few ids of records, or of sessions, that begin with `start`, in any workspace and in order."""

    of: Literal["id", "session"]
    start: Name


class Sessions(Message):
    sessions: list[SessionSummary]


class Move(Request):
    """Gives all records of the scope's workspace to another."""

    to: Name


class Moved(Message):
    moved: int


class Workspaces(Message):
    workspaces: list[Workspace]


REMEMBER_MANY = Route("remember-many", Records, Stored)
KNOWN = Route("known", Known, Ids)
LIST = Route("list", Listing, Listed)
SESSIONS = Route("sessions", SessionListing, Sessions)
COMPLETE = Route("complete", Complete, Ids)
SEARCH = Route("search", Search, Hits)
# Erases the bytes too.
FORGET_MANY = Route("forget-many", Selection, Ids)
EDIT = Route("edit", Edit, Edited)
MOVE = Route("move", Move, Moved)
WORKSPACES = Route("workspaces", Request, Workspaces)
