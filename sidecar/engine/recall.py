"""Recall for a model and search for a person, from the query to the reply."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from itertools import islice

import numpy as np

from sidecar.engine.indexer import Indexer
from sidecar.engine.models import Role
from sidecar.engine.ranking import relevance, scoring, selection
from sidecar.engine.ranking.exchange import PASSAGE_ID, Shelf
from sidecar.engine.ranking.packing import Had
from sidecar.engine.ranking.pool import Pool, gather, top
from sidecar.engine.ranking.query import Query
from sidecar.engine.ranking.scoring import Scores
from sidecar.engine.storage.corpus import Corpus
from sidecar.engine.storage.protocol import Filter, Snapshot, Store
from sidecar.model.contract import RecallItem
from sidecar.model.record import Hit
from sidecar.model.scope import Scope

# The cosine from which a search shows a record that has none of its words.
CLOSE = 0.45


class Recaller:
    def __init__(self, store: Store, indexer: Indexer) -> None:
        self._store, self._indexer = store, indexer

    def recall(
        self, scope: Scope, query: Query, *, tokens: int, exclude: Sequence[str], zone: tzinfo | None, words_only: bool
    ) -> list[RecallItem]:
        wanted = Filter(scope, with_global=True)
        if query.is_small_talk or not self._prepare(query, wanted, words_only=words_only):
            return []
        with self._store.snapshot(wanted) as snapshot:
            corpus = snapshot.corpus()
            if corpus is None:
                return []
            had = _had(snapshot, corpus, exclude)
            own = np.array(sorted(had.entries), np.int64)
            pool = gather(snapshot, corpus, query, own)
            if pool is None:
                return []
            scores = scoring.score(pool, query)
            if not relevance.is_relevant(pool, query, scores.total, ~np.isin(pool.entries, own)[pool.owner]):
                return []
            shelf = Shelf(snapshot, corpus)
            packer = selection.select(shelf, pool, query, scores.total, had, tokens, zone)
            return [
                RecallItem(
                    memory_id=shelf[entry].record.id,
                    type=shelf[entry].record.kind,
                    content=text,
                    at=shelf[entry].record.at,
                    passage_ids=[shelf[entry].passage_id(number) for number in sorted(packer.shown[entry])],
                    scores=_explain(pool, scores, entry),
                )
                for entry, text in packer.texts().items()
            ]

    def search(self, wanted: Filter, query: Query, limit: int) -> list[Hit]:
        if not self._prepare(query, wanted, words_only=False):
            return []
        with self._store.snapshot(wanted) as snapshot:
            corpus = snapshot.corpus()
            pool = corpus and gather(snapshot, corpus, query, np.empty(0, np.int64), len(corpus.bodies))
            return list(islice(_hits(snapshot, pool, query), limit)) if pool else []

    def _prepare(self, query: Query, wanted: Filter, *, words_only: bool) -> bool:
        """Gives the query its meaning, unless there is nothing to search."""
        self._indexer.wait_for_index()
        with self._store.snapshot(wanted) as snapshot:
            if snapshot.corpus() is None:
                return False
        role: Role = "own" if "own" in self._indexer.roles() else "english"
        if not words_only and (encoder := self._indexer.encoder(role)) and encoder.reads(query.gist):
            query.index, query.meaning = role, encoder.meaning(query.gist)
        return True


def _had(snapshot: Snapshot, corpus: Corpus, exclude: Sequence[str]) -> Had:
    given = np.array([found.groups() for name in exclude if (found := PASSAGE_ID.search(name))], np.int64).reshape(
        -1, 2
    )
    places = zip(corpus.find(given[:, 0]).tolist(), given[:, 1].tolist(), strict=True)
    return Had(set(corpus.entries(np.array(snapshot.bodies(exclude), np.int64)).tolist()), set(places))


def _hits(snapshot: Snapshot, pool: Pool, query: Query) -> Iterator[Hit]:
    """Each exchange that has a word of the query, or is close in meaning, with its best such passage."""
    scores, shelf, seen = scoring.score(pool, query), Shelf(snapshot, pool.corpus), set()
    counts = pool.counts[:, [term in query.terms for term in pool.terms]]
    whole = counts.any(axis=1) | (pool.cosines >= CLOSE)
    exact = (np.add.reduceat(counts, pool.first).min(axis=1, initial=1) > 0)[pool.owner] & counts.any(axis=1)
    # The index only knows hashes of a word's beginning, so the text has the last word.
    begun = re.compile(re.escape(query.prefix), re.IGNORECASE)
    eligible = scores.total * (whole | pool.counts.any(axis=1))
    best = 0.0
    for slot in top(eligible, len(eligible)):
        if eligible[slot] < selection.FLOOR * best and not exact[slot]:
            continue
        entry, number = int(pool.entries[pool.owner[slot]]), int(pool.numbers[slot])
        if entry not in seen and (whole[slot] or begun.search(shelf[entry].text(number))):
            seen.add(entry)
            best = max(best, eligible[slot])
            exchange = shelf[entry]
            yield Hit(record=exchange.record, passage=exchange.text(number), scores=_explain(pool, scores, entry))


def _explain(pool: Pool, scores: Scores, entry: int) -> dict[str, float]:
    """The scores of the entry's best passages. A correction may have been found without any."""
    own = pool.entries[pool.owner] == entry
    named = {"total": scores.total, "words": scores.words, "meaning": pool.cosines}
    best = {name: float(np.fmax.reduce(values[own], initial=np.nan)) for name, values in named.items()}
    return {"total": 0.0} | {name: round(value, 3) for name, value in best.items() if not math.isnan(value)}
