"""The first stage of a search: from a whole scope to a few exchanges, with all that is known about their passages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidecar.engine.arrays import Array, ranges
from sidecar.engine.ranking.query import Query
from sidecar.engine.storage.corpus import Corpus, Postings
from sidecar.engine.storage.protocol import Snapshot
from sidecar.engine.text import terms
from sidecar.engine.text.cues import RULE

BY_WORDS = 48
BY_MEANING = 128
WITH_NEIGHBOURS = 16
RULES = 24
LONG_EXCHANGE = 8
MAX_TERMS = 48
MAX_POSTINGS = 150_000
K1, EXCHANGE_B = 1.2, 0.75


@dataclass
class Pool:
    corpus: Corpus
    terms: list[str]
    frequencies: Array  # By term: how many exchanges of the corpus have it.
    # By exchange: its entry, its first passage here, and its neighbours' places here or -1.
    entries: Array
    first: Array
    previous: Array
    following: Array
    # By passage: its row, its exchange's place here, how often it has each term, and its cosine or NaN.
    passages: Array
    owner: Array
    counts: Array
    cosines: Array

    @cached_property
    def weights(self) -> Array:
        return self.corpus.rarity(self.frequencies)

    @cached_property
    def numbers(self) -> Array:
        """Each passage's number in its exchange."""
        return np.arange(len(self.owner)) - self.first[self.owner]


def saturate(counts: Array, relative_length: Array, b: float) -> Array:
    """BM25's worth of a count: 1 for one occurrence in a text of the usual length."""
    worth: Array = counts * (K1 + 1) / (counts + K1 * (1 - b + b * relative_length))
    return worth


def top(scores: Array, count: int) -> Array:
    """Where the highest scores above zero stand, best first. Of equal ones, the later wins."""
    found = np.flatnonzero(scores > 0)
    if len(found) > count:
        found = found[scores[found] >= np.partition(scores[found], -count)[-count]]
    return found[np.argsort(scores[found], kind="stable")[::-1][:count]]


def gather(snapshot: Snapshot, corpus: Corpus, query: Query, had: Array, size: int = BY_WORDS) -> Pool | None:
    """`had` are the entries that the reader has in full."""
    words, found = _look_up(corpus, query)
    starts = found.run_starts()
    term, entry, times = found.term[starts], found.entry[starts], np.add.reduceat(found.times, starts)
    frequencies = np.bincount(term, minlength=len(words))
    weights = corpus.rarity(frequencies)
    worth = weights[term] * saturate(times, corpus.lengths[entry] / corpus.mean_length, EXCHANGE_B)
    scores = np.bincount(entry, worth, len(corpus.bodies))
    # What the reader has must be known, to leave out its echoes, but must not crowd out the rest.
    best_had = had[top(scores[had], size // 2)]
    scores[had] = 0
    near = snapshot.nearest(query.index, query.meaning.vector, BY_MEANING) if query.meaning else had[:0]
    leading = [top(scores, size), corpus.entries(near)]
    if query.period:
        leading.append(_best_or_latest(corpus, scores, corpus.within(query.period), size))
    dense = _with_dense_passage(corpus, found, weights, size // 2)
    chosen = np.concatenate([*leading, best_had, dense, _best_or_latest(corpus, scores, corpus.cues & RULE > 0, RULES)])
    if not len(chosen):
        return None
    pairs = _neighbours(
        snapshot, corpus, np.concatenate([*(each[:WITH_NEIGHBOURS] for each in leading), chosen[corpus.leans(chosen)]])
    )

    entries = np.unique(np.concatenate([chosen, pairs]))
    previous, following = np.full((2, len(entries)), -1)
    earlier, later = entries.searchsorted(pairs).reshape(-1, 2).T
    previous[later], following[earlier] = earlier, later
    sizes = corpus.sizes[entries]
    numbers, first = ranges(corpus.starts[entries], sizes), np.cumsum(sizes) - sizes
    inside = np.isin(found.entry, entries, kind="table")
    counts = np.zeros((len(numbers), len(words)), np.float32)
    np.add.at(counts, (numbers.searchsorted(found.passage[inside]), found.term[inside]), found.times[inside])
    cosines = np.full(len(numbers), np.nan)
    if query.meaning:
        slots, offsets, values = snapshot.cosines(query.index, corpus.bodies[entries], query.meaning.vector)
        cosines[first[slots] + offsets] = query.meaning.on_usual_scale(values)
    owner = np.repeat(np.arange(len(entries)), sizes)
    rows = corpus.passages(numbers)
    return Pool(corpus, words, frequencies, entries, first, previous, following, rows, owner, counts, cosines)


def _look_up(corpus: Corpus, query: Query) -> tuple[list[str], Postings]:
    """The terms that are searched for, and their postings. Pasted and common ones give way when there are too many."""
    spans = {term: (terms.key(term),) * 2 for term in query.terms}
    if query.prefix:
        spans[f"{query.prefix}*"] = terms.prefix_keys(query.prefix)
        # A stem may be shorter than the half-typed word: "runni" is on its way to "run".
        spans |= {f"{stem}~": (terms.key(stem),) * 2 for cut in (1, 2, 3) if len(stem := query.prefix[:-cut]) > 2}
    words = list(spans)
    first, last = np.array(list(spans.values()), np.uint64).reshape(-1, 2).T
    counts = corpus.frequencies(first, last)
    order = np.lexsort((counts, np.array([not query.terms.get(word, True) for word in words], bool)))
    spent = np.cumsum(counts[order]) - counts[order]
    kept = order[(spent < MAX_POSTINGS) & (np.cumsum(counts[order] > 0) <= MAX_TERMS)]
    return [words[i] for i in kept], corpus.postings(first[kept], last[kept])


def _with_dense_passage(corpus: Corpus, found: Postings, weights: Array, count: int) -> Array:
    """A long exchange scores low as a whole even when one of its passages has every word."""
    long = (corpus.sizes > LONG_EXCHANGE)[found.entry]
    passages, slot = np.unique(found.passage[long], return_inverse=True)
    best = passages[top(np.bincount(slot, weights[found.term[long]]), count)]
    return corpus.starts.searchsorted(best, "right") - 1


def _best_or_latest(corpus: Corpus, scores: Array, eligible: Array, count: int) -> Array:
    entries = np.flatnonzero(eligible)
    return entries[np.lexsort((corpus.micros[entries], scores[entries]))[::-1][:count]]


def _neighbours(snapshot: Snapshot, corpus: Corpus, entries: Array) -> Array:
    """Each entry with the ones beside it in its session, as a flat list of pairs: earlier, later."""
    bodies = np.unique(corpus.bodies[entries]).tolist()
    before, after = (snapshot.neighbours(bodies, later=later) for later in (False, True))
    pairs = corpus.find(
        np.array([*((old, new) for new, old in before.items()), *after.items()], np.int64).ravel()
    ).reshape(-1, 2)
    return pairs[(pairs >= 0).all(axis=1)].ravel()
