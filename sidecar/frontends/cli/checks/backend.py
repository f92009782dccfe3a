"""From the daemon to the memories: what a backend needs, a real activation and search, and the backlog."""

import platform
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sidecar.backends.needs import PATIENCE_SECONDS, check_needs
from sidecar.daemon.client import Connection, NoAnswerError
from sidecar.engine.models import DEFAULT_MODEL, locate
from sidecar.frontends.cli.status import read_status
from sidecar.frontends.display import count
from sidecar.model.errors import SidecarError
from sidecar.model.settings import Settings
from sidecar.model.status import REINSTALL, SEE_LOG, BackendStatus, Finding, from_message
from sidecar.service.operations import Search
from sidecar.system.home import Home


def check_backend(home: Home, settings: Settings, config: dict[str, Any], connections: ExitStack) -> Iterator[Finding]:
    yield Finding("python", "ok", f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")
    needs = check_needs(home, settings, home.variables())
    if settings.own_model is not None:
        needs.append(_check_model(settings.own_model))
    yield from needs
    # Activation would only fail again for the same cause.
    if all(finding.status != "fail" or finding.check == "model" for finding in needs):
        yield from _check_round_trip(home, config, connections)


def check_backlog(home: Home) -> Iterator[Finding]:
    try:
        backends = read_status(home).backends
    except SidecarError as error:
        yield from_message("backlog", error)
        return
    findings = [finding for backend in backends for finding in _backlog_of(backend)]
    yield from findings or [Finding("backlog", "ok", "no turn is waiting or parked")]


def _backlog_of(backend: BackendStatus) -> Iterator[Finding]:
    target, error = backend.target, backend.last_error
    waiting = f"{count(backend.pending, 'turn')} waiting for {target}"
    if backend.parked:
        fix = "see `dsh-memory queue`, then `queue retry` or `queue drop`"
        yield Finding("backlog", "fail", f"{count(backend.parked, 'turn')} parked for {target}", fix)
    if backend.pending and backend.state == "stopped":
        fix = "make it reachable with its settings again, or run `dsh-memory queue retry --to-current`"
        yield Finding("backlog", "fail", f"{waiting}, which nothing delivers to now", fix)
    elif backend.pending and error:
        yield from_message("backlog", f"{waiting}: {error}")
    elif backend.pending:
        yield Finding("backlog", "ok", f"{waiting}, and on the way")
    elif error and backend.state != "stopped":
        yield from_message("backlog", f"the last failure at {target}: {error}", "warn")
    if (embedding := backend.embedding) and embedding.state == "failed":
        yield from_message("model", embedding.detail)


def _check_model(chosen: str | None) -> Finding:
    """Search by words is complete, so only a model that was asked for by name is a failure."""
    if chosen == "none":
        return Finding("model", "ok", "none; search goes by words alone")
    model = chosen or DEFAULT_MODEL
    if locate(model):
        return Finding("model", "ok", model)
    fix = "put tokenizer.json and model.onnx there" if Path(model).is_absolute() else REINSTALL
    return Finding("model", "fail" if chosen else "warn", f"{model} is not here, so search goes by words alone", fix)


def _check_round_trip(home: Home, config: dict[str, Any], connections: ExitStack) -> Iterator[Finding]:
    try:
        connection = connections.enter_context(Connection.open(home))
    except SidecarError as error:
        yield from_message("daemon", error)
        return
    yield Finding("daemon", "ok", f"version {connection.daemon.version}, pid {connection.daemon.process.pid}")
    try:
        connection.attach(config, check=True)
        # The activation check passes from memory once it has passed, and never asks MemoryRouter.
        connection.ask(Search(text="dsh-memory doctor", limit=1), str(Path.cwd()), PATIENCE_SECONDS)
    except NoAnswerError:
        yield Finding("backend", "fail", f"no answer to a search within {PATIENCE_SECONDS} s", SEE_LOG)
    except SidecarError as error:
        yield from_message("backend", error)
    else:
        yield Finding("backend", "ok", "it activates and answers a search")
