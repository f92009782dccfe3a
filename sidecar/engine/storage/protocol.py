"""What the engine needs of a store. Any thread may call it. A failure that may pass is a `StorageError`.

A body is one version of a record's text. Its number is never used again: an edit gives the record another.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from sidecar.engine.arrays import Array
from sidecar.engine.storage.index import Index
from sidecar.model.record import Page, Record, SessionSummary, Sides, Workspace
from sidecar.model.scope import Scope


@dataclass(frozen=True)
class Filter:
    """The records of a scope, widened by each flag and narrowed by each other field that is given."""

    scope: Scope
    all_workspaces: bool = False
    all_agents: bool = False
    # And with the scope's parents.
    with_global: bool = False
    ids: Sequence[str] | None = None
    session: str | None = None
    # From `since`, and before `until`.
    since: datetime | None = None
    until: datetime | None = None


class Store(Protocol):
    """A write is durable, and found by its words, when it returns. Vectors follow through `embedded`."""

    @property
    def openings(self) -> int:
        """Grows when the store was exchanged while in use, so that what is known about it no longer holds."""

    def notice(self) -> str | None:
        """What has happened to the store that its user should know."""

    def local_user(self, user: str) -> str:
        """Under whom this machine's default user is kept: another id, if the store was made in another home."""

    def add(self, scope: Scope, new: Sequence[Record]) -> int:
        """Stores those whose ids the user never stored, and counts them."""

    def known(self, scope: Scope, ids: Sequence[str]) -> list[str]: ...

    def page(self, wanted: Filter, limit: int | None, cursor: str | None, *, oldest_first: bool) -> Page:
        """A record that damage has made unreadable is counted and passed over."""

    def workspaces(self, scope: Scope) -> list[Workspace]:
        """The most recently used first."""

    def sessions(self, wanted: Filter, names: Sequence[str] | None, limit: int) -> list[SessionSummary]:
        """Those of the filter's whole scopes, or only the named ones; the most recently active first."""

    def completions(self, wanted: Filter, of: Literal["id", "session"], start: str, limit: int) -> list[str]:
        """The distinct values of that field, in the filter's whole scopes, that begin with `start`; in order."""

    def forget(self, wanted: Filter) -> list[str]:
        """Erases the records with all that was derived from them. Their ids stay known."""

    def edit(
        self, wanted: Filter, user: str | None, assistant: str | None, seen: Sides | None = None, at: str | None = None
    ) -> Record | None:
        """Replaces the sides that are given in the one record that is wanted, and erases the old text.

        Raises `StaleEditError` if its text is no longer the one that was `seen`.
        """

    def move(
        self, scope: Scope, workspace: str, folders: Sequence[str] | None = None, relabel: str | None = None
    ) -> int:
        """All records, or those made in `folders`, where "" is none. With `relabel`, that becomes their folder."""

    def set_dropped(self, wanted: Filter, *, dropped: bool) -> list[str]:
        """Marks that the records' rules shall not stand, or takes the mark off. It lasts through edits and moves."""

    def snapshot(self, wanted: Filter) -> AbstractContextManager[Index]:
        """Of the filter's whole scopes."""

    def reindex(self, limit: int) -> int:
        """Indexes anew the latest records that another analysis indexed, and counts them."""

    def adopt(self, fingerprints: Mapping[str, str]) -> None:
        """Names the model of each space. Other vectors are dropped, and for a new one everything is embedded again."""

    def unembedded(self, limit: int) -> dict[int, Record]:
        """By body, the latest writes first, so that a live turn does not queue behind an import."""

    def embedded(self, by_body: Mapping[int, Mapping[str, Mapping[int, Array]]]) -> None:
        """Keeps vectors by body, space and passage, except for a body that was erased meanwhile."""

    def backlog(self, *, embedding: bool) -> int:
        """How many records wait for `reindex` or, with `embedding`, for vectors."""

    def close(self) -> None: ...
