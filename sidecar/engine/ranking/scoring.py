"""The second stage of a search: how well each passage of the pool answers the query."""

from typing import NamedTuple

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.ranking.pool import EXCHANGE_B, Pool, saturate
from sidecar.engine.ranking.query import Query
from sidecar.engine.text.cues import RULE

MEANING_SHARE = 0.45
# A passage's own match, against that of its whole exchange.
PASSAGE_SHARE = 0.25
COHERENT = 10
BEST_PASSAGE = 0.65
PASSAGE_B = 0.3
# The weight of a term that is only in pasted material.
PASTED = 0.3
# The best match by words counts as perfect only if it has this share of the query.
FULL_MATCH = 0.3
UNRELATED_COSINE = 0.1
# A passage without a vector, against the closest passage of its exchange.
UNEMBEDDED = 0.7
# How far an exchange is drawn towards a better neighbour in its session.
FROM_PREVIOUS, FROM_FOLLOWING, FROM_PARTNER = 0.4, 0.2, 0.8
ON_TOPIC = 0.1
USER_BONUS, RULE_BONUS, PERIOD_BONUS = 0.15, 0.2, 0.6
DEPTH_DECAY, LENGTH_DECAY = 0.15, 0.05


class Scores(NamedTuple):
    """By passage. The best is about 1."""

    total: Array
    words: Array


def score(pool: Pool, query: Query) -> Scores:
    words = _words(pool, query)
    match = words + MEANING_SHARE * np.nan_to_num(_meaning(pool) - words)
    total = match + _from_neighbours(pool, match)[pool.owner]
    if query.period:
        within = pool.corpus.within(query.period)[pool.entries][pool.owner]
        total = within * 1.0 if query.only_period else total * (1 + PERIOD_BONUS * within)
    return Scores(total * _prior(pool), words)


def _words(pool: Pool, query: Query) -> Array:
    """BM25 of the passage and of its exchange."""
    corpus = pool.corpus
    weights = pool.weights * [1 if query.terms.get(term, True) else PASTED for term in pool.terms]
    lengths = pool.passages["length"][:, None] / (corpus.mean_length * len(corpus.bodies) / corpus.passage_count)
    own = saturate(pool.counts, lengths, PASSAGE_B) @ weights
    lengths = corpus.lengths[pool.entries, None] / corpus.mean_length
    whole = saturate(np.add.reduceat(pool.counts, pool.first), lengths, EXCHANGE_B) @ weights
    least = FULL_MATCH * weights.sum() or 1
    own, whole = own / max(own.max(), least), whole / max(whole.max(), least)
    # Length alone must not bury an exchange that has one good passage.
    whole = np.maximum(whole, BEST_PASSAGE * np.maximum.reduceat(own, pool.first))
    return _blend(pool, own, whole[pool.owner])


def _meaning(pool: Pool) -> Array:
    """NaN for the passages of an exchange without vectors, which is judged by its words alone."""
    closest = np.nan_to_num(pool.cosines).max()
    own = np.clip(pool.cosines - UNRELATED_COSINE, 0, None) / max(closest - UNRELATED_COSINE, 0.2)
    whole = np.fmax.reduceat(own, pool.first)[pool.owner]
    return _blend(pool, np.where(np.isnan(own), UNEMBEDDED * whole, own), whole)


def _blend(pool: Pool, own: Array, whole: Array) -> Array:
    """The longer an exchange, the less its match says about any one passage."""
    share = np.maximum(PASSAGE_SHARE, 1 - COHERENT / pool.corpus.sizes[pool.entries])[pool.owner]
    blended: Array = share * own + (1 - share) * whole
    return blended


def _from_neighbours(pool: Pool, match: Array) -> Array:
    """A conversation stays on a subject without repeating its name. A neighbour with no match at all has left it."""
    best = np.maximum.reduceat(match, pool.first)
    on_topic, leans = np.minimum(1, best / ON_TOPIC), pool.corpus.leans(pool.entries)
    previous, following = (np.maximum(np.append(best, 0)[other] - best, 0) for other in (pool.previous, pool.following))
    lift: Array = previous * np.where(leans, FROM_PARTNER, FROM_PREVIOUS * on_topic)
    lift += following * np.where(leans[pool.following], FROM_PARTNER, FROM_FOLLOWING * on_topic)
    return lift


def _prior(pool: Pool) -> Array:
    """Facts stand more often in the user's words, in short messages, and early in a message."""
    by_user, entries = pool.passages["by_user"], pool.entries[pool.owner]
    asked = pool.corpus.user_sizes[entries]
    depth = 1 + np.where(by_user, pool.numbers, pool.numbers - asked)
    length = np.where(by_user, asked, pool.corpus.sizes[entries] - asked)
    bonus = 1 + USER_BONUS * by_user + RULE_BONUS * (pool.passages["cues"] & RULE > 0)
    prior: Array = bonus * np.minimum(depth, COHERENT) ** -DEPTH_DECAY * np.minimum(length, COHERENT) ** -LENGTH_DECAY
    return prior
