"""What sessions were given. On disk as ids only."""

import contextlib
import json
from collections.abc import Mapping, Sequence

from sidecar.delivery.outbox_file import OutboxFile
from sidecar.model.errors import StorageError
from sidecar.model.record import instant
from sidecar.model.turn import RecallReport, ToolCall, Turn, Usage

RECENT = 200
# Older reports are kept only to be counted.
MOST_REPORTS = 10_000
# A session that is older than this many notes may be given something again.
MOST_CARRIED = 100_000

_TEXTS = {"prompt", "text"}


class Given:
    def __init__(self, file: OutboxFile) -> None:
        self._db = file
        self._texts: dict[int, dict[str, str | None]] = {}
        self.changes = 0

    def carry(self, ids_by_message: Mapping[str, Sequence[str]]) -> None:
        """Note that a session has these memories before it for as long as it has their message.

        Keyed by message, this holds through resumes and forks, and a recall that never reached its turn does not count.
        """
        if any(ids_by_message.values()):
            with contextlib.suppress(StorageError), self._db.transaction(synced=False):
                for message, ids in ids_by_message.items():
                    self._carry(message, ids)

    def carried(self, messages: Sequence[str]) -> set[str]:
        query = "SELECT id FROM carried WHERE message IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._db.rows(query, json.dumps(messages))}

    def record(self, backend: str, report: RecallReport, message: str, ids: Sequence[str]) -> None:
        with contextlib.suppress(StorageError), self._db.transaction(synced=False):
            self._carry(message, ids)
            query = "INSERT INTO recalls (backend, session, report) VALUES (?, ?, ?)"
            self._db.rows(query, backend, report.session, json.dumps(report.model_dump(exclude=_TEXTS)))
            [(seq,)] = self._db.rows("SELECT last_insert_rowid()")
            self._db.rows("DELETE FROM recalls WHERE seq <= ?", seq - MOST_REPORTS)
            self._texts.pop(seq - RECENT, None)
            self._texts[seq] = report.model_dump(include=_TEXTS)
            self.changes += 1

    def stored(self, turn: Turn) -> None:
        """The turn's report can now find its prompt in the backend."""
        with contextlib.suppress(StorageError), self._db.transaction(synced=False):
            self._db.rows(
                """UPDATE recalls SET report = json_set(report, '$.record', ?)
                   WHERE seq > (SELECT max(seq) FROM recalls) - ? AND session = ? AND json_extract(report, '$.turn') = ?
                   AND json_extract(report, '$.record') IS NULL""",
                *(turn.record.id, RECENT, turn.record.session, turn.number),
            )

    def add_call(self, backend: str, session: str | None, call: ToolCall) -> None:
        """To the report of the session's latest turn."""
        with contextlib.suppress(StorageError), self._db.transaction(synced=False):
            self._db.rows(
                """UPDATE recalls SET report = json_insert(report, '$.calls[#]', json(?))
                   WHERE seq = (SELECT max(seq) FROM recalls WHERE backend = ? AND session = ?)""",
                *(json.dumps(call.wire()), backend, session),
            )
            self.changes += 1

    def recent(self, backend: str, session: str | None = None) -> list[RecallReport]:
        query = "SELECT * FROM recalls WHERE backend = ? AND session = coalesce(?, session) ORDER BY seq DESC LIMIT ?"
        rows = self._db.rows(query, backend, session, RECENT)
        return [RecallReport.parse(json.loads(row["report"]) | self._texts.get(row["seq"], {})) for row in rows]

    def usage(self, backend: str, since: float) -> list[Usage]:
        """A turn whose recall failed was not silent by choice."""
        rows = self._db.rows(
            """SELECT strftime('%s', json_extract(report, '$.at')) / 900 * 900 AS quarter, count(*) AS turns,
                      sum(NOT json_extract(report, '$.chars') AND json_extract(report, '$.error') IS NULL) AS silent,
                      sum(coalesce(json_extract(report, '$.tokens'), json_extract(report, '$.chars') / 4)) AS tokens
               FROM recalls WHERE backend = ? GROUP BY quarter HAVING quarter >= ?""",
            *(backend, since),
        )
        return [Usage(at=instant(row["quarter"]), **dict(row)) for row in rows]

    def drop_texts(self) -> None:
        self._texts.clear()

    def _carry(self, message: str, ids: Sequence[str]) -> None:
        query = "INSERT OR IGNORE INTO carried (message, id) SELECT ?, value FROM json_each(?)"
        self._db.rows(query, message, json.dumps(ids))
        self._db.rows("DELETE FROM carried WHERE seq <= (SELECT max(seq) FROM carried) - ?", MOST_CARRIED)
