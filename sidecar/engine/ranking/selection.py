"""From a scored pool to the passages that are offered to the packer, in order."""

from datetime import tzinfo

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.ranking.corrections import Corrections
from sidecar.engine.ranking.exchange import Place, Shelf
from sidecar.engine.ranking.packing import Had, Packer
from sidecar.engine.ranking.pool import Pool, top
from sidecar.engine.ranking.query import Query
from sidecar.engine.ranking.repeats import Repeats
from sidecar.engine.text import cues

# The share of the best score that a passage needs. More when the reader has the best: the rest is no substitute.
FLOOR, FLOOR_WITHOUT_BEST = 0.3, 0.7
# Standing instructions get up to this share of the budget, once the best matches have had theirs.
RULE_SHARE, MATCH_SHARE = 0.3, 0.6
# The floor rises with the lead of the best exchange over the one in this place: a clear answer needs no company.
LEAD, FIELD = 0.1, 4
MAX_RULES = 8
MAX_PASSAGES = 300
MAX_HAD = 48


def select(shelf: Shelf, pool: Pool, query: Query, scores: Array, had: Had, tokens: int, zone: tzinfo | None) -> Packer:
    def places(slots: Array) -> list[Place]:
        return list(zip(pool.entries[pool.owner[slots]].tolist(), pool.numbers[slots].tolist(), strict=True))

    order = top(scores, MAX_PASSAGES)
    ranked, best = places(order), scores.max()
    by_exchange = np.maximum.reduceat(scores, pool.first) / (best or 1)
    floor = best * _floor(shelf, query, ranked[0], by_exchange, had) if ranked else 0
    # Somewhat more than can fit, since some will be repeats.
    matches = [place for place in ranked[: (scores[order] >= floor).sum()] if place not in had][: 12 + tokens // 20]
    # A rule governs work that it shares no word with, so any request for work brings the closest ones.
    is_rule = (pool.passages["cues"] & cues.RULE > 0) & (not cues.is_question(query.gist) and not query.only_period)
    rules = [place for place in places(top((scores + 1e-9) * is_rule, MAX_RULES)) if place not in had]

    relevance = np.zeros(len(pool.corpus.bodies))
    relevance[pool.entries] = by_exchange
    links = Corrections(shelf, matches + rules, relevance)
    repeats = Repeats(query.terms.keys())
    for entry, number in [place for place in ranked if place in had][:MAX_HAD]:
        repeats.note(shelf[entry], number)
    packer = Packer(shelf, tokens, zone, had, repeats, links, _answers(pool, scores))

    matched = {entry for entry, _ in matches}
    while matches and packer.room > (1 - MATCH_SHARE) * tokens:
        packer.offer(matches.pop(0))
    kept_for_matches = packer.room - RULE_SHARE * tokens
    for entry, number in rules:
        for place in _with_rest_of_rule(shelf, entry, number):
            if packer.room - shelf[entry].cost(place[1]) >= kept_for_matches:
                packer.offer(place)
    for place in matches:
        packer.offer(place)
    # What room is left shows how each exchange began and how the reply did.
    for entry in [entry for entry in packer.shown if entry in matched]:
        for number in {0, min(shelf[entry].first_reply, shelf[entry].size - 1)}:
            packer.offer((entry, number))
    return packer


def _floor(shelf: Shelf, query: Query, best: Place, by_exchange: Array, had: Had) -> float:
    if best in had:
        return FLOOR_WITHOUT_BEST
    exchange, number = shelf[best[0]], best[1]
    if exchange.terms(number) <= query.terms.keys() and cues.is_question(exchange.text(number)):
        return FLOOR  # An earlier asking of the same question matches perfectly, but its lead means nothing.
    return FLOOR + LEAD * (1 - float(np.sort(by_exchange)[-FIELD:][0]))


def _with_rest_of_rule(shelf: Shelf, entry: int, number: int) -> list[Place]:
    """A rule may run on into the user's next passage."""
    return [(entry, n) for n in (number, number + 1) if n < shelf[entry].first_reply]


def _answers(pool: Pool, scores: Array) -> dict[int, Place]:
    """What each entry that leans on the one before answers: that reply's best passage, or else that request."""
    corpus, found = pool.corpus, {}
    for slot in np.flatnonzero(corpus.leans(pool.entries) & (pool.previous >= 0)):
        entry, before = int(pool.entries[slot]), int(pool.entries[pool.previous[slot]])
        start, reply = pool.first[pool.previous[slot]], corpus.user_sizes[before]
        options = scores[start + reply : start + corpus.sizes[before]]
        found[entry] = (before, int(reply + options.argmax()) if corpus.user_sizes[entry] and len(options) else 0)
    return found
