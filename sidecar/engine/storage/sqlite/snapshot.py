"""Finding candidates in one read transaction."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np

from sidecar.engine.arrays import Array
from sidecar.engine.storage.corpus import Corpus
from sidecar.engine.storage.sqlite import records, vectors, words
from sidecar.engine.storage.sqlite.cache import ScopeCache
from sidecar.engine.storage.sqlite.segment import Segment
from sidecar.engine.text.embedding import INDEXES
from sidecar.model.record import Record

_IN_LIST = "IN (SELECT value FROM json_each(?))"


@dataclass
class SqliteSnapshot:
    db: Connection
    scopes: list[int]
    segments: ScopeCache[dict[int, Segment]]
    sketches: ScopeCache[vectors.Sketches]

    def corpus(self) -> Corpus | None:
        """An id never names two segments, so a cached one is never stale."""
        for scope in self.scopes:
            known = self.segments.pop(scope, {})
            rows = self.db.execute("SELECT id FROM segments WHERE scope = ? ORDER BY id", (scope,)).fetchall()
            self.segments[scope] = {segment: known.get(segment) or words.load(self.db, segment) for (segment,) in rows}
        self.segments.trim(len(self.scopes), lambda loaded: sum(segment.nbytes for segment in loaded.values()))
        segments = [segment for scope in self.scopes for segment in self.segments[scope].values()]
        return words.Segments(segments) if segments else None

    def has_vectors(self, index: str) -> bool:
        query = f"SELECT 1 FROM sketches WHERE scope {_IN_LIST} AND name = ? LIMIT 1"
        return bool(self.db.execute(query, (json.dumps(self.scopes), index)).fetchone())

    def nearest(self, index: str, vector: Array, count: int) -> Array:
        """The bodies of the `count` passages whose signs differ least from the vector's."""
        signs = vectors.signs(vector[None]).view(np.uint64)[0]
        bodies, distances = [np.empty(0, np.uint64)], [np.empty(0, np.uint16)]
        for scope in self.scopes:
            generation = self.db.execute("SELECT generation FROM scopes WHERE id = ?", (scope,)).fetchone()[0]
            sketches = self.sketches.pop((scope, index), None)
            if not sketches or sketches.generation != generation:
                sketches = vectors.Sketches(generation, len(signs))
            self.sketches[scope, index] = sketches
            sketches.catch_up(self.db, scope, index)
            distance = sketches.distances(signs)
            near = np.flatnonzero(distance <= np.bincount(distance).cumsum().searchsorted(count))
            bodies.append(sketches.columns[-1, near])
            distances.append(distance[near])
        self.sketches.trim(len(self.scopes) * len(INDEXES), lambda sketches: sketches.columns.nbytes)
        order = np.argsort(np.concatenate(distances)[::-1], kind="stable")[:count]
        return np.concatenate(bodies)[::-1][order].astype(np.int64)

    def cosines(self, index: str, bodies: Array, vector: Array) -> tuple[Array, Array, Array]:
        query = "SELECT key, data FROM json_each(?) CROSS JOIN vectors ON body = value AND name = ?"
        found = self.db.execute(query, (json.dumps(bodies.tolist()), index)).fetchall()
        row_type = vectors.row_type(len(vector))
        rows = np.frombuffer(b"".join(data for _, data in found), row_type)
        owners = np.array([slot for slot, data in found for _ in range(len(data) // row_type.itemsize)], np.int64)
        kept = rows["vector"].astype(np.float32)
        return owners, rows["number"], kept @ vector / np.sqrt(np.einsum("ij,ij->i", kept, kept))

    def bodies(self, ids: Sequence[str]) -> list[int]:
        return [row[0] for row in self.db.execute(f"SELECT body FROM records WHERE id {_IN_LIST}", (json.dumps(ids),))]

    def neighbours(self, bodies: Iterable[int], *, later: bool) -> dict[int, int]:
        beyond, order = (">", "ASC") if later else ("<", "DESC")
        session = "SELECT body FROM records WHERE scope = r.scope AND session = r.session"
        query = f"""SELECT body, coalesce(
                        ({session} AND micros = r.micros AND seq {beyond} r.seq ORDER BY seq {order} LIMIT 1),
                        ({session} AND micros {beyond} r.micros ORDER BY micros {order}, seq {order} LIMIT 1))
                    FROM records r WHERE body {_IN_LIST}"""
        return {body: other for body, other in self.db.execute(query, (json.dumps(list(bodies)),)) if other}

    def load(self, body: int) -> tuple[Record, tuple[int, int]]:
        (row,) = records.where(self.db, "body = ?", body)
        return records.record(self.db, row), row[:2]
