"""Each operation, declared once: its route, its request and its reply. `table.py` joins it to what it does.

This imports only the model, so that a command starts quickly.
"""

from typing import Annotated, Any, ClassVar, Generic, Literal

from pydantic import Field

from sidecar.model.contract import Answer, Hits, Rule, Rules, Sessions, Sharing, Silence
from sidecar.model.message import Message, Name, Request, named_fault
from sidecar.model.record import Listing, Page, Record, Selection, SessionListing, Sides, Time, Workspace
from sidecar.model.status import BackendStatus
from sidecar.model.turn import RecallReport, Said, Usage

Limit = Annotated[int, Field(ge=1, le=1000)]


class Operation(Request, Generic[Answer]):
    route: ClassVar[str]

    def __init__(self, /, **fields: Any) -> None:
        with named_fault():
            super().__init__(**fields)

    def read_reply(self, body: object) -> Answer:
        generics = (getattr(base, "__pydantic_generic_metadata__", {}) for base in type(self).__mro__)
        reply: type[Answer] = next(each["args"][0] for each in generics if each.get("args"))
        return reply.parse(body)


class Count(Message):
    count: int


class Scoped(Request):
    """A caller may pick another workspace than its folder's, but never another user or agent."""

    workspace: Annotated[Name, Field(pattern=r"^\P{Cc}+$")] | None = None


class Place(Message):
    """`paths` are the workspace's folders, `folders` name all workspaces, and `waiting` counts the backend's outbox."""

    workspace: str | None
    name: str
    paths: list[str]
    folders: dict[str, str]
    waiting: int


class Locate(Scoped, Operation[Place]):
    """Needs no backend, so it answers while that is down."""

    route = "here"


class ListMemories(Scoped, Listing, Operation[Page]):
    """With `in_parts` a page may end before its limit, so that it stays small."""

    route = "list"
    in_parts: bool = False
    limit: Limit = 30
    cursor: Annotated[str, Field(pattern=r"^[-0-9:]{1,40}$")] | None = None


class Opened(Message):
    """`thread` has the memory among the turns that belong with it, oldest first."""

    record: Record
    thread: list[Record]


class Open(Scoped, Operation[Opened]):
    """In any workspace. The start of its id will do."""

    route = "open"
    id: Name


class Completed(Message):
    ids: list[str]


class Complete(Scoped, Operation[Completed]):
    """Whole ids for the starts that a person typed. One that begins no id comes back as it is."""

    route = "complete"
    of: Literal["id", "session"] = "id"
    starts: list[Name]


class ListSessions(Scoped, SessionListing, Operation[Sessions]):
    route = "sessions"
    limit: Limit = 30


class Found(Hits):
    injected: str | None = None
    silence: Silence | None = None


class Search(Scoped, Operation[Found]):
    """With `explain`, `injected` is exactly what a new session would be given for this prompt."""

    route = "search"
    text: str
    limit: Limit = 30
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0
    all_workspaces: bool = False
    explain: bool = False


class Standing(Rules):
    """`given` is `standing` as the model gets it, and `tokens` is its share of the budget."""

    given: str | None
    tokens: int


class ListRules(Scoped, Operation[Standing]):
    route = "rules"


class DropRule(Scoped, Operation[Rule]):
    """Stops a rule from standing, or with `dropped` false lets it stand again. Its exchange stays."""

    route = "rules/drop"
    id: Name
    dropped: bool = True


class Folder(Workspace):
    """`folders` are on this machine now; `folder` is the first, or where it last was. `move` takes the name.

    `opening` is the start of the latest memory, if nothing else tells what the workspace is.
    """

    name: str
    folder: str | None
    folders: list[str]
    opening: str | None = None


class Folders(Message):
    workspaces: list[Folder]


class ListWorkspaces(Scoped, Operation[Folders]):
    route = "workspaces"


class FindLikely(Scoped, Operation[Folders]):
    """If this workspace is empty, others that may be its project's."""

    route = "likely"


class Split(Scoped, Operation[Place]):
    """Gives the caller's folder a workspace of its own, with what was made in it."""

    route = "split"
    undo: bool = False


class Remembered(Message):
    """`waiting` is why the note is still in the outbox, if it is."""

    record: Record
    waiting: str | None


class Remember(Scoped, Operation[Remembered]):
    """A note that is sent again under the same `key` is kept once."""

    route = "remember"
    text: str
    is_global: bool = False
    key: Name | None = None


class Edit(Scoped, Operation[Record]):
    """With `seen`, it is refused if somebody has changed that text meanwhile."""

    route = "edit"
    id: Name
    user: str | None = None
    assistant: str | None = None
    seen: Sides | None = None


class Forgotten(Message):
    """`notes` say what remains at the backend."""

    ids: list[str]
    notes: list[str]


