"""What the daemon asks of a backend."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sidecar.dsh.fold import Exchange
from sidecar.model.errors import SidecarError
from sidecar.model.settings import Settings
from sidecar.model.untyped import Hit, ListRecords, Page, Record, Selection, Workspace
from sidecar.service.workspaces import Scope


class BackendError(SidecarError):
    """The request failed, perhaps after taking effect. It may succeed later."""


class DeniedError(BackendError):
    """No request will succeed until the credential, the balance or the rate limit allows it. No item's fault."""


class StartError(DeniedError):
    """A managed bridge does not start, or does not stay up."""


class RefusedError(BackendError):
    """Sending this very request again is no use until somebody has mended something."""


@dataclass(frozen=True)
class Receipt:
    """How many exchanges the backend kept and declined, and its own ids for what it made of them."""

    kept: int
    declined: int
    ids: Sequence[str] = ()
    outcome: str | None = None


@dataclass(frozen=True)
class Query:
    scope: Scope
    session: str | None
    text: str
    settings: Settings
    # Ids, from earlier receipts and recalls, of what the session has before it.
    exclude: Collection[str] = ()


@dataclass(frozen=True)
class Recalled:
    """`ids` stand for the text in a later `exclude`; `memories` are the records that it came from, if known."""

    text: str = ""
    ids: Sequence[str] = ()
    memories: Sequence[str] = ()


class Library(Protocol):
    """Seeing and correcting. What a backend cannot do raises `UnsupportedError`."""

    async def page(self, scope: Scope, request: ListRecords) -> Page: ...

    async def search(self, scope: Scope, text: str, limit: int, *, everywhere: bool) -> list[Hit]: ...

    async def workspaces(self, scope: Scope) -> list[Workspace]: ...

    async def edit(self, scope: Scope, memory: str, user: str | None, assistant: str | None) -> Record | None:
        """None for an unknown id."""

    async def forget(self, scope: Scope, selection: Selection) -> list[str]:
        """The ids that were there and are gone."""

    async def move(self, scope: Scope, workspace: str) -> int: ...

    async def known(self, scope: Scope, ids: Sequence[str]) -> set[str] | None:
        """Which of our ids it has stored or forgotten; None if it cannot tell."""

    def check_everywhere(self) -> None:
        """Raises unless it recalls `EVERY_WORKSPACE` in every workspace."""

    @property
    def after_forgetting(self) -> str | None:
        """What a user should know remains."""


class Backend(Protocol):
    @property
    def batch_size(self) -> int:
        """The most exchanges that one `store` takes."""

    @property
    def stalled(self) -> str | None:
        """Why it is known not to be worth waiting for, if it is."""

    def start(self) -> None:
        """Begin to make it ready, without waiting for that. One that has failed to start is tried again now."""

    async def check(self) -> None:
        """The activation check. Once it has passed for this process and credential, it passes at once."""

    async def probe(self) -> None:
        """Raises unless it answers a harmless request now."""

    async def store(self, scope: Scope, exchanges: Sequence[Exchange]) -> Receipt:
        """Returns or raises only when the request is closed. Only the built-in engine ignores a repeat."""

    async def recall(self, query: Query) -> Recalled:
        """The caller cancels it at its deadline."""

    async def library(self) -> Library: ...

    async def status(self) -> dict[str, Any]:
        """Fields for `status`. Quick, whatever the backend's state."""

    async def close(self) -> None:
        """Returns when every process that it started is gone."""
