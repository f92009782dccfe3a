"""Formulas from the literature, as functions of arrays."""

import numpy as np

from sidecar.engine.arrays import Array

# BM25's usual constants.
K1, B = 1.2, 0.6
# Rarity is judged as if this many other records were stored, or in a new scope every word would look common.
IMAGINED = 20


def idf(frequencies: Array, records: int) -> Array:
    """Robertson and Spärck Jones's weight of a term, in Lucene's form that is never negative."""
    having = np.clip(frequencies, 1, max(records, 1))
    weights: Array = np.log1p((records + IMAGINED - having) / (having + 0.5))
    return weights


def saturation(counts: Array, relative_lengths: Array) -> Array:
    """BM25's worth of a term that occurs so often in a text of this length, relative to the mean."""
    worth: Array = counts * (K1 + 1) / (counts + K1 * (1 - B + B * relative_lengths))
    return worth


def relative(scores: Array) -> Array:
    scaled: Array = scores / max(float(scores.max(initial=0)), 1e-9)
    return scaled
