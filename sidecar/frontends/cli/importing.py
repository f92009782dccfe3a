"""Streaming past sessions or an export to the daemon, a batch at a time."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sidecar.backends.needs import sent_outside
from sidecar.delivery.registry import peek
from sidecar.dsh.events import UserMessage
from sidecar.dsh.fold import fold
from sidecar.dsh.logs import LogError, find_logs, off_record_ids, read_header, read_turns
from sidecar.dsh.patches import read_config
from sidecar.frontends.cli.shared import Client, attached, confirm, say
from sidecar.frontends.display import count
from sidecar.model.contract import MAX_REQUEST_BYTES, Answer
from sidecar.model.errors import SidecarError
from sidecar.model.settings import parse_settings
from sidecar.model.text import printable
from sidecar.model.turn import Said
from sidecar.service.export_file import read_records
from sidecar.service.operations import AwaitImport, Imported, ImportRecords, ImportTurns, Operation
from sidecar.service.workspaces import folder_of
from sidecar.system.home import Home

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

    def from_logs(self, *, all_workspaces: bool) -> None:
        with peek(self._home.outbox) as registry:
            known = registry.projects if registry else {}
        here, logs = folder_of(self._settings, str(Path.cwd()), known), []
        for path in find_logs(self._home):
            try:
                header = read_header(path)
            except LogError as error:
                _warn(f"skipped: {error}")
                continue
            folder = folder_of(self._settings, header.cwd, known)
            if all_workspaces or (folder and folder.resolve() == here):
                logs.append((header.created_at, path))
        if not logs:
            say(
                "dsh has no past sessions."
                if all_workspaces
                else f"dsh has no past sessions in {here}; --all takes every folder's."
            )
            return
        # Oldest first, so that a turn is filed under its own session rather than a fork's.
        turns = self._turns([path for _, path in sorted(logs)])
        self._send(turns, lambda batch: ImportTurns(batch=batch, dry_run=self._dry_run), "turn")

    def from_file(self, file: Path, *, here: bool) -> None:
        # Read twice, so that a bad line is found before anything is added.
        if file.exists() and not file.is_file():
            raise SidecarError(f"{file} is not a regular file; save the export to one first")
        total = sum(1 for _ in read_records(file))
        records = self._progress.track(read_records(file), total, description="Reading")
        recent = (record for record in records if datetime.fromisoformat(record.at).timestamp() >= self._earliest)
        self._send(recent, lambda batch: ImportRecords(batch=batch, here=here, dry_run=self._dry_run), "record")

    def _turns(self, logs: list[Path]) -> Iterator[Said]:
        unrecorded = off_record_ids(self._home)
        for path in self._progress.track(logs, description="Sessions"):
            try:
                for turn in read_turns(self._home, path):
                    hidden = any(event.data.id in unrecorded for event in turn.events if isinstance(event, UserMessage))
                    if not hidden and (said := fold(turn)) and said.seconds >= self._earliest:
                        yield said
            except LogError as error:
                _warn(f"skipped from the fault on: {error}")

    def _send(self, items: Iterable[Answer], request: Callable[[list[Answer]], Operation[Imported]], noun: str) -> None:
        if not self._dry_run and (outside := sent_outside(self._settings, self._home.variables())):
            confirm(f"This sends your past conversations off this machine, to {outside}. Go on?", yes=self._yes)
        found, new = 0, set()
        with attached(self._profile) as client, self._progress:
            for batch in _batches(items):
                result = client.ask(request(batch))
                found += result.found
                new.update(result.new)
            waiting = self._await_delivery(client, len(new)) if new and not self._dry_run else None
        verb = "Would add" if self._dry_run else "Added"
        say(f"{verb} {count(len(new), noun)}; {found - len(new)} already stored (in any workspace) or forgotten.")
        if waiting:
            say(waiting)

    def _await_delivery(self, client: Client, total: int) -> str | None:
        bar = self._progress.add_task("Storing", total=total)
        while (state := client.ask(AwaitImport())).waiting:
            self._progress.update(bar, completed=max(0, total - state.waiting))
            if state.trouble:
                return f"{state.waiting} wait in the outbox, and follow when they can: {state.trouble}"
        return f"{state.parked} are parked; see `dsh-memory queue`." if state.parked else None


def _batches(items: Iterable[Answer]) -> Iterator[list[Answer]]:
    batch: list[Answer] = []
    size = 0
    for item in items:
        length = len(json.dumps(item.wire()))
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
