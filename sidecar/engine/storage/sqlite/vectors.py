"""Passage vectors: bytes in the database, and only their signs in memory, where a scan finds the likely ones."""

from collections.abc import Mapping
from sqlite3 import Connection

import numpy as np

from sidecar.engine.arrays import Array

_WORD = 8


def row_type(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("number", "<u4"), ("vector", "i1", dimensions)])


def signs(vectors: Array) -> Array:
    bits = np.packbits(vectors > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % _WORD)))


def save(db: Connection, body: int, by_passage: Mapping[int, Array]) -> None:
    owner = db.execute(
        "UPDATE records SET embedded = 1 WHERE body = ? AND NOT embedded RETURNING scope", (body,)
    ).fetchall()
    if owner and by_passage:
        vectors = np.stack(list(by_passage.values()))
        rows = np.empty(len(vectors), row_type(vectors.shape[1]))
        rows["number"] = list(by_passage)
        rows["vector"] = np.rint(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True))
        db.execute("INSERT INTO vectors VALUES (?, ?)", (body, rows.tobytes()))
        db.execute(
            "INSERT INTO sketches (scope, body, bits) VALUES (?, ?, ?)", (owner[0][0], body, signs(vectors).tobytes())
        )


def adopt(db: Connection, fingerprint: str) -> None:
    if db.execute("SELECT value FROM settings WHERE name = 'model'").fetchone() != (fingerprint,):
        db.execute("DELETE FROM vectors")
        db.execute("DELETE FROM sketches")
        db.execute("UPDATE records SET embedded = 0 WHERE embedded")
        db.execute("UPDATE scopes SET generation = generation + 1")
        db.execute("REPLACE INTO settings VALUES ('model', ?)", (fingerprint,))


class Sketches:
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
            new = np.frombuffer(b"".join(bits), np.uint64).reshape(-1, words)
            end = self.size + len(new)
            if end > self.columns.shape[1]:
                grown = np.empty((words + 1, 2 * end), np.uint64)
                grown[:, : self.size] = self.columns[:, : self.size]
                self.columns = grown
            self.columns[:-1, self.size : end] = new.T
            self.columns[-1, self.size : end] = np.repeat(bodies, np.fromiter(map(len, bits), int) // (words * _WORD))
            self.last_id, self.size = ids[-1], end

    def distances(self, query: Array) -> Array:
        total = np.zeros(self.size, np.uint16)
        for row, word in zip(self.columns, query, strict=False):
            total += np.bitwise_count(row[: self.size] ^ word)
        return total
