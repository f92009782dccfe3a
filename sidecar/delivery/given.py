"""What sessions were given. On disk as ids only."""

import contextlib
import json
from collections.abc import Mapping, Sequence

from sidecar.delivery.outbox_file import OutboxFile
from sidecar.model.errors import StorageError
from sidecar.model.turn import RecallReport

RECENT = 200
# A session that is older than this many notes may be given something again.
MOST_CARRIED = 100_000


class Given:
    def __init__(self, file: OutboxFile) -> None:
        self._db = file
        self._texts: dict[int, str] = {}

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
            self._db.rows(query, backend, report.session, json.dumps(report.wire() | {"text": None}))
            [(seq,)] = self._db.rows("SELECT last_insert_rowid()")
            self._db.rows("DELETE FROM recalls WHERE seq <= ?", seq - RECENT)
            self._texts.pop(seq - RECENT, None)
            if report.text:
                self._texts[seq] = report.text

    def recent(self, backend: str, session: str | None = None) -> list[RecallReport]:
        query = "SELECT * FROM recalls WHERE backend = ? AND session = coalesce(?, session) ORDER BY seq DESC"
        rows = self._db.rows(query, backend, session)
        return [RecallReport.parse(json.loads(row["report"]) | {"text": self._texts.get(row["seq"])}) for row in rows]

    def drop_texts(self) -> None:
        self._texts.clear()

    def _carry(self, message: str, ids: Sequence[str]) -> None:
        query = "INSERT OR IGNORE INTO carried (message, id) SELECT ?, value FROM json_each(?)"
        self._db.rows(query, message, json.dumps(ids))
        self._db.rows("DELETE FROM carried WHERE seq <= (SELECT max(seq) FROM carried) - ?", MOST_CARRIED)
