"""Turns whose dsh went away before they were acknowledged, read back from dsh's own logs."""

import asyncio
import contextlib
import json
import time
from pathlib import Path
from typing import Any

from sidecar.capture.fold import Turn
from sidecar.capture.logs import LogError, logs_of, read_turns
from sidecar.config import parse_settings
from sidecar.daemon.admission import Admission, wrote_and_lives
from sidecar.daemon.channels import Channels
from sidecar.daemon.intake import Intake
from sidecar.daemon.store import Store
from sidecar.home import Home
from sidecar.log import log

Marker = dict[str, Any]

RECHECK_SECONDS = (0.25, 30.0)


class Recovery:
    def __init__(self, home: Home, store: Store, admission: Admission, intake: Intake, channels: Channels) -> None:
        self._home, self._store, self._admission, self._intake, self._channels = (
            home,
            store,
            admission,
            intake,
            channels,
        )
        self._wanted = asyncio.Event()
        self._sweeping = asyncio.Lock()

    def look_soon(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        """Sleeps unless a client has left, or markers remain whose owner may yet leave without having attached."""
        wait, longest = RECHECK_SECONDS
        while True:
            self._wanted.clear()
            remaining = await self.sweep()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), wait if remaining else None)
            wait = RECHECK_SECONDS[0] if self._wanted.is_set() else min(2 * wait, longest)

    async def sweep(self) -> bool:
        """Whether markers remain."""
        async with self._sweeping:
            self._admission.sweep()
            logs: dict[tuple[str, int], asyncio.Future[dict[int, Turn]]] = {}
            markers = self._markers()
            abandoned = [(file, marker) for file, marker in markers if not self._admission.is_present(marker["client"])]
            for file, marker in abandoned:
                try:
                    # Before the log is read: a process that is gone has written all that it ever will.
                    final = not wrote_and_lives(marker["pid"], file)
                    session = (marker["session"], marker["createdAt"])
                    if session not in logs:
                        numbers = {m["turn"] for _, m in abandoned if (m["session"], m["createdAt"]) == session}
                        logs[session] = asyncio.ensure_future(asyncio.to_thread(self._read, *session, numbers))
                    if await self._recover(marker, (await logs[session]).get(marker["turn"]), final=final):
                        file.unlink(missing_ok=True)
                except FileNotFoundError:
                    pass
                except Exception as error:
                    log.error("not recovered yet", phase="recovery", session=marker["session"], error=error)
            return any(file.exists() for file, _ in markers)

    async def _recover(self, marker: Marker, turn: Turn | None, *, final: bool) -> bool:
        """Whether the marker is done with."""
        where = {"phase": "recovery", "session": marker["session"], "turn": marker["turn"]}
        binding = self._store.registry.binding(marker["binding"])
        if not turn or not binding:
            if final:
                log.warning("not in dsh's log" if binding else "backend unknown; use `dsh-memory import`", **where)
            return final
        backend, settings = binding
        if await self._intake.accept(backend, parse_settings(settings), turn, long=True):
            log.info("recovered", **where)
            await self._channels.resume(backend)
        return True

    def _markers(self) -> list[tuple[Path, Marker]]:
        found = []
        for file in self._home.markers.glob("*.json"):
            with contextlib.suppress(OSError):
                try:
                    marker = json.loads(file.read_bytes())
                    found.append(((marker["time"], marker["turn"]), file, marker))
                except (ValueError, LookupError, TypeError):
                    # Torn by a full disk, unless it is being written this moment.
                    if time.time() - file.stat().st_mtime > 60:
                        file.unlink()
        return [(file, marker) for _, file, marker in sorted(found, key=lambda entry: entry[0])]

    def _read(self, session: str, created: int, numbers: set[int]) -> dict[int, Turn]:
        turns = {}
        path = next((path for path, header in logs_of(self._home, session) if header["createdAt"] == created), None)
        with contextlib.suppress(LogError):
            for turn in read_turns(self._home, path) if path else ():
                if (number := turn["events"][-1]["data"]["turn"]) in numbers:
                    turns[number] = turn
        return turns
