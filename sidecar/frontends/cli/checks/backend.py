"""From the daemon to the memories: what a backend needs, a real activation and search, and the backlog."""

import platform
import re
import sqlite3
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from sidecar.backends.supervision.launch import BUN_VARIABLE, OR_BUILTIN, find_bun, plan_launch, providers
from sidecar.daemon.client import Connection, NoAnswerError
from sidecar.engine.models import DEFAULT_MODEL, locate
from sidecar.frontends.cli.checks.finding import REINSTALL, SEE_LOG, Finding, from_message
from sidecar.frontends.cli.status import read_status
from sidecar.frontends.display import count
from sidecar.model.errors import SidecarError
from sidecar.model.settings import ExternalSettings, ManagedSettings, RouterSettings, Settings
from sidecar.system.home import Home

OLDEST_BUN = (1, 3, 14)
PATIENCE_SECONDS = 30


def check_backend(home: Home, settings: Settings, config: dict[str, Any], connections: ExitStack) -> Iterator[Finding]:
    variables = home.variables()
    needs = [_check_python(settings)]
    if isinstance(settings, ManagedSettings):
        needs += _check_managed(home, settings, variables)
    else:
        needs.append(_check_credential(settings, variables))
    yield from needs
    # Activation would only fail again for the same cause.
    if all(finding.status != "fail" or finding.check == "model" for finding in needs):
        yield from _check_round_trip(home, config, connections)


def check_backlog(home: Home) -> Iterator[Finding]:
    try:
        backends = read_status(home)["backends"]
    except SidecarError as error:
        yield from_message("backlog", error)
        return
    findings = [finding for backend in backends for finding in _backlog_of(backend)]
    yield from findings or [Finding("backlog", "ok", "no turn is waiting or parked")]


def _backlog_of(backend: dict[str, Any]) -> Iterator[Finding]:
    target, error = backend["target"], backend["lastError"]
    waiting = f"{count(backend['pending'], 'turn')} waiting for {target}"
    if backend["parked"]:
        fix = "see `dsh-memory queue`, then `queue retry` or `queue drop`"
        yield Finding("backlog", "fail", f"{count(backend['parked'], 'turn')} parked for {target}", fix)
    if backend["pending"] and backend["state"] == "stopped":
        fix = "make it reachable with its settings again, or run `dsh-memory queue retry --to-current`"
        yield Finding("backlog", "fail", f"{waiting}, which nothing delivers to now", fix)
    elif backend["pending"] and error:
        yield from_message("backlog", f"{waiting}: {error}")
    elif backend["pending"]:
        yield Finding("backlog", "ok", f"{waiting}, and on the way")
    elif error and backend["state"] != "stopped":
        yield from_message("backlog", f"the last failure at {target}: {error}", "warn")
    if (embedding := backend.get("embedding")) and embedding["state"] == "failed":
        yield from_message("model", embedding["detail"])


def _check_python(settings: Settings) -> Finding:
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    if isinstance(settings, ManagedSettings) and settings.engine == "builtin":
        with closing(sqlite3.connect(":memory:")) as database:
            if ("ENABLE_FTS5",) not in database.execute("PRAGMA compile_options"):
                return Finding(
                    "python", "fail", f"{versions} without FTS5", "install dsh-memory on another Python build"
                )
    return Finding("python", "ok", versions)


def _check_credential(settings: ExternalSettings | RouterSettings, variables: Mapping[str, str]) -> Finding:
    if isinstance(settings, RouterSettings) and (settings.api_key or "").strip():
        return Finding("token", "ok", "from apiKey")
    name = settings.token_env if isinstance(settings, ExternalSettings) else settings.api_key_env
    if variables.get(name, "").strip():
        return Finding("token", "ok", f"from {name}")
    return Finding("token", "fail", f"{name} is not set", "set it in dsh's environment or in $DSH_HOME/.env")


def _check_managed(home: Home, settings: ManagedSettings, variables: Mapping[str, str]) -> Iterator[Finding]:
    if settings.engine == "goodmemory" and (bun := find_bun(variables)):
        yield _check_bun(bun, home)
    try:
        command = plan_launch(home, settings, variables).command
    except SidecarError as error:
        yield from_message("bridge", error)
    else:
        yield Finding("bridge", "ok", " ".join(command))
        yield _check_database(settings.database(home))
    if settings.engine == "builtin":
        yield _check_model(settings.embedding_model)
    elif names := providers(variables):
        yield Finding("bridge", "note", f"GoodMemory sends text to the provider named by {', '.join(names)}")


def _check_bun(bun: Path, home: Home) -> Finding:
    fix = f"install Bun {'.'.join(map(str, OLDEST_BUN))} or newer, or name one in {BUN_VARIABLE}, {OR_BUILTIN}"
    try:
        output = subprocess.check_output([bun, "--version"], cwd=home.root, errors="replace", timeout=PATIENCE_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return Finding("bun", "fail", f"{bun} does not run", fix)
    detail = f"version {output.strip()} at {bun}"
    is_recent = tuple(map(int, re.findall(r"\d+", output)[:3])) >= OLDEST_BUN
    return Finding("bun", "ok", detail) if is_recent else Finding("bun", "warn", detail, fix)


def _check_database(path: Path) -> Finding:
    if not path.exists():
        return Finding("database", "ok", f"{path} is made at first use")
    damaged = Finding(
        "database", "fail", f"{path} is damaged", "run `dsh-memory stop`, then restore it or move it aside"
    )
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
            verdict = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError as error:
        return Finding("database", "warn", f"cannot check {path}: {error}", "run `dsh-memory stop`, then try again")
    except sqlite3.DatabaseError:
        return damaged
    return Finding("database", "ok", f"{path}, {path.stat().st_size / 1e6:.1f} MB") if verdict == ("ok",) else damaged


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
        search = {"cwd": str(Path.cwd()), "text": "dsh-memory doctor", "limit": 1, "all": False, "explain": False}
        connection.call("search", search, PATIENCE_SECONDS)
    except NoAnswerError:
        yield Finding("backend", "fail", f"no answer to a search within {PATIENCE_SECONDS} s", SEE_LOG)
    except SidecarError as error:
        yield from_message("backend", error)
    else:
        yield Finding("backend", "ok", "it activates and answers a search")
