"""The daemon's database, and its three views."""

import asyncio
import contextlib
from pathlib import Path

from sidecar.delivery.database import Database
from sidecar.delivery.outbox import Outbox
from sidecar.delivery.registry import Registry
from sidecar.model.errors import StorageError
from sidecar.service.given import Sessions


class Store:
    def __init__(self, path: Path) -> None:
        self._database = Database(path)
        self.outbox = Outbox(self._database)
        self.registry = Registry(self._database)
        self.sessions = Sessions(self._database)
        self._scrub: asyncio.TimerHandle | None = None

    def scrub_soon(self) -> None:
        """Not at once: it waits for the disk, and a recall often follows a delivery."""
        self._scrub = self._scrub or asyncio.get_running_loop().call_later(1, self._scrub_now)

    def close(self) -> None:
        if self._scrub:
            self._scrub.cancel()
        self._database.close()

    def _scrub_now(self) -> None:
        self._scrub = None
        with contextlib.suppress(StorageError):
            self._database.scrub()
