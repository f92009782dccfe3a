"""The protocol on one file. A record and its words are written in one transaction; its vectors follow."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Literal, cast

from sidecar.engine.arrays import Array
from sidecar.engine.errors import DamageError
from sidecar.engine.storage import order
from sidecar.engine.storage.editing import checked_edit
from sidecar.engine.storage.index import Index
from sidecar.engine.storage.protocol import Filter
from sidecar.engine.storage.sqlite import owner, records, salvage, vectors, words
from sidecar.engine.storage.sqlite.cache import ScopeCache
from sidecar.engine.storage.sqlite.database import Database
from sidecar.engine.storage.sqlite.index import SqliteIndex
from sidecar.engine.storage.sqlite.records import Row
from sidecar.engine.storage.sqlite.segment import Segment
from sidecar.engine.text.analysis import EVERYWHERE, Analysis, analyse
from sidecar.engine.text.version import ANALYSIS
from sidecar.model.errors import StorageError
from sidecar.model.record import Page, Record, SessionSummary, Sides, Workspace
from sidecar.model.scope import Scope

_INSERT = """INSERT INTO records (scope, id, kind, at, micros, session, body, reply_start, quote_start, extras)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_REPLACE = "UPDATE records SET body = ?, reply_start = ?, quote_start = ?, extras = ?, embedded = 0 WHERE seq = ?"
_MOVING = """scope = :old AND (:folders IS NULL
             OR coalesce(json_extract(extras, '$.folder'), '') IN (SELECT value FROM json_each(:folders)))"""
_RELABELLED = "iif(:relabel IS NULL, extras, json_set(coalesce(extras, '{}'), '$.folder', :relabel))"


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._segments, self._sketches = ScopeCache[dict[int, Segment]](), ScopeCache[vectors.Sketches]()
        self._database = Database(path, self._prepare)
        # The opening whose bodies are being embedded. The same numbers mean other texts in another file.
        self._embedding_from = 0

    def _prepare(self, db: Connection) -> None:
        self._segments.clear()
        self._sketches.clear()
        if db.execute("SELECT value FROM settings WHERE name = 'analysis'").fetchone() != (ANALYSIS,):
            db.execute("INSERT OR IGNORE INTO stale SELECT body FROM records")
            db.execute("REPLACE INTO settings VALUES ('analysis', ?)", (ANALYSIS,))

    @property
    def openings(self) -> int:
        return self._database.openings

    def notice(self) -> str | None:
        return self._database.notice()

    def local_user(self, user: str) -> str:
        return owner.resolve(self._database, user)

    def add(self, scope: Scope, new: Sequence[Record]) -> int:
        # A huge record that is sent again because its reply came too late must not be indexed again, and late again.
        known = set(self.known(scope, [record.id for record in new]))
        # The slow part is done before the lock is taken, so that an import does not hold up live turns.
        analysed = [(record, analyse(record)) for record in new if record.id not in known]
        stored = []
        with self._database.writing() as db:
            number = _scope_id(db, scope)
            for record, analysis in analysed:
                if db.execute("INSERT OR IGNORE INTO ledger VALUES (?, ?)", (scope.user, record.id)).rowcount:
                    body, when = _append_body(db, record), (record.at, _micros(record))
                    db.execute(
                        _INSERT, (number, record.id, record.kind, *when, record.session, body, *records.layout(record))
                    )
                    stored.append(_index(db, body, when[1], *analysis))
            words.add(db, number, stored)
        return len(stored)

    def known(self, scope: Scope, ids: Sequence[str]) -> list[str]:
        with self._database.reading() as db:
            query = "SELECT 1 FROM ledger WHERE owner = ? AND id = ?"
            return [name for name in dict.fromkeys(ids) if db.execute(query, (scope.user, name)).fetchone()]

    def page(self, wanted: Filter, limit: int | None, cursor: str | None, *, oldest_first: bool) -> Page:
        after = order.place_of(cursor)
        with suppress(DamageError, ValueError, TypeError), self._database.reading() as db:
            rows = records.select(db, wanted, oldest_first=oldest_first, after=after, limit=limit and limit + 1)
            following = f"{rows[-2].micros}:{rows[-2].seq}" if limit and len(rows) > limit else None
            return Page(records=[records.record(db, row) for row in rows[:limit]], next=following)
        with self._database.reading() as db:
            self._database.damaged = True
            return salvage.page(db, wanted, limit, after, oldest_first=oldest_first)

    def workspaces(self, scope: Scope) -> list[Workspace]:
        with self._database.reading() as db:
            return records.workspaces(db, scope)

    def sessions(self, wanted: Filter, names: Sequence[str] | None, limit: int) -> list[SessionSummary]:
        with self._database.reading() as db:
            return records.sessions(db, wanted, names, limit)

    def completions(self, wanted: Filter, of: Literal["id", "session"], start: str, limit: int) -> list[str]:
        with self._database.reading() as db:
            return records.completions(db, wanted, of, start, limit)

    def forget(self, wanted: Filter) -> list[str]:
        with self._database.erasing() as db:
            rows = records.select(db, wanted)
            _erase_bodies(db, rows)
            db.executemany("DELETE FROM records WHERE seq = ?", [(row.seq,) for row in rows])
        return [row.id for row in rows]

    def edit(
        self, wanted: Filter, user: str | None, assistant: str | None, seen: Sides | None = None, at: str | None = None
    ) -> Record | None:
        with self._database.erasing() as db:
            for row in records.select(db, wanted, limit=1):
                old = records.record(db, row)
                record = checked_edit(old, user, assistant, seen, at)
                _erase_bodies(db, [row])
                body = _append_body(db, record)
                db.execute(_REPLACE, (body, *records.layout(record), row.seq))
                words.add(db, row.scope, [_index(db, body, row.micros, *analyse(record))])
                return record
        return None

    def move(
        self, scope: Scope, workspace: str, folders: Sequence[str] | None = None, relabel: str | None = None
    ) -> int:
        with self._database.reading() as db:
            if workspace == scope.workspace or not records.scope_ids(db, Filter(scope)):
                return 0
        with self._database.writing() as db:
            old = _scope_id(db, scope)
            chosen = {"old": old, "folders": None if folders is None else json.dumps(folders), "relabel": relabel}
            if not (bodies := [row[0] for row in db.execute(f"SELECT body FROM records WHERE {_MOVING}", chosen)]):
                return 0
            new = _scope_id(db, replace(scope, workspace=workspace))
            words.move(db, old, new, bodies)
            query = "UPDATE sketches SET scope = ? WHERE body IN (SELECT value FROM json_each(?))"
            db.execute(query, (new, json.dumps(bodies)))
            db.execute(
                f"UPDATE records SET scope = :new, extras = {_RELABELLED} WHERE {_MOVING}", chosen | {"new": new}
            )
            db.execute("UPDATE scopes SET generation = generation + 1 WHERE id IN (?, ?)", (old, new))
            return len(bodies)

    def set_dropped(self, wanted: Filter, *, dropped: bool) -> list[str]:
        with self._database.writing() as db:
            rows = records.select(db, wanted)
            query = "UPDATE records SET extras = json_set(coalesce(extras, '{}'), '$.dropped', json(?)) WHERE seq = ?"
            db.executemany(query, [("true" if dropped else "false", row.seq) for row in rows])
        return [row.id for row in rows]

    @contextmanager
    def snapshot(self, wanted: Filter) -> Iterator[Index]:
        with self._database.reading() as db:
            yield SqliteIndex(db, records.scope_ids(db, wanted), self._segments, self._sketches)

    def reindex(self, limit: int) -> int:
        with self._database.reading() as db:
            rows = records.where(db, "body IN (SELECT body FROM stale ORDER BY body DESC LIMIT ?)", limit)
            texts, opening = {row.body: records.to_index(db, row) for row in rows}, self.openings
        if analysed := {body: (_micros(record), *analyse(record)) for body, record in texts.items()}:
            with self._database.writing() as db:
                # Read again, as a record may have been moved, edited or forgotten meanwhile.
                rows = [row for body in analysed for row in records.where(db, "body = ?", body)]
                for scope, bodies in _unindex(db, rows if opening == self.openings else []).items():
                    words.add(db, scope, [_index(db, body, *analysed[body]) for body in bodies])
        return len(analysed)

    def adopt(self, fingerprints: Mapping[str, str]) -> None:
        with self._database.writing() as db:
            vectors.adopt(db, fingerprints)

    def unembedded(self, limit: int) -> dict[int, Record]:
        with self._database.reading() as db:
            rows = records.where(db, "NOT embedded ORDER BY body DESC LIMIT ?", limit)
            self._embedding_from = self.openings
            return {row.body: records.to_index(db, row) for row in rows}

    def embedded(self, by_body: Mapping[int, Mapping[str, Mapping[int, Array]]]) -> None:
        with self._database.writing() as db:
            for body, by_space in by_body.items():
                if self._embedding_from == self.openings:
                    vectors.save(db, body, by_space)

    def backlog(self, *, embedding: bool) -> int:
        query = "SELECT count(*) FROM (SELECT body FROM stale UNION SELECT body FROM records WHERE NOT embedded AND ?)"
        with suppress(StorageError), self._database.reading() as db:
            return int(db.execute(query, (embedding,)).fetchone()[0])
        return 0

    def close(self) -> None:
        self._database.close()


