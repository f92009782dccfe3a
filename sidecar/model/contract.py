"""The wire contract between the daemon and a bridge.

The base is GoodMemory's: `GET /healthz` and `POST /memory/<operation>` with a JSON body that holds `scope`.
A bridge that lists `EXTENSION` under `extensions` in `/healthz` also takes the operations typed below, and
`memoryId` and `kind` in `remember`, and three more fields in `recall-context`: `exclude`, the ids of what the session
has; `standing`, to be given the user's notes and rules; and `midSession`, for a prompt that has turns before it.
Extension operations match the scope's user, agent and workspace exactly, and ignore its session. Their replies stand
under `result`.
"""

import re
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
    Time,
    Workspace,
)
from sidecar.model.status import Embedding

CONTRACT_VERSION = "phase-39.http-memory.v1"
EXTENSION = "dsh-memory.v1"
# The token names a member, whatever user the scope names, and the routes for sharing are there.
TEAM_EXTENSION = "dsh-memory.team.v1"
MEMBER_TOKEN_PREFIX = "dshm_"
# Requests a minute: of a member's recalls, and as many again of all their others.
RATE_LIMIT = 1200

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


def member_of(token: str) -> str | None:
    """The public part of a member's token, which stays when the token is renewed."""
    match = re.fullmatch(rf"{MEMBER_TOKEN_PREFIX}([0-9a-f]{{12}})_[0-9a-f]{{48}}", token)
    return match[1] if match else None


@dataclass(frozen=True)
class Route(Generic[Asked, Answer]):
    name: str
    request: type[Asked]
    reply: type[Answer]


class Health(Message):
    ok: bool
    contract_version: str
    status: str = "ok"
    extensions: list[str] | None = None
    index_backlog: int | None = None
    embedding: Embedding | None = None
    # What has happened to the store, as a line for the user: it is damaged, or was deleted or replaced while in use.
    notice: str | None = None
    # Whether it keeps each record's `folder` and moves by it, and reads `parentWorkspaceIds` in a scope.
    projects: bool = False


class RecallItem(Message):
    """One of `items` from `recall-context`: a thread, under its best match's id. `memory_ids` name its turns.

    `passage_ids` name what `contextText` shows of it, and change on an edit. They, and memory ids, go in `exclude`.
    """

    memory_id: str
    type: Kind
    content: str
    at: str
    memory_ids: list[str] = []
    passage_ids: list[str]
    scores: dict[str, float]


# Why a prompt got no thread.
Silence = Literal["no_subject", "follow_up", "no_match", "unrelated", "already_given", "no_room"]


class RecallExtras(Message):
    """More fields in the reply to `recall-context`. `standing` shares `maxTokens` with `contextText`."""

    standing: str = ""
    standing_ids: list[str] = []
    # Those of them that `standing` shows whole, which can go in `exclude`.
    covered_ids: list[str] = []
    silence: Silence | None = None


class FindThreads(Request):
    """For a question that was asked on purpose: the best threads that fit, however weak the evidence."""

    query: str
    max_tokens: int = 4000
    exclude: list[str] = Field(default_factory=list)
    timezone: str | None = None
    # Only matches from this instant on, and before that one.
    since: Time | None = None
    until: Time | None = None


class Threads(Message):
    """The best first."""

    items: list[RecallItem]


class FindQuote(Request):
    """Among what the user typed in a session: its stored turns, and `typed` in the turn that is under way."""

    quote: str
    session: Name
    typed: list[str]


class Quoted(Message):
    """As the user wrote it. None unless it is whole sentences of their own prose."""

    quote: str | None


class OpenThread(Request):
    memory_id: Name


class Thread(Message):
    """In order. Empty for an id that is not in the scope or among the global notes."""

    turns: list[Record]


class Rule(Message):
    """What stands of one record: a note, or the lasting instructions in an exchange."""

    id: str
    kind: Kind
    at: str
    workspace: str | None
    text: str
    everywhere: bool
    # What it refers to in the turn before.
    referent: str | None
    # A later remark of the user's that may bear on it.
    later: str | None
    dropped: bool
    # Of a note by the assistant, `text` is the quote.
    author: Literal["user", "assistant"] = "user"
    # Whether it is among the lines of `Rules.standing`.
    fits: bool = False
    # The words of the user's by which a note retired it.
    retired_by: str | None = None


class ListRules(Request):
    """For a session whose recalls have this budget and zone."""

    max_tokens: int = 1024
    timezone: str | None = None


class Rules(Message):
    """Of the scope, and those of other workspaces that hold everywhere. The newest first."""

    rules: list[Rule]
    # The lines that a prompt close to none of them would get, and the most tokens that those may have.
    standing: str
    budget: int


class DropRules(Request):
    """Stops these rules from standing, or lets dropped and retired ones stand again. Their records stay."""

    ids: list[Name]
    dropped: bool = True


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
    # When the edit was made, if it is carried over from another store.
    at: Time | None = None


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
    """Gives the records of the scope's workspace to another: all, or those made in `folders`, where "" is none.

    With `relabel`, that becomes their folder.
    """

    to: Name
    folders: list[str] | None = None
    relabel: Name | None = None


class Moved(Message):
    moved: int


class Workspaces(Message):
    workspaces: list[Workspace]


class Share(Request):
    """Shares the member's records of this workspace that are made and stored from `now` on, or with `past` all.

    `now` is by the clock that dates the records. Without it, the bridge's counts.
    """

    past: bool = False
    now: Time | None = None


class Sharing(Message):
    """A member's part in a workspace: how many of their records are shared and private, and who else shares it."""

    member: str
    is_shared: bool
    shared: int
    private: int
    teammates: list[str]


REMEMBER_MANY = Route("remember-many", Records, Stored)
KNOWN = Route("known", Known, Ids)
LIST = Route("list", Listing, Page)
SESSIONS = Route("sessions", SessionListing, Sessions)
COMPLETE = Route("complete", Complete, Ids)
SEARCH = Route("search", Search, Hits)
# Erases the bytes too.
FORGET_MANY = Route("forget-many", Selection, Ids)
EDIT = Route("edit", Edit, Edited)
MOVE = Route("move", Move, Moved)
THREADS = Route("threads", FindThreads, Threads)
QUOTE = Route("quote", FindQuote, Quoted)
THREAD = Route("thread", OpenThread, Thread)
RULES = Route("rules", ListRules, Rules)
DROP_RULES = Route("drop-rules", DropRules, Ids)
WORKSPACES = Route("workspaces", Request, Workspaces)
SHARING = Route("sharing", Request, Sharing)
SHARE = Route("share", Share, Sharing)
UNSHARE = Route("unshare", Request, Sharing)
