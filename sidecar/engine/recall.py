"""Joins ranking to the store and the models: recall for a model, search for a person, and what stands."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import tzinfo

from sidecar.engine.indexer import Indexer
from sidecar.engine.models import Role
from sidecar.engine.ranking import browsing, recall, rules, standing, threads
from sidecar.engine.ranking.excerpts import Excerpt
from sidecar.engine.ranking.parameters import FITTED, Parameters
from sidecar.engine.ranking.query import Embed, Query
from sidecar.engine.ranking.recall import Reader, Recalled
from sidecar.engine.ranking.rules import Rule
from sidecar.engine.storage.protocol import Filter, Store
from sidecar.engine.text import embedding, terms
from sidecar.engine.text.analysis import STANDS
from sidecar.engine.text.embedding import Meaning, Space
from sidecar.model.record import Hit, Record
from sidecar.model.scope import GLOBAL, Scope

# The most records whose rules are listed.
LISTED = 5000


class Embedder:
    """The `Embed` of one request. It waits for a model only when that is needed, and asks each once."""

    def __init__(self, indexer: Indexer) -> None:
        self._indexer, self._meanings = indexer, dict[tuple[Role, str], Meaning | None]()

    def __call__(self, space: Space, text: str) -> Meaning | None:
        role = embedding.SPACES[space]
        if (role, text) not in self._meanings:
            encoder = self._indexer.encoder(role)
            self._meanings[role, text] = embedding.meaning(role, encoder, text) if encoder else None
        return self._meanings[role, text]

    @property
    def was_used(self) -> bool:
        return any(self._meanings.values())


def by_words(space: Space, text: str) -> None:
    """The `Embed` of a search without any model."""


@dataclass(frozen=True)
class Recaller:
    store: Store
    parameters: Parameters = FITTED

    def recall(
        self, scope: Scope, query: Query, embed: Embed, reader: Reader, *, with_standing: bool
    ) -> tuple[dict[Rule, str], Recalled]:
        """The standing rules with their lines, and the threads that fit in the rest of the budget."""
        imported = self._from_elsewhere(scope) if with_standing else []
        with self.store.snapshot(Filter(scope, with_global=True)) as index:
            lines = {}
            if with_standing:
                found = rules.revised(index, [*imported, *standing.considered(index, query)])
                found = [rule for rule in found if rule.entry.record.id not in reader.has]
                room = standing.budget(reader.tokens)
                lines = standing.choose(index, query, embed, found, room, reader.zone)
                left = reader.tokens - sum(terms.cost(f"{line}\n") for line in lines.values())
                reader = replace(reader, tokens=left, has={*reader.has, *standing.ids(lines)})
            return lines, recall.recall(index, query, embed, reader, self.parameters)

    def threads(
        self, scope: Scope, query: Query, embed: Embed, tokens: int, zone: tzinfo | None, has: Collection[str] = ()
    ) -> list[Excerpt]:
        """The best first, however weak the evidence."""
        with self.store.snapshot(Filter(scope, with_global=True)) as index:
            return recall.search(index, query, embed, Reader(tokens, zone, has=has), self.parameters)

    def thread(self, scope: Scope, record_id: str) -> list[Record]:
        """The turns of the thread that holds this record, in order. Empty for an unknown id."""
        with self.store.snapshot(Filter(scope, with_global=True)) as index:
            thread = threads.of_record(index, record_id)
        return [turn.record for turn in thread.turns] if thread else []

    def rules(self, scope: Scope) -> list[Rule]:
        """The newest first, with those that were dropped and without those that were taken back."""
        imported = self._from_elsewhere(scope)
        with self.store.snapshot(Filter(scope, with_global=True)) as index:
            own = rules.stated(index, index.load(index.latest(LISTED, flag=STANDS)))
            found = [rule for rule in rules.revised(index, [*imported, *own]) if rule.sentences]
        return sorted(found, key=lambda rule: rule.entry.order, reverse=True)

    def search(self, wanted: Filter, query: Query, embed: Embed, limit: int) -> list[Hit]:
        with self.store.snapshot(wanted) as index:
            return browsing.search(index, query, embed, limit)

    def _from_elsewhere(self, scope: Scope) -> list[Rule]:
        """The rules that were said in other workspaces to hold everywhere, after what was said there later."""
        with self.store.snapshot(Filter(scope, all_workspaces=True)) as index:
            entries = index.load(index.declared_everywhere(standing.CANDIDATES))
        found = []
        for workspace in dict.fromkeys(entry.record.workspace for entry in entries):
            if workspace not in (scope.workspace or None, GLOBAL, *scope.parents):
                with self.store.snapshot(Filter(replace(scope, workspace=workspace))) as index:
                    there = [entry for entry in entries if entry.record.workspace == workspace]
                    found += rules.revised(index, rules.stated(index, there, only_everywhere=True))
        return found
