"""The daemon's life: start, serve, drain, leave nothing behind."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

import filelock
import psutil
from aiohttp import web

from sidecar import __version__, processes
from sidecar.config import parse_settings
from sidecar.daemon import manage
from sidecar.daemon.api import Api
from sidecar.daemon.channels import needed_variables
from sidecar.daemon.core import Core
from sidecar.daemon.server import new_application
from sidecar.daemon.store import Store
from sidecar.errors import SidecarError
from sidecar.home import Home, write_private
from sidecar.log import log, start_logging
from sidecar.web.routes import add_routes as add_page_routes

DRAIN_SECONDS = 10


def run(home: Home, lock: filelock.BaseFileLock, on_ready: Callable[[], None], config: dict[str, Any] | None) -> None:
    """With a config it is `serve`: it logs to the terminal too, and is its own client, so it never idles out."""
    start_logging(home.log_file, console=config is not None)
    # aiohttp's and asyncio's own reports can quote a request.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        asyncio.run(_live(home, on_ready, config))
    except Exception as error:
        log.error("daemon failed", phase="daemon", error=error)
        raise
    finally:
        with contextlib.suppress(OSError):
            home.state_file.unlink(missing_ok=True)
        lock.release()


async def _live(home: Home, on_ready: Callable[[], None], config: dict[str, Any] | None) -> None:
    asyncio.get_running_loop().set_exception_handler(_log_stray)
    for leftover in home.root.glob("bridge-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    with contextlib.closing(Store(home.outbox)) as store:
        core = Core(home, store)
        _stop_on_signals(core)
        app = new_application(core)
        api = Api(core, app)
        manage.add_routes(api)
        add_page_routes(api, app, core)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await runner.setup()
        recovering = asyncio.create_task(core.recovery.run())
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            core.admission.port = runner.addresses[0][1]
            _write_state(core, foreground=config is not None)
            log.info("started", phase="daemon", pid=os.getpid(), version=__version__, url=core.url)
            on_ready()
            await _serve(core, config)
        finally:
            deadline = time.monotonic() + DRAIN_SECONDS
            core.stopping.set()
            recovering.cancel()
            await runner.cleanup()
            with contextlib.suppress(TimeoutError, OSError):
                await asyncio.wait_for(core.recovery.sweep(), DRAIN_SECONDS / 2)
            await core.channels.close(deadline - time.monotonic())
            log.info("stopped", phase="daemon")


async def _serve(core: Core, config: dict[str, Any] | None) -> None:
    async with contextlib.AsyncExitStack() as stack:
        if config is not None:
            settings, variables = parse_settings(config), core.home.variables()
            needed = {name: variables[name] for name in needed_variables(settings) if name in variables}
            await stack.enter_async_context(core.attach(settings, needed, check=True))
        for key, status in core.store.registry.statuses().items():
            if status["pending"] or status["parked"]:
                await core.channels.resume(key)
        await core.stopping.wait()


def _write_state(core: Core, *, foreground: bool) -> None:
    state = {"pid": os.getpid(), "born": processes.birth(psutil.Process()), "version": __version__, "url": core.url}
    try:
        write_private(core.home.state_file, json.dumps(state | {"foreground": foreground}).encode())
    except OSError as error:
        raise core.home.unwritable(error) from error


def _stop_on_signals(core: Core) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(core.stop, "SIGINT"))
    else:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, core.stop, number.name)


def _log_stray(_loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if (error := context.get("exception")) and not isinstance(error, SidecarError):
        log.error("unexpected failure", phase="daemon", error=error)