def _micros(record: Record) -> int:
    return order.micros(datetime.fromisoformat(record.at))


def _index(db: Connection, body: int, micros: int, analysis: Analysis, counts: Mapping[int, int]) -> Segment:
    """Keeps the analysis, and returns what the word index needs."""
    db.execute("INSERT INTO analyses VALUES (?, ?, ?)", (body, bool(analysis.flags & EVERYWHERE), analysis.to_bytes()))
    return Segment.of_body(body, micros, analysis, counts)


def _scope_id(db: Connection, scope: Scope) -> int:
    values = (scope.user, scope.agent or "", scope.workspace or "")
    db.execute("INSERT OR IGNORE INTO scopes (owner, agent, workspace) VALUES (?, ?, ?)", values)
    return records.scope_ids(db, Filter(scope))[0]


def _append_body(db: Connection, record: Record) -> int:
    return cast(int, db.execute("INSERT INTO bodies (text) VALUES (?)", (records.encode(record),)).lastrowid)


def _unindex(db: Connection, rows: Sequence[Row]) -> dict[int, list[int]]:
    """Takes them out of the word index, and returns their bodies by scope."""
    by_scope = defaultdict(list)
    for row in rows:
        by_scope[row.scope].append(row.body)
        db.execute("DELETE FROM stale WHERE body = ?", (row.body,))
        db.execute("DELETE FROM analyses WHERE body = ?", (row.body,))
    for scope, bodies in by_scope.items():
        words.remove(db, scope, bodies)
    return by_scope


def _erase_bodies(db: Connection, rows: Sequence[Row]) -> None:
    for row in rows:
        with db.blobopen("bodies", "text", row.body) as blob:
            blob.write(bytes(len(blob)))
        db.execute("DELETE FROM vectors WHERE body = ?", (row.body,))
        db.execute("DELETE FROM sketches WHERE body = ?", (row.body,))
    for scope in _unindex(db, rows):
        db.execute("UPDATE scopes SET generation = generation + 1 WHERE id = ?", (scope,))
