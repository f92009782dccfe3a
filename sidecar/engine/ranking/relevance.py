"""Whether a prompt has to do with anything stored. Ranking always finds a best passage; this decides on silence.

Evidence is in log-odds, with rounded weights from logistic regressions on related and unrelated prompts.
The more is stored, the closer the best match by mere chance, so more is asked for as the scope grows.
"""

import math

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.ranking.pool import Pool
from sidecar.engine.ranking.query import Query
from sidecar.engine.text import cues, terms

# A CJK word is indexed as its characters and their pairs, which together should count as about one word.
CHARACTER, PAIR = 0.35, 0.5
NEARLY_ALL = 0.8
WORDS_BAR, MEANING_BAR, CERTAIN = 4.2, 8.4, 3
LOOKS_BACK, RULE_LEADS = 1.4, 0.8
SHORT_PROMPT, SMALL_SCOPE = 8, 40


def is_relevant(pool: Pool, query: Query, scores: Array, counted: Array) -> bool:
    """`counted` marks the passages that may be evidence, which the reader's own conversation is not."""
    if query.only_period:
        return bool((scores * counted).any())
    weights = _weights(pool)
    if _best_exchange(pool, counted, weights) >= NEARLY_ALL * weights.sum() > 0:
        return True
    rule_leads = bool(pool.passages["cues"][(scores * counted).argmax()] & cues.RULE) and not cues.is_question(
        query.gist
    )
    hints = LOOKS_BACK * cues.looking_back(query.gist) + RULE_LEADS * rule_leads
    by_words = _word_evidence(pool, query, counted)
    embedded = np.logical_or.reduceat(~np.isnan(pool.cosines), pool.first)[pool.owner]
    if not embedded.any():
        return by_words + hints > 0
    return (
        _meaning_evidence(pool, counted) + 1.5 * hints > 0
        or by_words > CERTAIN
        or _word_evidence(pool, query, counted & ~embedded) + hints > 0
    )


def _shares(pool: Pool) -> Array:
    return np.array([(CHARACTER if len(term) == 1 else PAIR) if terms.is_wide(term) else 1 for term in pool.terms])


def _weights(pool: Pool) -> Array:
    """1 for a word that is as rare as can be. A CJK pair that was never seen is seldom a word, and counts nothing."""
    shares = _shares(pool)
    weights: Array = shares * pool.weights / pool.corpus.rarity(np.ones(1))
    weights[(shares == PAIR) & (pool.frequencies == 0)] = 0
    return weights


def _best_exchange(pool: Pool, counted: Array, weights: Array) -> float:
    return float((np.logical_or.reduceat((pool.counts > 0) & counted[:, None], pool.first) @ weights).max())


def _word_evidence(pool: Pool, query: Query, counted: Array) -> float:
    """From how much one exchange shares with the prompt, how much of it the user said, and how much was ever seen."""
    asked = np.array([query.terms[term] for term in pool.terms], bool)
    weights, shares = _weights(pool) * asked, _shares(pool)
    shared, whole = _best_exchange(pool, counted, weights), weights.sum()
    if not shared:
        return -math.inf
    shared = min(3, shared / math.sqrt(max(1, whole / SHORT_PROMPT)))
    by_user = ((pool.counts > 0) @ weights * (counted & pool.passages["by_user"])).max() / math.sqrt(whole)
    single = shares * asked * (shares != PAIR)
    familiar = single @ (pool.frequencies > 0) / (single.sum() or 1)
    return float(1.7 * shared + 3.5 * by_user + 2.6 * familiar - 0.7 * math.log10(len(pool.corpus.bodies)) - WORDS_BAR)


def _meaning_evidence(pool: Pool, counted: Array) -> float:
    """One close passage may be luck, so the closest few are averaged, as far as the scope has them."""
    size = len(pool.corpus.bodies)
    closest = np.sort(np.nan_to_num(pool.cosines) * counted)[-min(5, 1 + size // 8) :]
    return float(43 * closest.mean() - 1.9 * math.log10(max(size, SMALL_SCOPE)) - MEANING_BAR)
