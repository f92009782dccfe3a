"""The word index: segments in the database, written with their records and merged as they accumulate."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from sqlite3 import Connection

import numpy as np

from sidecar.engine.arrays import Array, ranges
from sidecar.engine.storage.corpus import Corpus, Postings
from sidecar.engine.storage.sqlite.segment import COUNT_BITS, MAX_COUNT, Segment

MERGE_AT = 4
# Passages from which a segment is left alone. It bounds what one write or one erasure has to rewrite.
FULL = 8192


def add(db: Connection, scope: int, segments: Sequence[Segment]) -> None:
    if indexed := [segment for segment in segments if len(segment.passages)]:
        _insert(db, scope, Segment.merged(indexed))
    while crowded := _crowded_tier(db, scope):
        _rewrite(db, scope, crowded)


def remove(db: Connection, scope: int, bodies: Collection[int]) -> None:
    query = "SELECT id FROM segments WHERE scope = ? AND last_body >= ? AND first_body <= ?"
    for (segment,) in db.execute(query, (scope, min(bodies), max(bodies))).fetchall():
        if np.isin(load(db, segment).entries["body"], list(bodies)).any():
            _rewrite(db, scope, [segment], bodies)


def _crowded_tier(db: Connection, scope: int) -> list[int]:
    tiers = defaultdict(list)
    for segment, size in db.execute(
        "SELECT id, passages FROM segments WHERE scope = ? AND passages < ?", (scope, FULL)
    ):
        tiers[size.bit_length() // 2].append(segment)
    return next((sorted(tier) for tier in tiers.values() if len(tier) >= MERGE_AT), [])


def _rewrite(db: Connection, scope: int, ids: list[int], without: Collection[int] = ()) -> None:
    merged = Segment.merged([load(db, segment) for segment in ids], without)
    db.executemany("DELETE FROM segments WHERE id = ?", [(segment,) for segment in ids])
    _insert(db, scope, merged)


def _insert(db: Connection, scope: int, segment: Segment) -> None:
    if len(segment.passages):
        bodies = segment.entries["body"]
        db.execute(
            "INSERT INTO segments (scope, passages, first_body, last_body, data) VALUES (?, ?, ?, ?, ?)",
            (scope, len(segment.passages), int(bodies.min()), int(bodies.max()), segment.to_bytes()),
        )


def load(db: Connection, segment: int) -> Segment:
    with db.blobopen("segments", "data", segment, readonly=True) as blob:
        return Segment.from_bytes(blob.read())


class Segments(Corpus):
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self._first_entry = np.cumsum([0, *(len(segment.entries) for segment in segments)])
        self._first_passage = np.cumsum([0, *(len(segment.passages) for segment in segments)])
        super().__init__(lambda field: np.concatenate([segment.entries[field] for segment in segments]))

    def frequencies(self, first_keys: Array, last_keys: Array) -> Array:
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
        parts = np.split(numbers, numbers.searchsorted(self._first_passage[1:-1]))
        places = zip(self._segments, parts, self._first_passage, strict=False)
        return np.concatenate([segment.passages[part - first] for segment, part, first in places])
