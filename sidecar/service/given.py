"""What sessions were given. On disk as ids only."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from sidecar.delivery.database import Database
from sidecar.model.errors import StorageError

RECENT = 200


class Sessions:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._texts: dict[int, str] = {}

    def carry(self, message: str, ids: Sequence[str]) -> None:
        """Note that a session has these memories before it for as long as it has that message.

        Keyed by message, this holds through resumes and forks, and a recall that never reached its turn does not count.
        """
        if ids:
            with contextlib.suppress(StorageError), self._db.transaction(synced=False):
                self._carry(message, ids)

    def carry_each(self, memory_by_message: Mapping[str, str]) -> None:
        with self._db.transaction(synced=False):
            for message, memory in memory_by_message.items():
                self._carry(message, [memory])

    def carried(self, messages: Sequence[str]) -> set[str]:
        query = "SELECT id FROM carried WHERE message IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._db.rows(query, json.dumps(messages))}

    def record(self, backend: str, report: dict[str, Any], text: str | None, message: str, ids: Sequence[str]) -> None:
        with contextlib.suppress(StorageError), self._db.transaction(synced=False):
            self._carry(message, ids)
            query = "INSERT INTO recalls (backend, session, report) VALUES (?, ?, ?)"
            self._db.rows(query, backend, report["session"], json.dumps(report))
            [(seq,)] = self._db.rows("SELECT last_insert_rowid()")
            self._db.rows("DELETE FROM recalls WHERE seq <= ?", seq - RECENT)
            self._texts.pop(seq - RECENT, None)
            if text:
                self._texts[seq] = text

    def recent(self, backend: str, session: str | None = None, limit: int = RECENT) -> list[dict[str, Any]]:
        """Newest first. `text` is known only to the daemon that gave it, and only until something is forgotten."""
        query = "SELECT * FROM recalls WHERE backend = ? AND session = coalesce(?, session) ORDER BY seq DESC LIMIT ?"
        rows = self._db.rows(query, backend, session, limit)
        return [json.loads(row["report"]) | {"text": self._texts.get(row["seq"])} for row in rows]

    def drop_texts(self) -> None:
        self._texts.clear()

    def _carry(self, message: str, ids: Sequence[str]) -> None:
        self._db.rows("INSERT OR IGNORE INTO carried SELECT ?, value FROM json_each(?)", message, json.dumps(ids))
