"""How likely each candidate passage is to hold the answer: a linear model, whose weights `scripts/recall` fits."""

import math
from collections.abc import Mapping

import numpy as np

from sidecar.engine import formulas
from sidecar.engine.arrays import Array
from sidecar.engine.ranking.candidates import Candidates
from sidecar.engine.ranking.query import Query
from sidecar.engine.storage.index import PER_TEMPLATE, Entry, Index
from sidecar.engine.text import turns
from sidecar.engine.text.embedding import ASSISTANT_PASSAGES

# The best matches, whose neighbours and words are taken as evidence too.
LEADING = 10
REACH = 4
FEEDBACK_TERMS = 15
# Log-odds that no labelled question speaks to: for the period that a prompt names, and against a scheduled run.
PRIOR = 3.0


def features(index: Index, query: Query, found: Candidates) -> dict[str, Array]:
    rows, owner = found.passages, found.owner
    embedded = ~np.isnan(found.cosines)
    known = np.where(embedded, found.cosines, 0)
    # A passage without a vector is taken to be a little worse than its record's mean, or than all records' mean.
    overall = known.sum() / max(embedded.sum(), 1)
    means = (np.add.reduceat(known, found.starts) + 0.01 * overall) / (
        np.add.reduceat(embedded * 1, found.starts) + 0.01
    )
    cosines = np.where(embedded, known, means[owner] - 0.05)
    passage_words, record_words = formulas.relative(found.passage_bm25), formulas.relative(found.record_bm25)
    match = (record_words + found.best(passage_words)) / 2 + 2 * found.best(cosines)
    first_reply = np.array([entry.first_reply for entry in found.entries])[owner]
    position = np.arange(len(rows)) - found.starts[owner] - first_reply * ~rows["by_user"]
    information, feedback = _vocabulary(found, np.exp(3 * (match[owner] + cosines - match.max())) * rows["language"])
    return {
        "passage_words": passage_words,
        "record_words": record_words[owner],
        "meaning": cosines,
        "request_meaning": found.best(np.where(rows["by_user"], cosines, 0))[owner],
        "hubness": np.nan_to_num(found.hubness),
        "neighbours": _neighbours(index, found, match)[owner],
        "feedback": feedback[owner],
        "information": information,
        "names": np.log1p(rows["names"].astype(float)),
        "explains": rows["explains"] * 1.0,
        "directs": rows["directs"] * float(not turns.asks(query.said)),
        "by_user": rows["by_user"] * (0.5 + turns.is_about_self(query.said)),
        "language": rows["language"] / 100,
        "recency": (np.argsort(np.argsort([entry.order[0] for entry in found.entries])) / len(found.entries))[owner],
        "position": np.log1p(np.minimum(position, ASSISTANT_PASSAGES)),
        "size": np.log1p(rows["tokens"].astype(float)),
    }


def score(values: Mapping[str, Array], weights: Mapping[str, float], query: Query, found: Candidates) -> Array:
    """Log-odds, with 0 for the best passage that says anything."""
    templates = np.array([entry.analysis.template for entry in found.entries])
    prior = -PRIOR * ((templates != 0) & ((templates == templates[:, None]).sum(axis=1) >= PER_TEMPLATE))
    if query.period:
        prior += PRIOR * np.array([query.period[0] <= entry.order[0] < query.period[1] for entry in found.entries])
    total: Array = sum((weight * values[name] for name, weight in weights.items()), prior[found.owner])
    total -= total[~found.passages["idle"]].max(initial=total.min())
    # A passage that alone has all the prompt's words is never lost in a long record.
    wanted = found.known & np.array([weight == 1 for weight in query.weights.values()], bool)
    complete = np.flatnonzero(found.counts[:, wanted].all(axis=1) & wanted.any())
    if len(complete) == 1:
        total[complete] = np.maximum(total[complete], -0.1)
    # Nor is the closest of all outdone by its kind: a short fact of the user's looks nothing like a typical answer.
    closest = np.where(
        found.passages["idle"], 0, np.nan_to_num(found.cosines) + formulas.relative(found.passage_bm25) / 5
    )
    total[closest.argmax()] = max(total[closest.argmax()], -0.1)
    return total


def explain(found: Candidates, entry: Entry, score: float) -> dict[str, float]:
    """For a person: the odds beside the best passage's, and the record's best BM25 and cosine."""
    own = found.rows.get(entry.body, slice(0))
    named = {"words": found.passage_bm25, "meaning": found.cosines}
    best = {name: float(np.fmax.reduce(values[own], initial=np.nan)) for name, values in named.items()}
    return {
        name: round(value, 3) for name, value in {"total": math.exp(score), **best}.items() if not math.isnan(value)
    }


def _neighbours(index: Index, found: Candidates, match: Array) -> Array:
    """Work on one subject goes on for some turns, and its answer more often follows a match than precedes it."""
    excess = np.maximum(match - np.quantile(match, 1 / 3), 0)
    slots = {entry.body: slot for slot, entry in enumerate(found.entries)}
    lent = np.zeros(len(match))
    leading = [found.entries[slot].body for slot in np.argsort(-match)[:LEADING]]
    for body, around in index.neighbours(leading, REACH).items():
        for others, share in ((around.after, 1.0), (around.before, 0.5)):
            for distance, other in enumerate(others):
                if other in slots:
                    lent[slots[other]] += excess[slots[body]] * share * 0.7**distance
    return lent


def _vocabulary(found: Candidates, strength: Array) -> tuple[Array, Array]:
    """Each passage's rare terms per token, and each record's share in the terms of the best passages (Rocchio)."""
    rows = found.passages
    keys = np.concatenate([entry.analysis.keys for entry in found.entries]).astype(np.uint64)
    pairs = np.sort(keys << np.uint64(32) | np.repeat(np.arange(len(rows), dtype=np.uint64), rows["terms"]))
    pairs = pairs[_changes(pairs)]
    passage = (pairs & np.uint64(0xFFFFFFFF)).astype(np.intp)
    new_term = _changes(pairs >> np.uint64(32))
    term, owner = np.cumsum(new_term) - 1, found.owner[passage]
    in_record = new_term | _changes(owner)
    rarity = formulas.idf(np.bincount(term[in_record]), len(found.entries))
    information = np.bincount(passage, rarity[term], len(rows)) / (rows["tokens"] + 5.0)
    strength = np.where(strength >= np.sort(strength)[-LEADING:][0], strength, 0)
    expansion = np.bincount(term, strength[passage], len(rarity)) * rarity
    expansion[np.argsort(-expansion)[FEEDBACK_TERMS:]] = 0
    shared = np.bincount(owner[in_record], expansion[term[in_record]], len(found.entries))
    return information, formulas.relative(shared / np.sqrt(np.add.reduceat(rows["terms"] * 1.0, found.starts) + 100))


def _changes(values: Array) -> Array:
    """Where a value differs from the one before."""
    different = np.ones(len(values), bool)
    different[1:] = values[1:] != values[:-1]
    return different
