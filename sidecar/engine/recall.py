"""Recall for a model and search for a person, from the query to the reply."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from itertools import islice
from sqlite3 import Connection

import numpy as np

from sidecar.engine import records, relevance, scoring, selection
from sidecar.engine.database import Database
from sidecar.engine.exchange import PASSAGE_ID, Shelf
from sidecar.engine.indexer import Indexer
from sidecar.engine.packing import Had
from sidecar.engine.pool import BY_MEANING, BY_WORDS, Pool, gather, top
from sidecar.engine.query import Query
from sidecar.engine.request import Scope
from sidecar.engine.scoring import Scores
from sidecar.engine.segment import Array
from sidecar.engine.vectors import VectorIndex
from sidecar.engine.words import Corpus, WordIndex
from sidecar.model.untyped import EVERY_WORKSPACE, Hit, RecallItem

# The cosine from which a search shows a record that has none of its words.
CLOSE = 0.45


class Recaller:
    def __init__(self, database: Database, indexer: Indexer) -> None:
        self._database, self._indexer = database, indexer
        self._words, self._vectors = WordIndex(), VectorIndex()

    def recall(
        self, scope: Scope, query: Query, *, tokens: int, exclude: Sequence[str], zone: tzinfo | None, words_only: bool
    ) -> list[RecallItem]:
        with self._database.reading() as db:
            scopes = [
                *{*records.scope_ids(db, scope), *records.scope_ids(db, replace(scope, workspace=EVERY_WORKSPACE))}
            ]
        if not scopes or query.is_small_talk:
            return []
        if not words_only:
            self._embed(query, scopes)
        with self._database.reading() as db:
            corpus = self._words.corpus(db, scopes)
            if corpus is None:
                return []
            had = _had(db, corpus, exclude)
            own = np.array(sorted(had.entries), np.int64)
            pool = gather(db, corpus, query, self._near(db, scopes, query), own)
            if pool is None:
                return []
            scores = scoring.score(pool, query)
            if not relevance.is_relevant(pool, query, scores.total, ~np.isin(pool.entries, own)[pool.owner]):
                return []
            shelf = Shelf(db, corpus)
            packer = selection.select(shelf, pool, query, scores.total, had, tokens, zone)
            return [
                RecallItem(
                    memoryId=shelf[entry].row.id,
                    type=shelf[entry].row.kind,
                    content=text,
                    at=shelf[entry].row.at,
                    passageIds=[shelf[entry].passage_id(number) for number in sorted(packer.shown[entry])],
                    scores=_explain(pool, scores, entry),
                )
                for entry, text in packer.texts().items()
            ]

    def search(self, scope: Scope, query: Query, *, limit: int, any_workspace: bool) -> list[Hit]:
        with self._database.reading() as db:
            scopes = records.scope_ids(db, scope, any_workspace=any_workspace)
        if not scopes:
            return []
        self._embed(query, scopes)
        with self._database.reading() as db:
            corpus = self._words.corpus(db, scopes)
            near, size = self._near(db, scopes, query), max(BY_WORDS, 3 * limit)
            pool = corpus and gather(db, corpus, query, near, np.empty(0, np.int64), size)
            return list(islice(_hits(db, pool, query), limit)) if pool else []

    def _embed(self, query: Query, scopes: list[int]) -> None:
        if self._indexer.is_loading():
            # The first search of a scope reads its index, which is best done while it has to wait anyway.
            with self._database.reading() as db:
                self._words.corpus(db, scopes)
        encoder = self._indexer.encoder()
        if encoder and encoder.reads(query.gist):
            query.meaning = encoder.meaning(query.gist)

    def _near(self, db: Connection, scopes: list[int], query: Query) -> Array:
        if query.meaning is None:
            return np.empty(0, np.int64)
        return self._vectors.nearest(db, scopes, query.meaning.vector, BY_MEANING)


def _had(db: Connection, corpus: Corpus, exclude: Sequence[str]) -> Had:
    given = np.array([found.groups() for name in exclude if (found := PASSAGE_ID.search(name))], np.int64).reshape(
        -1, 2
    )
    places = zip(corpus.find(given[:, 0]).tolist(), given[:, 1].tolist(), strict=True)
    return Had(set(corpus.entries(np.array(records.bodies(db, exclude), np.int64)).tolist()), set(places))


def _hits(db: Connection, pool: Pool, query: Query) -> Iterator[Hit]:
    """Each exchange that has a word of the query, or is close in meaning, with its best such passage."""
    scores, shelf, seen = scoring.score(pool, query), Shelf(db, pool.corpus), set()
    whole = pool.counts[:, [term in query.terms for term in pool.terms]].any(axis=1) | (pool.cosines >= CLOSE)
    # The index only knows hashes of a word's beginning, so the text has the last word.
    begun = re.compile(re.escape(query.prefix), re.IGNORECASE)
    eligible = scores.total * (whole | pool.counts.any(axis=1))
    best = 0.0
    for slot in top(eligible, len(eligible)):
        if eligible[slot] < selection.FLOOR * best:
            return
        entry, number = int(pool.entries[pool.owner[slot]]), int(pool.numbers[slot])
        if entry not in seen and (whole[slot] or begun.search(shelf[entry].text(number))):
            seen.add(entry)
            best = max(best, eligible[slot])
            record = records.record(db, shelf[entry].row)
            yield Hit(record=record, passage=shelf[entry].text(number), scores=_explain(pool, scores, entry))


def _explain(pool: Pool, scores: Scores, entry: int) -> dict[str, float]:
    """The scores of the entry's best passages. A correction may have been found without any."""
    own = pool.entries[pool.owner] == entry
    named = {"total": scores.total, "words": scores.words, "meaning": pool.cosines}
    best = {name: float(np.fmax.reduce(values[own], initial=np.nan)) for name, values in named.items()}
    return {"total": 0.0} | {name: round(value, 3) for name, value in best.items() if not math.isnan(value)}
