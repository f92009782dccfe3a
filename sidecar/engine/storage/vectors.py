"""How every store keeps vectors, a byte for each dimension, and chooses among the records that their signs found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.storage.index import PER_TEMPLATE, Index, Vectors
from sidecar.engine.text.embedding import Space

# Signs only approximate a cosine, so this many times more records are found by them and then compared exactly.
OVERFETCH = 2
# A record has several passages near the same vector.
PASSAGES_PER_RECORD = 4

_NUMBER = np.dtype("<u4")


def pack(by_passage: Mapping[int, Array]) -> tuple[bytes, bytes]:
    """The passages' numbers, and their vectors."""
    vectors = np.stack(list(by_passage.values()))
    scaled = np.rint(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True))
    return np.array(list(by_passage), _NUMBER).tobytes(), scaled.astype(np.int8).tobytes()


def unpack(rows: Sequence[tuple[int, bytes, bytes]]) -> dict[int, Vectors]:
    """Of bodies, each with what `pack` made."""
    if not rows:
        return {}
    numbers = np.frombuffer(b"".join(row[1] for row in rows), _NUMBER).astype(np.intp)
    unit = np.frombuffer(b"".join(row[2] for row in rows), np.int8).reshape(len(numbers), -1).astype(np.float32)
    unit *= 1 / np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
    bounds = pairwise(accumulate((len(row[1]) // _NUMBER.itemsize for row in rows), initial=0))
    return {
        row[0]: Vectors(numbers[start:end], unit[start:end]) for row, (start, end) in zip(rows, bounds, strict=True)
    }


def closest(index: Index, space: Space, vector: Array, near: Sequence[int], limit: int) -> list[int]:
    """`near` has a body for each passage, in order of how little their signs differ from the vector's."""
    found = index.vectors(space, list(dict.fromkeys(near))[: OVERFETCH * limit])
    ranked = sorted(found, key=lambda body: (float((found[body].unit @ vector).max()), body), reverse=True)
    runs, chosen = Counter[int](), []
    for entry in index.load(ranked[:limit]):
        runs[entry.analysis.template] += entry.analysis.template != 0
        if runs[entry.analysis.template] <= PER_TEMPLATE:
            chosen.append(entry.body)
    return chosen
