"""Headless Chromium, and putting memories before it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from playwright.sync_api import Browser, sync_playwright

from sidecar.daemon.client import Connection
from tests.support.home import Json, ThrowawayHome
from tests.support.waiting import wait_until

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "the page's tests need chromium on PATH"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


class Client:
    """What the commands do, without a process for each, and for folders that need not exist."""

    def __init__(self, home: ThrowawayHome) -> None:
        # A command starts the daemon, so that it gets the home's environment and not this process's.
        home.run("workspaces")
        self.connection = Connection.open(home.files)
        with mock.patch.dict(os.environ, home.env, clear=True):
            self.connection.attach(home.config, check=False)

    def close(self) -> None:
        self.connection.close()

    def store(self, folder: str | Path, records: Sequence[Json]) -> None:
        blank = {"kind": "exchange", "workspace": None, "session": None, "user": "", "assistant": ""}
        batch = [blank | record for record in records]
        self.connection.call("import/records", {"cwd": str(folder), "batch": batch, "here": True, "dryRun": False})
        wait_until(lambda: not self.connection.call("import/wait")["waiting"], "the import")

    def records(self, folder: str | Path) -> list[Json]:
        return self.connection.call("list", {"cwd": str(folder), "limit": 1000})["records"]

    def link(self, folder: str | Path) -> str:
        return self.connection.call("ui", {"cwd": str(folder)})["url"]
