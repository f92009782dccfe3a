"""The wire contract between the daemon and a bridge.

The base is GoodMemory's: `GET /healthz` and `POST /memory/<operation>` with a JSON body that holds `scope`.
A bridge that lists `EXTENSION` under `extensions` in `/healthz` also takes the operations typed below, and
`memoryId` and `kind` in `remember`, and `exclude` in `recall-context`. Extension operations match the scope's user,
agent and workspace exactly, and ignore its session. Their replies stand under `result`.
"""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from sidecar.model.message import Message, Name, Request
from sidecar.model.record import Hit, Kind, Listing, Page, Record, Selection, Workspace

CONTRACT_VERSION = "phase-39.http-memory.v1"
EXTENSION = "dsh-memory.v1"

TOKEN_VARIABLE = "GOODMEMORY_HTTP_BRIDGE_TOKEN"
PROVIDER_VARIABLE = "GOODMEMORY_STORAGE_PROVIDER"
DATABASE_VARIABLE = "GOODMEMORY_STORAGE_URL"
MODEL_VARIABLE = "DSH_MEMORY_EMBEDDING_MODEL"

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


class Search(Request):
    """The best records for a person, who may have typed half of the last word."""

    query: str
    limit: int = 20
    all_workspaces: bool = False


class Hits(Message):
    hits: list[Hit]


class Edit(Request):
    """Replaces the given sides in place, in any workspace; the old bytes are erased."""

    memory_id: Name
    user: str | None = None
    assistant: str | None = None


class Edited(Message):
    record: Record | None


class Move(Request):
    """Gives all records of the scope's workspace to another."""

    to: Name


class Moved(Message):
    moved: int


class Workspaces(Message):
    workspaces: list[Workspace]


REMEMBER_MANY = Route("remember-many", Records, Stored)
KNOWN = Route("known", Known, Ids)
LIST = Route("list", Listing, Page)
SEARCH = Route("search", Search, Hits)
# Erases the bytes too.
FORGET_MANY = Route("forget-many", Selection, Ids)
EDIT = Route("edit", Edit, Edited)
MOVE = Route("move", Move, Moved)
WORKSPACES = Route("workspaces", Request, Workspaces)
