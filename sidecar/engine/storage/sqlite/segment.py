"""An immutable piece of the word index: some bodies, their passages, and where each term occurs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.text import cues, passages, terms

ENTRY = np.dtype(
    [
        ("body", "<i8"),
        ("micros", "<i8"),
        ("passages", "<u4"),
        ("length", "<u4"),
        ("user_passages", "<u4"),
        ("cues", "<u4"),
    ]
)
PASSAGE = np.dtype([("start", "<u4"), ("end", "<u4"), ("length", "<u2"), ("by_user", "?"), ("cues", "u1")])
# A posting is a passage's number in the segment, then this many bits for how often the term occurs in it.
COUNT_BITS = 4
MAX_COUNT = (1 << COUNT_BITS) - 1
_LAYOUT: tuple[np.dtype[Any], ...] = (ENTRY, np.dtype("<u8"), PASSAGE, np.dtype("<u4"), np.dtype("<u4"))


@dataclass(frozen=True)
class Segment:
    entries: Array
    keys: Array
    passages: Array
    bounds: Array  # The postings of keys[i] are postings[bounds[i]:bounds[i + 1]].
    postings: Array

    @classmethod
    def of_text(cls, user: str, assistant: str, micros: int) -> Self:
        """Indexes one body, whose id is not known yet."""
        text, rows, keys, postings = user + assistant, [], [], []
        for number, passage in enumerate(passages.split(user, assistant)):
            piece = text[passage.start : passage.end]
            found = terms.terms(piece)
            marks = cues.marks(piece) if passage.by_user else 0
            rows.append((passage.start, passage.end, len(found), passage.by_user, marks))
            for term, count in Counter([*found, *(cues.quantities(piece) if marks else ())]).items():
                keys.append(terms.key(term))
                postings.append(number << COUNT_BITS | min(count, MAX_COUNT))
        table = np.array(rows, PASSAGE)
        totals = (table["length"].sum(), table["by_user"].sum(), np.bitwise_or.reduce(table["cues"]))
        entry = np.array([(0, micros, len(rows), *totals)], ENTRY)
        return cls._sorted(entry, table, np.array(keys, "<u8"), np.array(postings, "<u4"))

    def for_body(self, body: int) -> Self:
        entries = self.entries.copy()
        entries["body"] = body
        return replace(self, entries=entries)

    @classmethod
    def merged(cls, segments: Sequence[Self], without: Collection[int] = ()) -> Self:
        entries = np.concatenate([segment.entries for segment in segments])
        rows = np.concatenate([segment.passages for segment in segments])
        keys = np.concatenate([np.repeat(segment.keys, np.diff(segment.bounds)) for segment in segments])
        firsts = np.cumsum([0, *(len(segment.passages) for segment in segments[:-1])]).tolist()
        postings = np.concatenate(
            [s.postings + (first << COUNT_BITS) for s, first in zip(segments, firsts, strict=True)]
        )
        if without:
            kept_entries = ~np.isin(entries["body"], list(without))
            kept_rows = np.repeat(kept_entries, entries["passages"])
            kept = kept_rows[postings >> COUNT_BITS]
            numbers = (np.cumsum(kept_rows) - 1)[postings[kept] >> COUNT_BITS]
            postings = numbers << COUNT_BITS | postings[kept] & MAX_COUNT
            entries, rows, keys = entries[kept_entries], rows[kept_rows], keys[kept]
        return cls._sorted(entries, rows, keys, postings.astype("<u4"))

    @classmethod
    def _sorted(cls, entries: Array, rows: Array, keys: Array, postings: Array) -> Self:
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        return cls(entries, distinct, rows, np.append(starts, len(keys)).astype("<u4"), postings[order])

    def to_bytes(self) -> bytes:
        arrays = (self.entries, self.keys, self.passages, self.bounds, self.postings)
        return b"".join(array.tobytes() for array in (np.array([len(array) for array in arrays], "<u8"), *arrays))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays, offset = [], 8 * len(_LAYOUT)
        for dtype, length in zip(_LAYOUT, np.frombuffer(data, "<u8", len(_LAYOUT)), strict=True):
            arrays.append(np.frombuffer(data, dtype, int(length), offset))
            offset += arrays[-1].nbytes
        return cls(*arrays)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    @cached_property
    def entry_of_passage(self) -> Array:
        return np.repeat(np.arange(len(self.entries), dtype=np.int32), self.entries["passages"])

    def locate(self, first_keys: Array, last_keys: Array) -> tuple[Array, Array]:
        """For each range of keys, where its postings start and how many there are."""
        starts = self.bounds[self.keys.searchsorted(first_keys)]
        return starts, self.bounds[self.keys.searchsorted(last_keys, "right")] - starts
