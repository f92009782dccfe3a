"""The word index: segments in the database, written with their records and merged as they accumulate."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from sidecar.engine.cues import ASSENT
from sidecar.engine.segment import COUNT_BITS, MAX_COUNT, Array, Segment, ranges

MERGE_AT = 4
# Passages from which a segment is left alone. It bounds what one write or one erasure has to rewrite.
FULL = 8192
# Rarity is judged as if this many other exchanges were stored, or in a new scope every word would look common.
IMAGINED = 20


def add(db: Connection, scope: int, segment: Segment) -> None:
    _insert(db, scope, segment)
    while crowded := _crowded_tier(db, scope):
        _rewrite(db, scope, crowded)


def remove(db: Connection, scope: int, bodies: Collection[int]) -> None:
    query = "SELECT id FROM segments WHERE scope = ? AND last_body >= ? AND first_body <= ?"
    for (segment,) in db.execute(query, (scope, min(bodies), max(bodies))).fetchall():
        if np.isin(_load(db, segment).entries["body"], list(bodies)).any():
            _rewrite(db, scope, [segment], bodies)


def _crowded_tier(db: Connection, scope: int) -> list[int]:
    tiers = defaultdict(list)
    for segment, size in db.execute(
        "SELECT id, passages FROM segments WHERE scope = ? AND passages < ?", (scope, FULL)
    ):
        tiers[size.bit_length() // 2].append(segment)
    return next((sorted(tier) for tier in tiers.values() if len(tier) >= MERGE_AT), [])


def _rewrite(db: Connection, scope: int, ids: list[int], without: Collection[int] = ()) -> None:
    merged = Segment.merged([_load(db, segment) for segment in ids], without)
    db.executemany("DELETE FROM segments WHERE id = ?", [(segment,) for segment in ids])
    _insert(db, scope, merged)


def _insert(db: Connection, scope: int, segment: Segment) -> None:
    if len(segment.passages):
        bodies = segment.entries["body"]
        db.execute(
            "INSERT INTO segments (scope, passages, first_body, last_body, data) VALUES (?, ?, ?, ?, ?)",
            (scope, len(segment.passages), int(bodies.min()), int(bodies.max()), segment.to_bytes()),
        )


def _load(db: Connection, segment: int) -> Segment:
    with db.blobopen("segments", "data", segment, readonly=True) as blob:
        return Segment.from_bytes(blob.read())


class Postings(NamedTuple):
    """Occurrences of a query's terms, as parallel arrays. Entries and passages are numbered across the corpus."""

    term: Array
    entry: Array
    passage: Array
    times: Array

    def run_starts(self) -> Array:
        """Where the postings of each pair of term and entry begin."""
        return np.flatnonzero(np.diff(self.entry, prepend=-1) | np.diff(self.term, prepend=-1))


class Corpus:
    """The segments of some scopes, seen as one."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self._first_entry = np.cumsum([0, *(len(segment.entries) for segment in segments)])
        self._first_passage = np.cumsum([0, *(len(segment.passages) for segment in segments)])
        self.bodies, self.micros, self.sizes, self.lengths, self.user_sizes, self.cues = (
            np.concatenate([segment.entries[field] for segment in segments]).astype(np.int64)
            for field in ("body", "micros", "passages", "length", "user_passages", "cues")
        )
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.mean_length = max(float(self.lengths.mean()), 1)
        self.passage_count = int(self._first_passage[-1])

    def find(self, bodies: Array) -> Array:
        """Each body's entry, or -1."""
        present = np.flatnonzero(np.isin(self.bodies, bodies))
        lookup = dict(zip(self.bodies[present].tolist(), present.tolist(), strict=True))
        return np.array([lookup.get(body, -1) for body in bodies.tolist()], np.int64)

    def entries(self, bodies: Array) -> Array:
        found = self.find(bodies)
        return found[found >= 0]

    def leans(self, entries: Array) -> Array:
        """Which of them make no sense without the one before: an assent, or a reply without a prompt."""
        leaning: Array = (self.cues[entries] & ASSENT > 0) | (self.user_sizes[entries] == 0)
        return leaning

    def rarity(self, frequencies: Array) -> Array:
        """BM25's weight of a term that so many exchanges have."""
        having = np.clip(frequencies, 1, len(self.bodies))
        weights: Array = np.log1p((len(self.bodies) + IMAGINED - having) / (having + 0.5))
        return weights

    def within(self, period: tuple[float, float]) -> Array:
        return (self.micros >= period[0] * 1e6) & (self.micros < period[1] * 1e6)

    def frequencies(self, first_keys: Array, last_keys: Array) -> Array:
        """In how many passages each term occurs."""
        counts = (segment.locate(first_keys, last_keys)[1] for segment in self._segments)
        return sum(counts, np.zeros(len(first_keys), np.int64))

    def postings(self, first_keys: Array, last_keys: Array) -> Postings:
        parts = []
        for number, segment in enumerate(self._segments):
            starts, lengths = segment.locate(first_keys, last_keys)
            found = segment.postings[ranges(starts, lengths)]
            passage = found >> COUNT_BITS
            entry = segment.entry_of_passage[passage] + self._first_entry[number]
            term = np.repeat(np.arange(len(lengths)), lengths)
            parts.append((term, entry, passage + self._first_passage[number], found & MAX_COUNT))
        return Postings(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def passages_of(self, entry: int) -> Array:
        number = int(self._first_entry.searchsorted(entry, "right")) - 1
        start = self.starts[entry] - self._first_passage[number]
        return self._segments[number].passages[start : start + self.sizes[entry]]

    def passages(self, numbers: Array) -> Array:
        """The rows of these passages, whose numbers ascend."""
        cuts = numbers.searchsorted(self._first_passage)
        return np.concatenate(
            [
                segment.passages[numbers[cuts[i] : cuts[i + 1]] - self._first_passage[i]]
                for i, segment in enumerate(self._segments)
            ]
        )


class WordIndex:
    """Keeps the segments of the scopes that were searched in memory. An id never names two segments."""

    def __init__(self) -> None:
        self._loaded: dict[int, dict[int, Segment]] = {}

    def corpus(self, db: Connection, scopes: Sequence[int]) -> Corpus | None:
        for scope in scopes:
            known = self._loaded.get(scope, {})
            rows = db.execute("SELECT id FROM segments WHERE scope = ? ORDER BY id", (scope,)).fetchall()
            self._loaded[scope] = {segment: known.get(segment) or _load(db, segment) for (segment,) in rows}
        segments = [segment for scope in scopes for segment in self._loaded[scope].values()]
        return Corpus(segments) if segments else None
