"""Whether to give anything: two logistic models, whose weights `scripts/recall` fits."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.ranking import candidates
from sidecar.engine.ranking.candidates import Candidates
from sidecar.engine.ranking.parameters import Parameters
from sidecar.engine.ranking.query import Query
from sidecar.engine.storage.index import Entry, Index
from sidecar.engine.text import terms, turns

# How many of the session's last exchanges a prompt is compared with: by words before a search, by meaning after it.
RECENT, SESSION = 3, 30
# By how much of a cosine the past has to be closer than those.
CLOSER = 0.1
# The sizes of scope between which the models were fitted.
FEW_RECORDS, MANY_RECORDS = 40, 2000
# Of a cosine plus half the share of the prompt's terms: in a small scope, and in any.
SAME_MATTER, SURELY_SAME = 0.4, 0.8
SMALL_SCOPE = 50
# Of the same, for a direction: beside a brief request, and beside one that spells out what it wants.
DIRECTED, SURELY_DIRECTED = 0.4, 0.75
BRIEF_TOKENS = 25
ALL_WORDS = 0.99
CURRENT_MICROS = 3 * 24 * 3600 * 10**6


def log_odds(values: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return weights["bias"] + sum(weight * values[name] for name, weight in weights.items() if name != "bias")


def novelty(query: Query, recent: Sequence[Entry]) -> dict[str, float]:
    """The signs that a prompt in mid-session turns to something else. They need no model and no search."""
    named = [term for term in query.weights if len(term) > 1]
    shared = sum(any(terms.short_key(term) in turn.vocabulary for turn in recent) for term in named)
    return {
        **_wording(query),
        "shared": shared / (len(named) + 1),
        "points": turns.points(query.said),
        "addresses": turns.addresses(query.said),
        "only_asks": only_asks(query),
        "reacts": turns.reacts(query.said) or turns.objects(query.said),
        "orders_new": turns.orders_new(query.said),
        "pastes": query.has_paste,
        "subject": math.log1p(min(turns.subject_size(query.said), 5)),
        "length": math.log1p(max(0, terms.cost(query.said) - 30)),
    }


def only_asks(query: Query) -> bool:
    return turns.only_asks(query.said) and not query.has_paste


def is_answered_elsewhere(query: Query, found: Candidates, recent: Sequence[Entry]) -> bool:
    """Whether one past passage has all the words of a question, and the session does not."""
    named = turns.named(query.said)
    stressed = np.array([weight == 1 and term in named for term, weight in query.weights.items()], bool)
    keys = {terms.short_key(term) for term, counts in zip(query.weights, stressed, strict=True) if counts}
    return bool(found.counts[:, stressed].all(axis=1).any()) and bool(
        keys.difference(*(turn.vocabulary for turn in recent))
    )


def is_in_session(index: Index, found: Candidates, session: Sequence[Entry]) -> bool:
    """Whether the session's own turns are about as close to the prompt as anything before them."""
    if not session:
        return False
    own = np.nan_to_num(candidates.similarities(index, session, found.meanings)[0]).max(initial=0)
    return bool(own > 0 and np.nan_to_num(found.cosines).max() - own <= CLOSER)


def strength(query: Query, found: Candidates, parameters: Parameters) -> float:
    """The log-odds that the past speaks to a prompt.

    Words alone may decide for a record that still waits for its vectors, and for a passage that has them all:
    a model makes little of a bare name.
    """
    values = evidence(query, found)
    embedded = ~np.isnan(found.best(found.cosines))
    by_meaning = log_odds(values, parameters.evidence) if embedded.any() else -math.inf
    words_count = values["coverage"] > ALL_WORDS or not embedded[found.record_bm25.argmax()]
    return max(by_meaning, log_odds(values, parameters.word_evidence) if words_count else -math.inf)


def _coverage(query: Query, found: Candidates) -> tuple[Array, Array, Array]:
    """By passage: the weight of the prompt's terms that it has, their share, and the share that no record has."""
    # Only the terms that the prompt stresses count, and a common one counts too: a scheduled job may have made it so.
    weights = np.maximum(found.weights, 0.5) * [0.05 + (weight == 1) for weight in query.weights.values()]
    weights *= [0.3 if len(term) == 1 and terms.is_wide(term) else 1 for term in query.weights]
    # Half of all pairs of CJK characters straddle two words, and nobody need ever have written those.
    weights *= np.where(found.known, 1, [1 - terms.is_wide(term) / 2 for term in query.weights])
    # A passage in another language cannot be blamed for lacking the prompt's words, only for lacking its names.
    across = (found.passages["english"] != query.is_english) & ~np.isnan(found.cosines)
    latin = np.array([term.isascii() for term in query.weights], bool)
    shareable = weights * np.where(found.known if query.is_english else latin, 1, 0.15)
    matched = (found.counts > 0) @ weights
    coverage = matched / np.maximum(np.where(across, shareable.sum(), weights.sum()), np.maximum(matched, 1e-9))
    unknown = np.where(across, shareable[~found.known].sum(), weights[~found.known].sum()) / max(weights.sum(), 1e-9)
    return matched, coverage, unknown


def bearing(query: Query, found: Candidates) -> tuple[Array, Array]:
    """For a request for work, by passage: whether its record is on the same matter, and whether it directs such work.

    The longer a history, the more of its work resembles any new work, so the bar rises. It rises further for
    old work, whose reports ("all tests pass") no longer hold.
    """
    coverage = _coverage(query, found)[1]
    times = np.array([entry.order[0] for entry in found.entries])
    rise = min(math.log(max(found.searched / SMALL_SCOPE, 1)) / 3, SURELY_SAME - SAME_MATTER)
    bar = SAME_MATTER + rise * np.where(times < times.max() - CURRENT_MICROS, 1.5, 1)
    closeness = np.where(np.isnan(found.cosines), coverage, found.cosines + coverage / 2)
    directed = DIRECTED if terms.cost(query.said) <= BRIEF_TOKENS and not turns.reacts(query.said) else SURELY_DIRECTED
    return (found.best(closeness) >= bar)[found.owner], found.passages["directs"] & (closeness >= directed)


def evidence(query: Query, found: Candidates) -> dict[str, float]:
    matched, coverage, unknown = _coverage(query, found)
    cosines = np.nan_to_num(found.cosines)
    best = int((cosines + coverage / 2).argmax())
    return {
        **_wording(query),
        "meaning": float(np.nan_to_num(found.record_cosines).max()),
        "subject": math.log1p(min(turns.subject_size(query.said), 12)),
        "best_match": float(cosines[best] + coverage[best] / 2),
        "coverage": float(coverage.max()),
        "matched": math.log1p(float(matched.max())),
        "unknown": float(unknown[best]),
        # The more records there are, the closer the closest is by chance.
        "records": math.log(min(max(found.searched, FEW_RECORDS), MANY_RECORDS)),
    }


def _wording(query: Query) -> dict[str, float]:
    said = query.said
    return {"looks_back": turns.looks_back(said), "past": turns.is_past(said), "inquires": turns.inquires(said)}
