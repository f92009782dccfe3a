"""Changing records. A record and its words are written in one transaction; its vectors follow."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection
from typing import cast

from sidecar.engine import records, words
from sidecar.engine.database import Database
from sidecar.engine.errors import RequestError
from sidecar.engine.records import Filter, Row
from sidecar.engine.request import Scope
from sidecar.engine.segment import Segment
from sidecar.model.untyped import Record

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def micros(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def add(database: Database, scope: Scope, new: Sequence[Record]) -> int:
    """Stores the records whose ids were never stored, and returns how many those were."""
    # A huge record that is sent again because its reply came too late must not be indexed again, and late again.
    with database.reading() as db:
        known = set(records.known(db, scope.owner, (record["id"] for record in new)))
    new = [record for record in new if record["id"] not in known]
    times = [micros(datetime.fromisoformat(record["at"])) for record in new]
    # The slow part is done before the lock is taken, so that an import does not hold up live turns.
    segments = [Segment.of_text(r["user"], r["assistant"], time) for r, time in zip(new, times, strict=True)]
    stored = []
    with database.writing() as db:
        number = _scope_id(db, scope)
        for record, time, segment in zip(new, times, segments, strict=True):
            if db.execute("INSERT OR IGNORE INTO ledger VALUES (?, ?)", (scope.owner, record["id"])).rowcount:
                body = _append_body(db, record["user"] + record["assistant"])
                db.execute(
                    "INSERT INTO records (scope, id, kind, at, micros, session, body, reply_start)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        number,
                        record["id"],
                        record["kind"],
                        record["at"],
                        time,
                        record["session"],
                        body,
                        len(record["user"]),
                    ),
                )
                stored.append(segment.for_body(body))
        if indexed := [segment for segment in stored if len(segment.passages)]:
            words.add(db, number, Segment.merged(indexed))
    return len(stored)


def forget(db: Connection, wanted: Filter) -> list[str]:
    rows = records.select(db, wanted)
    _erase_bodies(db, rows)
    db.executemany("DELETE FROM records WHERE seq = ?", [(row.seq,) for row in rows])
    return [row.id for row in rows]


def edit(db: Connection, wanted: Filter, user: str | None, assistant: str | None) -> Record | None:
    """Replaces the sides that are given in the one record that is wanted."""
    row = next(iter(records.select(db, wanted)), None)
    if row is None:
        return None
    record = records.record(db, row)
    user = record["user"] if user is None else user
    assistant = record["assistant"] if assistant is None else assistant
    if not (user + assistant).strip():
        raise RequestError(400, "invalid_request", "An edit must leave some text; forget the memory instead.")
    _erase_bodies(db, [row])
    body = _append_body(db, user + assistant)
    db.execute("UPDATE records SET body = ?, reply_start = ?, embedded = 0 WHERE seq = ?", (body, len(user), row.seq))
    words.add(db, row.scope, Segment.of_text(user, assistant, row.micros).for_body(body))
    record["user"], record["assistant"] = user, assistant
    return record


def move(db: Connection, source: Scope, target: Scope) -> int:
    old, new = _scope_id(db, source), _scope_id(db, target)
    if old == new:
        return 0
    for table in ("segments", "sketches"):
        db.execute(f"UPDATE {table} SET scope = ? WHERE scope = ?", (new, old))
    db.execute("UPDATE scopes SET generation = generation + 1 WHERE id IN (?, ?)", (old, new))
    return db.execute("UPDATE records SET scope = ? WHERE scope = ?", (new, old)).rowcount


def _scope_id(db: Connection, scope: Scope) -> int:
    values = (scope.owner, scope.agent, scope.workspace)
    db.execute("INSERT OR IGNORE INTO scopes (owner, agent, workspace) VALUES (?, ?, ?)", values)
    return records.scope_ids(db, scope)[0]


def _append_body(db: Connection, text: str) -> int:
    return cast(
        int, db.execute("INSERT INTO bodies (text) VALUES (?)", (text.encode("utf-8", "surrogatepass"),)).lastrowid
    )


def _erase_bodies(db: Connection, rows: Sequence[Row]) -> None:
    by_scope = defaultdict(list)
    for row in rows:
        by_scope[row.scope].append(row.body)
        with db.blobopen("bodies", "text", row.body) as blob:
            blob.write(bytes(len(blob)))
        db.execute("DELETE FROM vectors WHERE body = ?", (row.body,))
        db.execute("DELETE FROM sketches WHERE body = ?", (row.body,))
    for scope, bodies in by_scope.items():
        words.remove(db, scope, bodies)
        db.execute("UPDATE scopes SET generation = generation + 1 WHERE id = ?", (scope,))
