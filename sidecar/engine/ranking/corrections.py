"""Finding the later exchange that changes what an earlier one said. It may share no word with the prompt."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.ranking.exchange import Exchange, Place, Shelf
from sidecar.engine.storage.corpus import Corpus
from sidecar.engine.text import cues, terms
from sidecar.engine.text.cues import CHANGE, RULE, VALUE

BATCH, MAX_POSTINGS = 20, 30_000
# The strength from which a later exchange counts as a correction, and the factors that it is made of.
LINK, STRONG_LINK = 0.12, 0.2
UNASKED, WITHOUT_VALUE, UNANNOUNCED = 0.6, 0.5, 0.45
BY_USER, QUANTITY = 2, 3
BRIEF_REQUEST, SHORT_EXCHANGE, SHARED_TERMS = 2, 6, 5
RIVAL = 0.75


class Correction(NamedTuple):
    places: list[Place]
    certain: bool  # Otherwise it may be about something else of the same kind.


class _Alike(NamedTuple):
    profile: dict[str, int]
    entries: Array
    likeness: Array


class Corrections:
    """The corrections of the entries that may be shown. Most never are, so they are looked up as they are needed."""

    def __init__(self, shelf: Shelf, offered: Sequence[Place], relevance: Array) -> None:
        """`offered` is best first. `relevance` is every entry's score for the prompt, as a share of the best."""
        self._shelf, self._relevance = shelf, relevance
        self._best: dict[int, int] = {}
        for entry, number in offered:
            self._best.setdefault(entry, number)
        self._alike: dict[int, _Alike] = {}
        self._found: dict[int, list[Correction]] = {}

    def of(self, entry: int) -> list[Correction]:
        if entry in self._best and entry not in self._found:
            self._found[entry] = self._find(entry)
        return self._found.get(entry, [])

    def _look_up_from(self, entry: int) -> None:
        """One pass over the index serves several entries for the price of one."""
        batch = [each for each in dict.fromkeys([entry, *self._best]) if each not in self._alike][:BATCH]
        profiles = {each: _profile(self._shelf[each], self._best[each]) for each in batch}
        others, likeness = _likeness(self._shelf.corpus, profiles)
        self._alike |= {each: _Alike(profiles[each], others, row) for each, row in zip(batch, likeness, strict=True)}

    def _find(self, old: int) -> list[Correction]:
        if old not in self._alike:
            self._look_up_from(old)
        corpus, (profile, others, likeness) = self._shelf.corpus, self._alike[old]
        possible = likeness * (UNASKED + 1) >= LINK
        others, likeness = others[possible], likeness[possible]
        marks, micros, bodies = corpus.cues[others], corpus.micros[others], corpus.bodies[others]
        relevance = self._relevance[others]
        strength = likeness * (UNASKED + relevance) * (1 if corpus.cues[old] & VALUE else WITHOUT_VALUE)
        strength *= np.where(marks & CHANGE, np.where(marks & VALUE, 1, WITHOUT_VALUE), UNANNOUNCED)
        # A long message has some word of change in it whatever it is about.
        strength /= np.maximum(1, corpus.user_sizes[others] / BRIEF_REQUEST)
        strength *= (micros > corpus.micros[old]) | (micros == corpus.micros[old]) & (bodies > corpus.bodies[old])
        close = np.flatnonzero(strength >= max(LINK, RIVAL * strength.max(initial=0)))
        if not len(close):
            return []
        # A rule lasts, so more than likeness is needed to call it outdated.
        valued = (marks & VALUE > 0) & (corpus.cues[old] & (VALUE | RULE) == VALUE)
        likely = valued & ((strength >= STRONG_LINK) | (relevance >= RIVAL * self._relevance[old]))
        # The latest as well as the likeliest, since a fact may have changed more than once.
        news = dict.fromkeys([close[np.lexsort((bodies[close], micros[close]))[-1]], strength.argmax()])
        read = (_read(self._shelf[int(others[new])], profile, bool(likely[new])) for new in news)
        return [correction for correction in read if correction]


def _profile(exchange: Exchange, best: int) -> dict[str, int]:
    """The terms that say what an exchange is about, with their emphasis."""
    reply = exchange.first_reply
    profile: dict[str, int] = {}
    for number in sorted({0, 1, 2, best, reply, reply + 1}.intersection(range(exchange.size)), reverse=True):
        profile |= dict.fromkeys(exchange.terms(number), BY_USER if number < reply else 1)
        if number < reply:
            profile |= dict.fromkeys(cues.quantities(exchange.text(number)), QUANTITY)
    return profile


def _likeness(corpus: Corpus, profiles: Mapping[int, Mapping[str, int]]) -> tuple[Array, list[Array]]:
    """The entries that state something and share a rare term with a profile, and each profile's cosine with them."""
    vocabulary = sorted({term for profile in profiles.values() for term in profile}, key=terms.key)
    column = {term: number for number, term in enumerate(vocabulary)}
    keys = np.array([terms.key(term) for term in vocabulary], np.uint64)
    counts = corpus.frequencies(keys, keys)
    weights = corpus.rarity(counts) * [0.5 if terms.is_wide(term) else 1 for term in vocabulary]
    order = np.argsort(counts, kind="stable")
    rare = np.sort(order[(np.cumsum(counts[order]) <= MAX_POSTINGS) & (counts[order] > 1)])
    found = corpus.postings(keys[rare], keys[rare])
    kept = found.run_starts()
    kept = kept[corpus.cues[found.entry[kept]] & (CHANGE | VALUE) > 0]
    term, entry = rare[found.term[kept]], found.entry[kept]
    worth = weights[term] * np.where(found.passage[kept] - corpus.starts[entry] < corpus.user_sizes[entry], BY_USER, 1)
    others, slot = np.unique(entry, return_inverse=True)
    lengths = np.sqrt(np.maximum(corpus.lengths[others], 1))
    likeness = []
    for old, profile in profiles.items():
        emphasis = np.zeros(len(vocabulary))
        emphasis[[column[each] for each in profile]] = list(profile.values())
        # The other's norm is estimated from its length, which spares opening it.
        norm = emphasis**2 @ weights / np.sqrt(max(corpus.lengths[old], 1)) or 1
        likeness.append(np.bincount(slot, worth * emphasis[term], len(others)) / (norm * lengths))
    return others, likeness


def _read(new: Exchange, old: Mapping[str, int], likely: bool) -> Correction | None:
    """The passage that states the change, and the next if the value is not in it."""
    announced = new.marked(CHANGE)
    number = max((announced or new.marked(VALUE))[:8], key=lambda n: len(new.terms(n) & old.keys()))
    text = new.text(number)
    subject = cues.subject(text)
    same_subject = bool(subject) and subject <= old.keys()
    same_kind = not cues.quantities(text).isdisjoint(old)
    # In a long exchange, the likeness may come from passages that have nothing to do with the change.
    related = new.size <= SHORT_EXCHANGE or len(new.terms(number) & old.keys()) >= SHARED_TERMS
    if new.terms(number) <= old.keys() or not (same_subject or same_kind or (announced and related)):
        return None
    complete = cues.values(text) or number + 1 == new.size
    places = [(new.entry, n) for n in ([number] if complete else [number, number + 1])]
    return Correction(places, same_subject or (bool(announced) and (same_kind or likely)))