class Forget(Scoped, Selection, Operation[Forgotten]):
    """From the outbox, then from the backend, and for good. Without ids or a session it takes `everything`."""

    route = "forget"
    everything: bool = False


class Moved(Message):
    """`already` counts the memories here, if this is the workspace that was named."""

    moved: int
    already: int = 0


class Move(Scoped, Operation[Moved]):
    """Moves here the memories of the workspace with this name or id, or else of the folder at one of these paths."""

    route = "move"
    name: Name
    paths: list[Annotated[Name, Field(pattern=r"^[^\x00]+$")]] = []


class Recalls(Message):
    turns: list[RecallReport]
    usage: list[Usage] = []


class RecentTurns(Operation[Recalls]):
    """Newest first. Without a session, the reply also counts the turns of the last two weeks."""

    route = "turns"
    session: Name | None = None


class Backends(Message):
    """Other backends count only while turns wait for them. `revision` changes with every memory and turn."""

    backend: BackendStatus
    others: list[BackendStatus]
    revision: str


class CheckHealth(Operation[Backends]):
    route = "health"


# Why a memory is not added: it is `stored` there already, or `elsewhere` in another workspace; it was stored once but
# is `absent` for this agent; our own ledger has `seen` it; or its folder is `excluded`. The stored copy may have been
# `edited` or `moved` to match the file.
Fate = Literal["stored", "edited", "moved", "elsewhere", "absent", "seen", "excluded"]


class Imported(Message):
    new: list[str]
    others: dict[Fate, int]


class PastSession(Message):
    cwd: str | None
    seconds: float


class Chosen(Message):
    chosen: list[bool]


class ChooseSessions(Operation[Chosen]):
    """Which of them belong to the caller's workspace."""

    route = "import/choose"
    sessions: list[PastSession]


class ImportTurns(Operation[Imported]):
    route = "import/turns"
    batch: list[Said]
    dry_run: bool = False


class ImportRecords(Scoped, Operation[Imported]):
    """Each keeps its workspace, unless `here`. `as_of` is the time of the latest record in their file."""

    route = "import/records"
    batch: list[Record]
    here: bool = False
    as_of: Time | None = None
    dry_run: bool = False


class ImportProgress(Message):
    """`declined` counts from the daemon's start."""

    waiting: int
    parked: int
    declined: int
    trouble: str | None


class AwaitImport(Operation[ImportProgress]):
    route = "import/wait"


class KeptOut(Message):
    """Ids of forgotten memories, and of dsh's messages in runs that were off the record."""

    forgotten: list[str]
    off_record: list[str]


class ListKeptOut(Operation[KeptOut]):
    route = "kept-out/list"


class KeepOut(Operation[Count]):
    route = "kept-out/add"
    forgotten: list[Name] = []
    off_record: list[Annotated[str, Field(pattern=r"^\S{1,200}$")]] = []


class Queued(Record):
    backend: str
    state: Literal["waiting", "parked"]
    reason: str | None


class Queue(Message):
    items: list[Queued]


class ListQueue(Operation[Queue]):
    route = "queue/list"


class QueueChange(Operation[Count]):
    """Of the items with these ids, or without ids of all."""

    ids: list[Name] | None = None


class RetryQueued(QueueChange):
    route = "queue/retry"


class AdoptQueued(QueueChange):
    """Gives the caller's backend what waits for another."""

    route = "queue/adopt"


class DropQueued(QueueChange):
    route = "queue/drop"


class ShowSharing(Scoped, Operation[Sharing]):
    route = "team/sharing"


class Share(Scoped, Operation[Sharing]):
    route = "team/share"
    past: bool = False


class Unshare(Scoped, Operation[Sharing]):
    route = "team/unshare"


class Offer(Message):
    """The routes of the tools that the settings and the backend allow, and the arguments that they do not take."""

    routes: list[str]
    without: list[str]


class ListTools(Operation[Offer]):
    route = "tools/list"
    over_mcp: bool = False


class ToolResult(Message):
    """`memories` are the records that it names; `shown` stands for the text in a later recall's `exclude`."""

    text: str
    memories: list[str] = []
    shown: list[str] = []


class SearchThreads(Operation[ToolResult]):
    """A tool cannot pick its workspace."""

    route = "tools/search"
    query: str = ""
    since: str | None = None
    until: str | None = None


class ReadMemory(Operation[ToolResult]):
    route = "tools/open"
    id: Name
    page: Annotated[int, Field(ge=1, strict=False)] = 1


class Note(Operation[ToolResult]):
    """`session` is for a caller outside dsh."""

    route = "tools/note"
    text: Annotated[str, Field(max_length=4000, pattern=r"\S")]
    quote: Annotated[str, Field(max_length=4000)] | None = None
    replaces: Name | None = None
    session: Name | None = None
