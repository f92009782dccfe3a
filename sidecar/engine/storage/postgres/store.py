"""The protocol on PostgreSQL. A scope's user is a member's id. All state is in the database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from sidecar.engine.arrays import Array
from sidecar.engine.storage.editing import checked_edit
from sidecar.engine.storage.index import Index
from sidecar.engine.storage.order import micros, place_of
from sidecar.engine.storage.postgres import graphs, parts, records, schema, shares, vectors, versions, words
from sidecar.engine.storage.postgres.connection import Connection, connect
from sidecar.engine.storage.postgres.index import PostgresIndex
from sidecar.engine.storage.postgres.parts import Parts
from sidecar.engine.storage.postgres.pool import Pool, translated
from sidecar.engine.storage.postgres.records import Row
from sidecar.engine.storage.postgres.versions import ANALYSER, Version
from sidecar.engine.storage.postgres.words import Analysed
from sidecar.engine.storage.protocol import Filter
from sidecar.engine.text.embedding import SPACES
from sidecar.model.record import Page, Record, SessionSummary, Sides, Workspace
from sidecar.model.scope import Scope

CONNECTIONS = 10
_BATCH = 500
_DIFFERENT = "the server's bridges differ in version or embedding models, and so may recall differently"


class PostgresStore:
    # Nothing that is known about the store is kept outside it.
    openings = 0

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._parameters, self._pool = parameters, Pool(parameters, CONNECTIONS)
        self._embedder: Version | None = None
        self.announce()

    def announce(self) -> None:
        """To be repeated every few seconds."""
        with self._pool.writing() as db:
            schema.require_known(db)
            for version in self._versions:
                versions.announce(db, version)

    def tend(self) -> None:
        """Builds the graphs of projects that have grown large, which may take minutes."""
        if self._embedder:
            with translated(), connect(self._parameters) as db:
                with db.transaction():
                    versions.announce(db, self._embedder)
                    versions.drop_abandoned(db)
                graphs.build(db, self._embedder.id, SPACES)

    def notice(self) -> str | None:
        """Raises unless this bridge can serve, so that its health check fails."""
        with self._pool.reading() as db:
            schema.require_known(db)
            return _DIFFERENT if versions.others_run(db, *self._versions) else None

    def local_user(self, user: str) -> str:
        return user

    def add(self, scope: Scope, new: Sequence[Record]) -> int:
        # The slow part is done before the lock is taken, and not again for a record that is sent again.
        known = set(self.known(scope, [record.id for record in new]))
        analysed = []
        for record in new:
            if record.id not in known:
                known.add(record.id)
                analysed.append(Analysed.of(record.model_copy(update={"member": None})))
        if not analysed:
            return 0
        with self._pool.writing() as db:
            parts.lock(db, scope.user)
            claim = "INSERT INTO ledger SELECT %s, unnest(%s::text[]) ON CONFLICT DO NOTHING RETURNING id"
            claimed = {name for (name,) in db.execute(claim, (scope.user, [each.record.id for each in analysed]))}
            analysed = [each for each in analysed if each.record.id in claimed]
            times, since = (
                [micros(datetime.fromisoformat(each.record.at)) for each in analysed],
                shares.since(db, scope),
            )
            part = {shared: parts.for_writing(db, scope, shared=shared) for shared in {at >= since for at in times}}
            rows = [
                Row(
                    at, body, body, part[at >= since], each.record.dropped, each.record.id, *records.encode(each.record)
                )
                for each, at, body in zip(analysed, times, _new_bodies(db, len(times)), strict=True)
            ]
            _insert(db, list(zip(rows, analysed, strict=True)))
        return len(rows)

    def known(self, scope: Scope, ids: Sequence[str]) -> list[str]:
        with self._pool.reading() as db:
            query = "SELECT id FROM ledger WHERE member = %s AND id = ANY(%s::text[])"
            found = {name for (name,) in db.execute(query, (scope.user, list(ids)))}
        return [name for name in dict.fromkeys(ids) if name in found]

    def page(self, wanted: Filter, limit: int | None, cursor: str | None, *, oldest_first: bool) -> Page:
        after = place_of(cursor)
        with self._reading(wanted) as (db, own):
            rows = records.select(db, own, wanted, oldest_first=oldest_first, after=after, limit=limit and limit + 1)
        following = f"{rows[-2].micros}:{rows[-2].seq}" if limit and len(rows) > limit else None
        return Page(records=[records.decode(row, own) for row in rows[:limit]], next=following)

    def workspaces(self, scope: Scope) -> list[Workspace]:
        with self._reading(wanted := Filter(scope, all_workspaces=True)) as (db, own):
            return records.workspaces(db, own, wanted)

    def sessions(self, wanted: Filter, names: Sequence[str] | None, limit: int) -> list[SessionSummary]:
        with self._reading(wanted) as (db, own):
            return records.sessions(db, own, wanted, names, limit)

    def completions(self, wanted: Filter, of: Literal["id", "session"], start: str, limit: int) -> list[str]:
        with self._reading(wanted) as (db, own):
            return records.completions(db, own, of, start, limit)

    def forget(self, wanted: Filter) -> list[str]:
        with self._changing(wanted) as (db, own):
            rows = records.select(db, own, wanted, with_text=False)
            for batch in _batches([row.body for row in rows]):
                _erase(db, batch)
        return [row.id for row in rows]

    def edit(
        self, wanted: Filter, user: str | None, assistant: str | None, seen: Sides | None = None, at: str | None = None
    ) -> Record | None:
        with self._changing(wanted) as (db, own):
            for row in records.select(db, own, wanted, limit=1):
                old = records.decode(row, own)
                record = checked_edit(old, user, assistant, seen, at)
                _erase(db, [row.body])
                new = Row(
                    row.micros, row.seq, _new_bodies(db, 1)[0], row.part, row.dropped, row.id, *records.encode(record)
                )
                _insert(db, [(new, Analysed.of(record))])
                return record
        return None

    def move(
        self, scope: Scope, workspace: str, folders: Sequence[str] | None = None, relabel: str | None = None
    ) -> int:
        """What was shared with one project's team is private in another."""
        moved = 0
        with self._changing(Filter(scope)) as (db, own):
            for part in own.values() if workspace != scope.workspace else ():
                bodies = records.made_in(db, part.id, folders)
                if relabel is not None:
                    query = "UPDATE records SET folder = %s WHERE body = ANY(%s::bigint[])"
                    db.execute(query, (records.as_bytes(relabel), bodies))
                if len(bodies) == part.records:
                    parts.relabel(db, part.id, workspace)
                elif bodies:
                    target = parts.for_writing(db, replace(scope, workspace=workspace), shared=False)
                    for batch in _batches(bodies):
                        words.transfer(db, batch, target)
                        vectors.transfer(db, batch, target)
                moved += len(bodies)
        return moved

    def set_dropped(self, wanted: Filter, *, dropped: bool) -> list[str]:
        with self._changing(wanted) as (db, own):
            rows = records.select(db, own, wanted, with_text=False)
            query = "UPDATE records SET dropped = %s WHERE body = ANY(%s::bigint[])"
            db.execute(query, (dropped, [row.body for row in rows]))
        return [row.id for row in rows]

    @contextmanager
    def snapshot(self, wanted: Filter) -> Iterator[Index]:
        with self._pool.reading() as db:
            yield PostgresIndex(db, parts.readable(db, wanted), self._embedder.id if self._embedder else None)

    def reindex(self, limit: int) -> int:
        with self._pool.reading() as db:
            rows = records.by_body(db, versions.stale(db, limit))
        if analysed := {row.body: Analysed.of(records.decode(row)) for row in rows}:
            with self._pool.writing() as db:
                owners = "SELECT DISTINCT member FROM parts WHERE id = ANY(%s::integer[]) ORDER BY member"
                for (member,) in db.execute(owners, ([row.part for row in rows],)).fetchall():
                    parts.lock(db, member)
                # Read again, as a record may have been changed or forgotten meanwhile.
                rows = records.by_body(db, list(analysed))
                words.remove(db, list(analysed))
                words.add(db, [(row, analysed[row.body]) for row in rows])
        return len(analysed)

    def adopt(self, fingerprints: Mapping[str, str]) -> None:
        with self._pool.writing() as db:
            versions.announce(db, embedder := versions.embedder(fingerprints))
        self._embedder = embedder

    def unembedded(self, limit: int) -> dict[int, Record]:
        assert self._embedder
        with self._pool.writing() as db:
            rows = records.by_body(db, vectors.lease(db, self._embedder.id, limit))
        return {row.body: records.decode(row) for row in sorted(rows, key=lambda row: -row.body)}

    def embedded(self, by_body: Mapping[int, Mapping[str, Mapping[int, Array]]]) -> None:
        assert self._embedder
        with self._pool.writing() as db:
            vectors.save(db, self._embedder.id, by_body)

    def backlog(self, *, embedding: bool) -> int:
        query = """SELECT count(*) FROM (SELECT body FROM unembedded WHERE embedder = %s UNION
                       SELECT body FROM records WHERE analyser < %s UNION
                       SELECT body FROM records WHERE analyser > %s) waiting"""
        embedder = self._embedder.id if embedding and self._embedder else None
        with self._pool.reading() as db:
            return int(db.execute(query, (embedder, ANALYSER.id, ANALYSER.id)).fetchall()[0][0])

    def close(self) -> None:
        self._pool.close()

    @property
    def _versions(self) -> list[Version]:
        return [ANALYSER, self._embedder] if self._embedder else [ANALYSER]

    @contextmanager
    def _reading(self, wanted: Filter) -> Iterator[tuple[Connection, Parts]]:
        with self._pool.reading() as db:
            yield db, parts.own(db, wanted)

    @contextmanager
    def _changing(self, wanted: Filter) -> Iterator[tuple[Connection, Parts]]:
        with self._pool.writing() as db:
            parts.lock(db, wanted.scope.user)
            yield db, parts.own(db, wanted)


def _batches(bodies: Sequence[int]) -> Iterator[Sequence[int]]:
    return (bodies[first : first + _BATCH] for first in range(0, len(bodies), _BATCH))


def _new_bodies(db: Connection, count: int) -> list[int]:
    return [body for (body,) in db.execute("SELECT nextval('bodies') FROM generate_series(1, %s::integer)", (count,))]


def _insert(db: Connection, new: Sequence[tuple[Row, Analysed]]) -> None:
    words.add(db, new)
    vectors.enqueue(db, [row.body for row, _ in new])


def _erase(db: Connection, bodies: Sequence[int]) -> None:
    words.remove(db, bodies)
    vectors.remove(db, bodies)
