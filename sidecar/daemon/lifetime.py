"""The daemon's parts, its clients, and when it is no longer needed."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from sidecar import __version__
from sidecar.daemon.admission import Admission
from sidecar.daemon.attachment import Attachment
from sidecar.daemon.recovery import Recovery
from sidecar.daemon.store import Store
from sidecar.delivery.pool import Channels
from sidecar.model.settings import Settings
from sidecar.service.capture import Intake
from sidecar.system.home import Home
from sidecar.system.log import log, set_debug

# Until a client brings its own `idleExitMs`.
FIRST_CLIENT_SECONDS = 30


class Core:
    def __init__(self, home: Home, store: Store) -> None:
        self.home, self.store = home, store
        self.clients: dict[str, Attachment] = {}
        self.admission = Admission(home, self.clients)
        self.intake = Intake(home, store)
        self.channels = Channels(home, store)
        self.recovery = Recovery(home, store, self.admission, self.intake, self.channels)
        self.stopping = asyncio.Event()
        self._holds: list[Settings] = []
        self._idle = self._stop_after(FIRST_CLIENT_SECONDS)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.admission.port}"

    def stop(self, why: str) -> None:
        if not self.stopping.is_set():
            log.info("stopping", phase="daemon", why=why)
            self.stopping.set()

    @contextlib.contextmanager
    def hold(self, settings: Settings) -> Iterator[None]:
        """Keeps the daemon from idling out."""
        self._holds.append(settings)
        self._idle.cancel()
        set_debug(any(held.debug for held in self._holds))
        try:
            yield
        finally:
            self._holds.remove(settings)
            if not self._holds:
                self._idle = self._stop_after(settings.idle_exit_ms / 1000)

    @contextlib.asynccontextmanager
    async def attach(
        self, settings: Settings, variables: Mapping[str, str], *, check: bool
    ) -> AsyncIterator[Attachment]:
        with self.hold(settings):
            channel, binding = await self.channels.open(settings, variables, check=check)
            try:
                yield Attachment(settings, channel, binding)
            finally:
                channel.holders -= 1

    async def status(self) -> dict[str, Any]:
        daemon = {"pid": os.getpid(), "version": __version__, "url": self.url}
        return {"daemon": daemon, "backends": list((await self.channels.statuses()).values())}

    def _stop_after(self, seconds: float) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(seconds, self.stop, "idle")
