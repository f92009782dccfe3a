"""The wire contract between the daemon and a bridge.

The base is GoodMemory's: `GET /healthz` and `POST /memory/<operation>` with a JSON body that holds `scope`.
A bridge that lists `EXTENSION` under `extensions` in `/healthz` also takes the fields and operations typed below.
Extension operations match the scope's user, agent and workspace exactly, and ignore its session. Their replies
stand under `result`.
"""

from typing import Literal, NotRequired, TypedDict

CONTRACT_VERSION = "phase-39.http-memory.v1"
EXTENSION = "dsh-memory.v1"

TOKEN_VARIABLE = "GOODMEMORY_HTTP_BRIDGE_TOKEN"
PROVIDER_VARIABLE = "GOODMEMORY_STORAGE_PROVIDER"
DATABASE_VARIABLE = "GOODMEMORY_STORAGE_URL"
MODEL_VARIABLE = "DSH_MEMORY_EMBEDDING_MODEL"

# The built-in engine's mark in the SQLite header, which tells its files from GoodMemory's.
APPLICATION_ID = 0x4453484D
MAX_REQUEST_BYTES = 32 * 1024 * 1024

# Records of this workspace are recalled in every workspace of their user and agent.
EVERY_WORKSPACE = "*"

# A continuation is a reply without a prompt; it follows its session's previous record. A note has `user` text only.
Kind = Literal["exchange", "continuation", "note"]


def is_builtin(header: bytes) -> bool:
    """Whether the SQLite file that begins with these bytes is the built-in engine's."""
    return int.from_bytes(header[68:72]) == APPLICATION_ID


class WireScope(TypedDict):
    userId: str
    workspaceId: NotRequired[str]
    agentId: NotRequired[str]
    sessionId: NotRequired[str]


class Record(TypedDict):
    """One memory, and one line of `dsh-memory export`. Its id is unique for a user; `at` is RFC 3339 in UTC."""

    id: str
    kind: Kind
    at: str
    workspace: str | None
    session: str | None
    user: str
    assistant: str


class Embedding(TypedDict):
    model: str | None
    state: Literal["off", "missing", "loading", "ready", "failed"]
    detail: str | None


class Health(TypedDict):
    ok: bool
    status: str
    contractVersion: str
    extensions: NotRequired[list[str]]
    indexBacklog: NotRequired[int]
    embedding: NotRequired[Embedding]


class RememberExtras(TypedDict):
    """More fields for `remember`. An id that was ever stored, even if edited or forgotten since, stores nothing."""

    memoryId: str
    kind: Kind


class RecallExtras(TypedDict):
    """More fields for `recall-context`: memory ids and passage ids that the reader already has before it."""

    exclude: list[str]


class RecallItem(TypedDict):
    """One of `items` from `recall-context`. `passageIds` name what `contextText` shows of it, and change on an edit."""

    memoryId: str
    type: Kind
    content: str
    at: str
    passageIds: list[str]
    scores: dict[str, float]


class RememberMany(TypedDict):
    """`remember-many`: one transaction into the scope's workspace. Result: `{stored: int}`."""

    records: list[Record]


class Known(TypedDict):
    """`known`: which of these ids the user ever stored, in any workspace. Result: `{ids: [str]}`."""

    ids: list[str]


class Selection(TypedDict, total=False):
    """The records of the scope, narrowed by each field that is given.

    `forget-many` erases them, bytes included. Result: `{ids: [str]}`.
    """

    allWorkspaces: bool
    ids: list[str]
    session: str


class ListRecords(Selection, total=False):
    """`list`: newest first unless `oldestFirst`. Result: `Page`."""

    limit: int
    cursor: str
    oldestFirst: bool


class Page(TypedDict):
    records: list[Record]
    next: str | None


class Search(TypedDict):
    """`search`: the best records for a person, who may have typed half of the last word. Result: `{hits: [Hit]}`."""

    query: str
    limit: int
    allWorkspaces: bool


class Hit(TypedDict):
    record: Record
    passage: str
    scores: dict[str, float]


class Edit(TypedDict):
    """`edit`: replaces text in place, in any workspace; the old bytes are erased. Result: `{record: Record | null}`."""

    memoryId: str
    user: NotRequired[str]
    assistant: NotRequired[str]


class Move(TypedDict):
    """`move`: gives all records of the scope's workspace to another. Result: `{moved: int}`."""

    to: str


class Workspace(TypedDict):
    """One of `{workspaces: [...]}` from `workspaces`, for the scope's user and agent."""

    workspace: str | None
    count: int
    lastAt: str
