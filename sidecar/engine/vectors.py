"""Passage vectors: bytes in the database, and only their signs in memory, where a scan finds the likely ones."""

import json
from collections.abc import Sequence
from sqlite3 import Connection

import numpy as np

from sidecar.engine.segment import Array

_WORD = 8


def _row_type(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("number", "<u4"), ("vector", "i1", dimensions)])


def _signs(vectors: Array) -> Array:
    bits = np.packbits(vectors > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % _WORD)))


def save(db: Connection, body: int, by_passage: dict[int, Array]) -> None:
    """Does nothing for a body that was erased while it was being embedded."""
    owner = db.execute(
        "UPDATE records SET embedded = 1 WHERE body = ? AND NOT embedded RETURNING scope", (body,)
    ).fetchall()
    if owner and by_passage:
        vectors = np.stack(list(by_passage.values()))
        rows = np.empty(len(vectors), _row_type(vectors.shape[1]))
        rows["number"] = list(by_passage)
        rows["vector"] = np.rint(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True))
        db.execute("INSERT INTO vectors VALUES (?, ?)", (body, rows.tobytes()))
        db.execute(
            "INSERT INTO sketches (scope, body, bits) VALUES (?, ?, ?)", (owner[0][0], body, _signs(vectors).tobytes())
        )


def adopt(db: Connection, fingerprint: str) -> None:
    """Drops the vectors of any other model, so that everything is embedded again."""
    if db.execute("SELECT value FROM settings WHERE name = 'model'").fetchone() != (fingerprint,):
        db.execute("DELETE FROM vectors")
        db.execute("DELETE FROM sketches")
        db.execute("UPDATE records SET embedded = 0 WHERE embedded")
        db.execute("UPDATE scopes SET generation = generation + 1")
        db.execute("REPLACE INTO settings VALUES ('model', ?)", (fingerprint,))


def similarities(db: Connection, bodies: Array, query: Array) -> tuple[Array, Array, Array]:
    """For each embedded passage: its body's place among these, its number, and its cosine with the query."""
    found = db.execute(
        "SELECT key, data FROM json_each(?) JOIN vectors ON body = value", (json.dumps(bodies.tolist()),)
    ).fetchall()
    row_type = _row_type(len(query))
    rows = np.frombuffer(b"".join(data for _, data in found), row_type)
    owners = np.array([slot for slot, data in found for _ in range(len(data) // row_type.itemsize)], np.int64)
    vectors = rows["vector"].astype(np.float32)
    return owners, rows["number"], vectors @ query / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


class _Sketches:
    """One scope's signs, a row for each 64 dimensions, with room to grow."""

    def __init__(self, generation: int, words: int) -> None:
        self.generation, self.last_id, self.size = generation, 0, 0
        self.columns = np.empty((words + 1, 0), np.uint64)  # The last row holds the body.

    def catch_up(self, db: Connection, scope: int) -> None:
        words = len(self.columns) - 1
        cursor = db.execute(
            "SELECT id, body, bits FROM sketches WHERE scope = ? AND id > ? ORDER BY id", (scope, self.last_id)
        )
        while rows := cursor.fetchmany(4096):
            ids, bodies, bits = zip(*rows, strict=True)
            signs = np.frombuffer(b"".join(bits), np.uint64).reshape(-1, words)
            end = self.size + len(signs)
            if end > self.columns.shape[1]:
                grown = np.empty((words + 1, 2 * end), np.uint64)
                grown[:, : self.size] = self.columns[:, : self.size]
                self.columns = grown
            self.columns[:-1, self.size : end] = signs.T
            self.columns[-1, self.size : end] = np.repeat(bodies, np.fromiter(map(len, bits), int) // (words * _WORD))
            self.last_id, self.size = ids[-1], end

    def distances(self, signs: Array) -> Array:
        total = np.zeros(self.size, np.uint16)
        for row, word in zip(self.columns, signs, strict=False):
            total += np.bitwise_count(row[: self.size] ^ word)
        return total


class VectorIndex:
    def __init__(self) -> None:
        self._loaded: dict[int, _Sketches] = {}

    def nearest(self, db: Connection, scopes: Sequence[int], query: Array, count: int) -> Array:
        """The bodies of the `count` passages whose signs differ least from the query's."""
        signs = _signs(query[None]).view(np.uint64)[0]
        bodies, distances = [], []
        for scope in scopes:
            generation = db.execute("SELECT generation FROM scopes WHERE id = ?", (scope,)).fetchone()[0]
            if scope not in self._loaded or self._loaded[scope].generation != generation:
                self._loaded[scope] = _Sketches(generation, len(signs))
            sketches = self._loaded[scope]
            sketches.catch_up(db, scope)
            distance = sketches.distances(signs)
            near = np.flatnonzero(distance <= np.bincount(distance).cumsum().searchsorted(count))
            bodies.append(sketches.columns[-1, near])
            distances.append(distance[near])
        order = np.argsort(np.concatenate(distances)[::-1], kind="stable")[:count]
        return np.concatenate(bodies)[::-1][order].astype(np.int64)
