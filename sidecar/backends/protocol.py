"""What the daemon asks of a backend."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable
from zoneinfo import ZoneInfo

from sidecar.model import contract
from sidecar.model.errors import SidecarError
from sidecar.model.record import Listing, Page, Record, Selection, SessionListing, SessionSummary, Workspace
from sidecar.model.scope import Scope
from sidecar.model.settings import Settings
from sidecar.model.status import Condition
from sidecar.model.turn import Turn


class BackendError(SidecarError):
    """The request failed, perhaps after taking effect. It may succeed later."""


class UnreachableError(BackendError):
    """Nothing answered, or only a gateway did."""


class DeniedError(BackendError):
    """No request will succeed until the credential, the balance or the rate limit allows it. No item's fault."""


class RateLimitedError(DeniedError):
    """The credential was accepted."""


class StartError(DeniedError):
    """A managed bridge does not start, or does not stay up."""


class RefusedError(BackendError):
    """Sending this very request again is no use until somebody has mended something."""


class Identity(NamedTuple):
    """One backend, whoever reaches it: a file file, a URL, or a URL and a key's fingerprint."""

    mode: str
    engine: str | None
    target: str

    @property
    def key(self) -> str:
        return f"{self.engine or self.mode}:{self.target}"


@dataclass(frozen=True)
class Capabilities:
    # The most turns that one `store` takes.
    batch_size: int = 1
    # Whether a turn that is sent twice is stored once.
    ignores_repeats: bool = False
    # Whether its library is `Threaded`, and its records have authors.
    threads: bool = False
    # Whether it has vaults, in place of users with workspaces.
    vaults: bool = False
    # Why it cannot recall a note in all workspaces, if it cannot.
    no_global_notes: str | None = None
    # Whether memories can follow a project in it. None until it has said.
    projects: bool | None = None


class SlowScopes(NamedTuple):
    """The keys of the scopes that a backend has found slow, and how to keep another."""

    keys: set[str]
    keep: Callable[[str], None]


@dataclass(frozen=True)
class Receipt:
    """How many turns the backend kept and declined, and its own ids for what it made of them."""

    kept: int
    declined: int
    ids: Sequence[str] = ()
    outcome: str | None = None


@dataclass(frozen=True)
class Question:
    scope: Scope
    session: str | None
    text: str
    settings: Settings
    # Ids, from earlier receipts and recalls, of what the session has before it.
    exclude: Collection[str] = ()
    zone: ZoneInfo | None = None
    # The session has not been given the user's notes and rules since it began or was compacted.
    standing: bool = False
    mid_session: bool = False


@dataclass(frozen=True)
class Recalled:
    """`ids` stand for the text in a later `exclude`; `memories` are the records that it came from, if known."""

    text: str = ""
    ids: Sequence[str] = ()
    memories: Sequence[str] = ()
    standing: str = ""
    silence: contract.Silence | None = None


class Erased(NamedTuple):
    """The ids that were there and are gone, and what a user should know remains."""

    ids: list[str]
    notes: Sequence[str] = ()


class Library(Protocol):
    """Seeing and correcting. What a backend cannot do raises `UnsupportedError`."""

    async def page(self, scope: Scope, listing: Listing) -> Page: ...

    async def search(self, scope: Scope, search: contract.Search) -> contract.Hits: ...

    async def workspaces(self, scope: Scope) -> list[Workspace]: ...

    async def sessions(self, scope: Scope, listing: SessionListing) -> list[SessionSummary]: ...

    async def completions(self, scope: Scope, wanted: contract.Complete) -> list[str]: ...

    async def edit(self, scope: Scope, edit: contract.Edit) -> Record | None:
        """None for an unknown id, and `ConflictError` if its text is not the one that was seen."""

    async def forget(self, scope: Scope, selection: Selection) -> Erased: ...

    async def rules(self, scope: Scope, settings: Settings, zone: ZoneInfo | None) -> contract.Rules:
        """As a session with these settings, in this zone, would get them."""

    async def drop_rules(self, scope: Scope, drop: contract.DropRules) -> list[str]:
        """The ids that name a rule."""

    async def move(self, scope: Scope, move: contract.Move) -> int: ...

    async def known(self, scope: Scope, ids: Sequence[str]) -> set[str] | None:
        """Which of our ids it has stored or forgotten; None if it cannot tell."""


@runtime_checkable
class Threaded(Protocol):
    """What the library of our own engine can do besides. None of it reaches beyond what a recall does."""

    async def threads(self, scope: Scope, wanted: contract.FindThreads) -> list[contract.RecallItem]: ...

    async def thread(self, scope: Scope, memory: str) -> list[Record]:
        """Empty for an unknown id."""

    async def quoted(self, scope: Scope, wanted: contract.FindQuote) -> str | None: ...


@runtime_checkable
class Team(Protocol):
    """What the library of a server with members can do besides."""

    async def sharing(self, scope: Scope) -> contract.Sharing: ...

    async def share(self, scope: Scope, share: contract.Share) -> contract.Sharing: ...

    async def unshare(self, scope: Scope) -> contract.Sharing: ...


class Backend(Protocol):
    @property
    def capabilities(self) -> Capabilities:
        """A bridge's are known once `check` has passed."""

    @property
    def stalled(self) -> str | None:
        """Why it is known not to be worth waiting for, if it is."""

    def start(self) -> None:
        """Begin to make it ready, without waiting for that. One that has failed to start is tried again now."""

    def watch(self, on_change: Callable[[SidecarError | None], None]) -> None:
        """Have it tell when a process of its own fails, and with None when one is ready."""

    async def check(self) -> None:
        """The activation check. Once it has passed for this process and credential, it passes at once."""

    async def probe(self) -> None:
        """Raises unless it answers a harmless request now."""

    async def store(self, scope: Scope, turns: Sequence[Turn]) -> Receipt:
        """Returns or raises only when the request is closed."""

    async def recall(self, question: Question) -> Recalled:
        """The caller cancels it at its deadline."""

    async def library(self) -> Library: ...

    async def condition(self) -> Condition:
        """Quick, whatever the backend's state."""

    async def close(self) -> None:
        """Returns when every process that it started is gone."""
