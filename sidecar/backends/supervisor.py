"""Keeps one managed bridge running."""

import asyncio
import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import filelock

from sidecar.backends.http import Endpoint
from sidecar.backends.launch import OR_BUILTIN, plan_launch, providers
from sidecar.backends.process import BridgeProcess
from sidecar.backends.protocol import BackendError, DeniedError
from sidecar.backends.wire import Bridge, FailedOperationError
from sidecar.backoff import back_off
from sidecar.config import ManagedSettings
from sidecar.errors import SidecarError
from sidecar.home import Home
from sidecar.log import log


@dataclass(frozen=True)
class Patience:
    """Seconds."""

    frozen: float = 20
    busy: float = 1800
    longest_restart: float = 60
    # A bridge that ran this long did not fail to start, whatever ended it.
    stable: float = 1


class Supervisor:
    def __init__(
        self,
        home: Home,
        settings: ManagedSettings,
        variables: Mapping[str, str],
        session: aiohttp.ClientSession,
        on_change: Callable[[SidecarError | None], None],
        patience: Patience = Patience(),
    ) -> None:
        self._home, self._settings, self._variables, self._session = home, settings, variables, session
        self._on_change, self._patience = on_change, patience
        self._process: BridgeProcess | None = None
        self._bridge: Bridge | None = None
        self._failure: SidecarError | None = None
        self._restarts = 0
        self._settled = asyncio.Event()
        self._hurry = asyncio.Event()
        self._doubt = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def current(self) -> Bridge | None:
        return self._bridge

    def start(self) -> None:
        self._task = asyncio.create_task(self._keep_running())

    async def bridge(self) -> Bridge:
        """Waits for a bridge that is starting, but not for one whose last start failed."""
        while not self._bridge:
            if self._failure:
                raise DeniedError(str(self._failure))
            self._settled.clear()
            await self._settled.wait()
        return self._bridge

    async def verified(self) -> Bridge:
        """Somebody may just have mended what was wrong, so do not answer from an old failure."""
        if self._failure:
            self._failure = None
            self._hurry.set()
        return await self.bridge()

    def doubt(self) -> None:
        """A request is overdue. Nothing is polled otherwise, so that idling costs no CPU."""
        self._doubt.set()

    def status(self) -> dict[str, Any]:
        return {
            "state": "ready" if self._bridge else "failed" if self._failure else "starting",
            "pid": self._process.pid if self._process else None,
            "restarts": self._restarts,
            "providers": sorted(providers(self._variables)),
        }

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)
        self._failure = BackendError("the bridge was stopped")
        self._settled.set()

    async def _keep_running(self) -> None:
        failures = 0
        while True:
            try:
                ran = await self._run_once()
                failures = 0 if ran > self._patience.stable else failures + 1
            except (SidecarError, OSError) as error:
                failures += 1
                cause = error if isinstance(error, SidecarError) else BackendError(f"cannot start the bridge: {error}")
                if failures.bit_count() == 1:
                    log.error("bridge did not start", phase="bridge", failures=failures, error=cause)
                self._failure = cause
                self._on_change(cause)
                self._settled.set()
            self._hurry.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), back_off(failures, 0.05, self._patience.longest_restart))
            self._restarts += 1

    async def _run_once(self) -> float:
        """Seconds that it served."""
        launch = plan_launch(self._home, self._settings, self._variables)
        async with contextlib.AsyncExitStack() as cleanup:
            cleanup.callback(self._lock_database().release)
            # Bun runs what a bunfig.toml in its working directory names, so that is an empty one of ours.
            folder = Path(tempfile.mkdtemp(prefix="bridge-", dir=self._home.root))
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            process = self._process = await BridgeProcess.spawn(launch, folder)
            cleanup.push_async_callback(process.stop)
            try:
                self._bridge, self._failure = await self._verify(process), None
                started = time.monotonic()
                log.info("bridge ready", phase="bridge", engine=self._settings.engine, pid=process.pid)
                self._settled.set()
                self._on_change(None)
                why = await self._watch(process, self._bridge)
                log.warning("bridge lost", phase="bridge", pid=process.pid, why=why)
                self._on_change(BackendError(f"the bridge {why}, and is started again"))
                return time.monotonic() - started
            finally:
                self._bridge = self._process = None

    def _lock_database(self) -> filelock.BaseFileLock:
        database = self._settings.database(self._home).resolve()
        database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{database}.lock", mode=0o600)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise BackendError(f"another daemon has {database} open; stop it, or set another databasePath") from None
        # GoodMemory follows the umask, which was a wider one under dsh-goodmemory.
        for file in database.parent.glob("*"):
            if file.name in (database.name + ending for ending in ("", "-wal", "-shm", "-journal")):
                file.chmod(file.stat().st_mode & 0o700)
        return lock

    async def _verify(self, process: BridgeProcess) -> Bridge:
        settings = self._settings
        other = OR_BUILTIN if settings.engine == "goodmemory" else "or use engine: goodmemory"
        try:
            url = await process.ready(settings.startup_timeout_ms / 1000)
            bridge = Bridge(Endpoint(self._session, url, process.token), "the bridge refused its own token")
            await bridge.verify(max(settings.startup_timeout_ms, settings.request_timeout_ms) / 1000)
        except FailedOperationError:
            # GoodMemory opens its file at the first call, and after a failure there never tries again.
            raise BackendError(
                f"the bridge cannot open {settings.database(self._home)}: it is corrupt, or another program has it "
                "open; close that program, or restore the file or move it aside"
            ) from None
        except BackendError as error:
            raise BackendError(f"{error}; {other if ';' in str(error) else 'mend that, ' + other}") from None
        return bridge

    async def _watch(self, process: BridgeProcess, bridge: Bridge) -> str:
        stuck = asyncio.create_task(self._until_stuck(process, bridge))
        try:
            done, _ = await asyncio.wait([stuck, process.ended], return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            stuck.cancel()

    async def _until_stuck(self, process: BridgeProcess, bridge: Bridge) -> str:
        """An index rebuild blocks GoodMemory's health check for minutes, but uses the CPU while it does."""
        patience = self._patience
        while True:
            await self._doubt.wait()
            self._doubt.clear()
            began, used = time.monotonic(), process.cpu_seconds()
            while not await bridge.answers(patience.frozen):
                used, before = process.cpu_seconds(), used
                if used - before < patience.frozen / 100:
                    return "froze"
                if time.monotonic() - began > patience.busy:
                    return "stayed busy without answering"
