"""Reading records."""

import heapq
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

from sidecar.engine.request import Scope
from sidecar.model.untyped import Kind, Record, Workspace

_ROWS = """SELECT micros, seq, records.id, kind, at, workspace, session, scope, body, reply_start
           FROM records JOIN scopes ON scopes.id = scope"""
_IN_LIST = "IN (SELECT value FROM json_each(?))"


class Row(NamedTuple):
    """A record without its text. Rows sort by time, then by the order in which they were stored."""

    micros: int
    seq: int
    id: str
    kind: Kind
    at: str
    workspace: str
    session: str | None
    scope: int
    body: int
    reply_start: int


@dataclass(frozen=True)
class Filter:
    scopes: Sequence[int]
    ids: Sequence[str] | None = None
    session: str | None = None


def scope_ids(db: Connection, scope: Scope, *, any_workspace: bool = False, any_agent: bool = False) -> list[int]:
    query = "SELECT id FROM scopes WHERE owner = ? AND (? OR agent = ?) AND (? OR workspace = ?)"
    return [row[0] for row in db.execute(query, (scope.owner, any_agent, scope.agent, any_workspace, scope.workspace))]


def select(
    db: Connection,
    wanted: Filter,
    *,
    oldest_first: bool = True,
    after: tuple[int, int] | None = None,
    limit: int | None = None,
) -> list[Row]:
    """Rows in order of time. Each scope is read along its index, so a page costs the same however many follow."""
    if wanted.ids is not None:
        scopes = set(wanted.scopes)
        named = (Row(*row) for name in set(wanted.ids) for row in db.execute(f"{_ROWS} WHERE records.id = ?", (name,)))
        rows = (row for row in named if row.scope in scopes and wanted.session in (None, row.session))
        later = (row for row in rows if after is None or (row[:2] > after if oldest_first else row[:2] < after))
        return sorted(later, reverse=not oldest_first)[:limit]
    query, values = f"{_ROWS} WHERE scope = ?", list[object]()
    if wanted.session is not None:
        query += " AND session = ?"
        values.append(wanted.session)
    if after:
        query += f" AND (micros, seq) {'>' if oldest_first else '<'} (?, ?)"
        values.extend(after)
    query += " ORDER BY micros, seq LIMIT ?" if oldest_first else " ORDER BY micros DESC, seq DESC LIMIT ?"
    pages = [db.execute(query, (scope, *values, limit or -1)).fetchall() for scope in wanted.scopes]
    return [Row(*row) for row in islice(heapq.merge(*pages, reverse=not oldest_first), limit)]


def by_body(db: Connection, body: int) -> Row:
    return Row(*db.execute(f"{_ROWS} WHERE body = ?", (body,)).fetchone())


def bodies(db: Connection, ids: Sequence[str]) -> list[int]:
    """The bodies of the records with these ids, in any scope."""
    return [row[0] for row in db.execute(f"SELECT body FROM records WHERE id {_IN_LIST}", (json.dumps(ids),))]


def neighbours(db: Connection, bodies: Iterable[int], *, later: bool) -> dict[int, int]:
    """For each body that has one, the next or the previous body of its session."""
    beyond, order = (">", "ASC") if later else ("<", "DESC")
    session = "SELECT body FROM records WHERE scope = r.scope AND session = r.session"
    query = f"""SELECT body, coalesce(
                    ({session} AND micros = r.micros AND seq {beyond} r.seq ORDER BY seq {order} LIMIT 1),
                    ({session} AND micros {beyond} r.micros ORDER BY micros {order}, seq {order} LIMIT 1))
                FROM records r WHERE body {_IN_LIST}"""
    return {body: other for body, other in db.execute(query, (json.dumps(list(bodies)),)) if other}


def text(db: Connection, body: int) -> str:
    data: bytes = db.execute("SELECT text FROM bodies WHERE id = ?", (body,)).fetchone()[0]
    return data.decode("utf-8", "surrogatepass")


def record(db: Connection, row: Row) -> Record:
    both = text(db, row.body)
    return Record(
        id=row.id,
        kind=row.kind,
        at=row.at,
        workspace=row.workspace or None,
        session=row.session,
        user=both[: row.reply_start],
        assistant=both[row.reply_start :],
    )


def known(db: Connection, owner: str, ids: Iterable[str]) -> list[str]:
    query = "SELECT 1 FROM ledger WHERE owner = ? AND id = ?"
    return [name for name in dict.fromkeys(ids) if db.execute(query, (owner, name)).fetchone()]


def workspaces(db: Connection, scope: Scope) -> list[Workspace]:
    """The most recently used first."""
    found = []
    for number in scope_ids(db, scope, any_workspace=True):
        for last in select(db, Filter([number]), oldest_first=False, limit=1):
            count = db.execute("SELECT count(*) FROM records WHERE scope = ?", (number,)).fetchone()[0]
            found.append((last, count))
    return [
        Workspace(workspace=row.workspace or None, count=n, lastAt=row.at) for row, n in sorted(found, reverse=True)
    ]
