"""Streaming past sessions or an export to the daemon, a batch at a time."""

import json
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sidecar.backends.supervision.launch import providers
from sidecar.daemon.client import Connection
from sidecar.delivery.registry import peek
from sidecar.dsh.fold import Turn
from sidecar.dsh.logs import LogError, find_logs, off_record_ids, read_header, read_turns
from sidecar.dsh.patches import read_config
from sidecar.frontends.cli.memories import ask
from sidecar.frontends.cli.shared import attached, confirm, say
from sidecar.frontends.display import count
from sidecar.model.contract import MAX_REQUEST_BYTES
from sidecar.model.errors import SidecarError
from sidecar.model.settings import ManagedSettings, parse_settings
from sidecar.model.text import printable
from sidecar.service.export_file import read_records
from sidecar.service.workspaces import folder_of
from sidecar.system.home import Home
from sidecar.system.hosts import is_loopback

BATCH_ITEMS = 200
BATCH_BYTES = 1_000_000


class Importer:
    def __init__(self, profile: str | None, earliest: float, *, dry_run: bool, yes: bool) -> None:
        self._home, self._profile = Home.current(), profile
        self._settings = parse_settings(read_config(self._home, profile))
        self._earliest, self._dry_run, self._yes = earliest, dry_run, yes
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        self._progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    def from_logs(self, *, everywhere: bool) -> None:
        with peek(self._home.outbox) as registry:
            known = registry.projects if registry else {}
        here, logs = folder_of(self._settings, str(Path.cwd()), known), []
        for path in find_logs(self._home):
            try:
                header = read_header(path)
            except LogError as error:
                _warn(f"skipped: {error}")
                continue
            folder = folder_of(self._settings, header.get("cwd"), known)
            if everywhere or (folder and folder.resolve() == here):
                logs.append((header.get("createdAt", 0), path))
        if not logs:
            say(
                "dsh has no past sessions."
                if everywhere
                else f"dsh has no past sessions in {here}; --all takes every folder's."
            )
            return
        # Oldest first, so that a turn is filed under its own session rather than a fork's.
        self._send("import/turns", self._turns([path for _, path in sorted(logs)]), {}, "turn")

    def from_file(self, file: Path, *, here: bool) -> None:
        # Read twice, so that a bad line is found before anything is added.
        if file.exists() and not file.is_file():
            raise SidecarError(f"{file} is not a regular file; save the export to one first")
        total = sum(1 for _ in read_records(file))
        records = self._progress.track(read_records(file), total, description="Reading")
        recent = (record for record in records if datetime.fromisoformat(record["at"]).timestamp() >= self._earliest)
        self._send("import/records", recent, {"here": here}, "record")

    def _turns(self, logs: list[Path]) -> Iterator[Turn]:
        unrecorded = off_record_ids(self._home)
        for path in self._progress.track(logs, description="Sessions"):
            try:
                for turn in read_turns(self._home, path):
                    events = turn["events"]
                    hidden = any(
                        event["data"]["id"] in unrecorded for event in events if event["type"] == "user/message"
                    )
                    if not hidden and events[0]["time"] / 1000 >= self._earliest:
                        yield turn
            except LogError as error:
                _warn(f"skipped from the fault on: {error}")

    def _send(self, route: str, items: Iterable[Any], options: dict[str, Any], noun: str) -> None:
        if not self._dry_run and (outside := self._outside()):
            confirm(f"This sends your past conversations off this machine, to {outside}. Go on?", yes=self._yes)
        found, new = 0, set()
        with attached(self._profile) as connection, self._progress:
            for batch in _batches(items):
                result = ask(connection, route, {"batch": batch, "dryRun": self._dry_run, **options})
                found += result["found"]
                new.update(result["new"])
            waiting = self._await_delivery(connection, len(new)) if new and not self._dry_run else None
        verb = "Would add" if self._dry_run else "Added"
        say(f"{verb} {count(len(new), noun)}; {found - len(new)} already stored (in any workspace) or forgotten.")
        if waiting:
            say(waiting)

    def _await_delivery(self, connection: Connection, total: int) -> str | None:
        bar = self._progress.add_task("Storing", total=total)
        while (state := connection.call("import/wait"))["waiting"]:
            self._progress.update(bar, completed=max(0, total - state["waiting"]))
            if state["trouble"]:
                return f"{state['waiting']} wait in the outbox, and follow when they can: {state['trouble']}"
        return f"{state['parked']} are parked; see `dsh-memory queue`." if state["parked"] else None

    def _outside(self) -> str | None:
        """Where the text would go, if that is not this machine."""
        if not isinstance(self._settings, ManagedSettings):
            local = self._settings.mode == "external" and is_loopback(urlsplit(self._settings.base_url).hostname or "")
            return None if local else self._settings.base_url
        if self._settings.engine == "goodmemory" and providers(self._home.variables()):
            return "the model provider that GoodMemory's variables name"
        return None


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size = 0
    for item in items:
        length = len(json.dumps(item))
        if length > MAX_REQUEST_BYTES - 65536:
            _warn(f"skipped: a turn of {length >> 20} MB is over the limit of {MAX_REQUEST_BYTES >> 20} MB")
            continue
        if batch and (len(batch) >= BATCH_ITEMS or size + length > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += length
    if batch:
        yield batch


def _warn(text: str) -> None:
    print(f"dsh-memory: {printable(text)}", file=sys.stderr)
