"""Finding the later exchange that changes what an earlier one said. It may share no word with the prompt."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sidecar.engine import cues, terms
from sidecar.engine.cues import CHANGE, VALUE
from sidecar.engine.exchange import Exchange, Place, Shelf
from sidecar.engine.segment import Array
from sidecar.engine.words import Corpus

MAX_POSTINGS = 50_000
# The strength from which a later exchange counts as a correction, and the factors that it is made of.
LINK = 0.12
UNASKED, WITHOUT_VALUE, UNANNOUNCED = 0.6, 0.5, 0.45
BY_USER, QUANTITY = 2, 3
BRIEF = 2
RIVAL = 0.75


class Correction(NamedTuple):
    places: list[Place]
    certain: bool  # Otherwise it may be about something else of the same kind.


def find(shelf: Shelf, matches: Mapping[int, int], relevance: Array) -> dict[int, list[Correction]]:
    """The corrections of these entries, each of which is given with its best passage.

    `relevance` is every entry's score for the prompt, as a share of the best.
    """
    corpus = shelf.corpus
    profiles = {entry: _profile(shelf[entry], number) for entry, number in matches.items()}
    others, likeness = _likeness(corpus, profiles)
    marks, micros, bodies = corpus.cues[others], corpus.micros[others], corpus.bodies[others]
    prior = np.where(marks & CHANGE, np.where(marks & VALUE, 1, WITHOUT_VALUE), UNANNOUNCED)
    # A long message has some word of change in it whatever it is about.
    prior *= (UNASKED + relevance[others]) / np.maximum(1, corpus.user_sizes[others] / BRIEF)
    found = {}
    for (old, profile), like in zip(profiles.items(), likeness, strict=True):
        later = (micros > corpus.micros[old]) | (micros == corpus.micros[old]) & (bodies > corpus.bodies[old])
        strength = like * prior * later * (1 if corpus.cues[old] & VALUE else WITHOUT_VALUE)
        close = np.flatnonzero(strength >= max(LINK, RIVAL * strength.max(initial=0)))
        if len(close):
            # The latest as well as the likeliest, since a fact may have changed more than once.
            latest = close[np.lexsort((bodies[close], micros[close]))[-1]]
            news = dict.fromkeys(others[[latest, strength.argmax()]].tolist())
            read = (_read(shelf[new], profile, relevance[new] >= RIVAL * relevance[old]) for new in news)
            found[old] = [correction for correction in read if correction]
    return found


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


def _read(new: Exchange, old: Mapping[str, int], as_relevant: bool) -> Correction | None:
    """The passage that states the change, and the next if the value is not in it."""
    announced = new.marked(CHANGE)
    number = max((announced or new.marked(VALUE))[:8], key=lambda n: len(new.terms(n) & old.keys()))
    text = new.text(number)
    subject = cues.subject(text)
    same_subject = bool(subject) and subject <= old.keys()
    same_kind = same_subject or not cues.quantities(text).isdisjoint(old)
    if new.terms(number) <= old.keys() or not (announced or same_kind):
        return None
    complete = cues.values(text) or number + 1 == new.size
    places = [(new.entry, n) for n in ([number] if complete else [number, number + 1])]
    return Correction(places, same_subject or (as_relevant and bool(announced)))
