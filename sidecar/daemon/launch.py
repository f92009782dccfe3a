"""Becoming the one daemon of a home, or finding that another already is."""

import contextlib
import os
import sys
import time
from typing import Any

import filelock
import psutil

from sidecar import client
from sidecar.errors import SidecarError
from sidecar.home import Home

FROZEN_SECONDS = 20
GIVE_UP_SECONDS = 55


def run_in_background() -> None:
    """Prints `ready` once some daemon is, and stays only if that is this process."""
    home = Home.current()
    if not (lock := _claim(home, take_over=False)):
        _report_ready()
        return
    from sidecar.daemon.app import run

    run(home, lock, on_ready=_report_ready, config=None)


def run_in_foreground(home: Home, config: dict[str, Any]) -> None:
    from sidecar.daemon.app import run

    lock = _claim(home, take_over=True)
    assert lock
    run(home, lock, on_ready=lambda: None, config=config)


def _claim(home: Home, *, take_over: bool) -> filelock.BaseFileLock | None:
    os.umask(0o077)
    home.prepare()
    lock = filelock.FileLock(home.lock_file, mode=0o600)
    began = time.monotonic()
    silent_since: dict[int, float] = {}
    while time.monotonic() - began < GIVE_UP_SECONDS:
        try:
            lock.acquire(blocking=False)
            home.state_file.unlink(missing_ok=True)
            return lock
        except filelock.Timeout:
            pass
        except OSError as error:
            raise home.unwritable(error) from error
        # The holder is starting if there is no state yet, and draining or frozen if it does not answer.
        if daemon := client.running(home):
            if take_over or daemon.is_older:
                _replace(home, daemon)
            elif _answers(home, daemon):
                return None
            elif time.monotonic() - silent_since.setdefault(daemon.process.pid, time.monotonic()) > FROZEN_SECONDS:
                with contextlib.suppress(psutil.Error):
                    daemon.process.kill()
        time.sleep(0.03)
    raise SidecarError(f"another process holds {home.lock_file} but does not answer; end it")


def _replace(home: Home, daemon: client.Running) -> None:
    if daemon.is_newer:
        raise SidecarError(f"a newer daemon ({daemon.version}) is running; upgrade, or run `dsh-memory stop` first")
    if daemon.foreground and not daemon.is_older:
        raise SidecarError(f"`dsh-memory serve` is already running, as process {daemon.process.pid}")
    client.stop(home, daemon)


def _answers(home: Home, daemon: client.Running) -> bool:
    with contextlib.suppress(client.NoAnswerError), client.Connection(home, daemon, seconds=2):
        return True
    return False


def _report_ready() -> None:
    # Whoever started us may be gone by now, and will not read our pipes later.
    with contextlib.suppress(OSError):
        os.write(sys.stdout.fileno(), b"ready\n")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.close(nowhere)
