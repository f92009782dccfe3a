"""The word index of some scopes, as the ranking reads it. An entry is one body."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.text.cues import ASSENT

# Rarity is judged as if this many other exchanges were stored, or in a new scope every word would look common.
IMAGINED = 20


class Postings(NamedTuple):
    """Occurrences of a query's terms, as parallel arrays. Entries and passages are numbered across the corpus."""

    term: Array
    entry: Array
    passage: Array
    times: Array

    def run_starts(self) -> Array:
        """Where the postings of each pair of term and entry begin."""
        return np.flatnonzero(np.diff(self.entry, prepend=-1) | np.diff(self.term, prepend=-1))


class Corpus(ABC):
    def __init__(self, column: Callable[[str], Array]) -> None:
        self.bodies, self.micros, self.sizes, self.lengths, self.user_sizes, self.cues = (
            column(name).astype(np.int64) for name in ("body", "micros", "passages", "length", "user_passages", "cues")
        )
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.mean_length = max(float(self.lengths.mean()), 1)
        self.passage_count = int(self.sizes.sum())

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

    @abstractmethod
    def frequencies(self, first_keys: Array, last_keys: Array) -> Array:
        """In how many passages each term occurs."""

    @abstractmethod
    def postings(self, first_keys: Array, last_keys: Array) -> Postings: ...

    @abstractmethod
    def passages_of(self, entry: int) -> Array: ...

    @abstractmethod
    def passages(self, numbers: Array) -> Array:
        """The rows of these passages, whose numbers ascend."""
