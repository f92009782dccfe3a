"""Starting, stopping, and what survives."""

import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import count
from urllib.parse import urlsplit

import psutil
import pytest

from sidecar.model.contract import APPLICATION_ID, CONTRACT_VERSION, DATABASE_VARIABLE, EXTENSION, TOKEN_VARIABLE
from tests.engine.bridge import COMMAND, environment, record, until

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")


def refusal(env, port=0):
    done = subprocess.run([*COMMAND, str(port)], env=env, capture_output=True, text=True, timeout=60)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.startswith("dsh-memory: ")
    assert "; " in line
    return line


@posix
def test_a_first_start_makes_private_marked_files_and_sigterm_exits_cleanly(start, tmp_path):
    bridge = start(env=environment("") | {"DSH_HOME": str(tmp_path / "home" / "dsh")})
    bridge.memory().add(record("a", "hello world"))
    folder = tmp_path / "home" / "dsh" / "memory-sidecar"

    assert (bridge.ready["event"], bridge.ready["contractVersion"]) == ("ready", CONTRACT_VERSION)
    assert bridge.health()["extensions"] == [EXTENSION]
    assert int.from_bytes((folder / "memory.sqlite").read_bytes()[68:72]) == APPLICATION_ID
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}
    assert {path.stat().st_mode & 0o777 for path in (folder, folder.parent)} == {0o700}
    assert bridge.stop() == ""
    assert bridge.process.returncode == 0


def test_no_token_and_a_busy_port_are_refused_before_any_file_is_made(database, words_bridge):
    assert TOKEN_VARIABLE in refusal(environment(database) | {TOKEN_VARIABLE: ""})
    assert "--port" in refusal(environment(database), urlsplit(words_bridge.url).port)
    assert not database.parent.exists()


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE documents (body)")


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (foreign, DATABASE_VARIABLE),
        (newer, "newer version"),
        (lambda path: path.write_text("my notes"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff")), "damaged"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_untouched(start, database, spoil, cause):
    start().stop()
    spoil(database)
    before = database.read_bytes()

    assert cause in refusal(environment(database))
    assert database.read_bytes() == before


def test_every_acknowledged_write_survives_a_kill(start):
    bridge, acknowledged = start(), []

    def write(writer):
        with suppress(OSError, HTTPException, ValueError):
            for number in count():
                bridge.memory("u").add(record(f"{writer}-{number}", f"parcel{writer}x{number} arrived"))
                acknowledged.append(f"{writer}-{number}")

    with ThreadPoolExecutor() as pool:
        pool.map(write, range(4))
        until(lambda: len(acknowledged) > 80)
        bridge.process.kill()
    memory = start().memory("u")

    assert set(acknowledged) <= set(memory.ids())
    assert all(name in memory.search(f"parcel{name.replace('-', 'x')} ") for name in acknowledged[-10:])


def test_a_lock_is_a_server_error_that_passes(start, database):
    bridge = start()
    memory = bridge.memory()
    memory.add(record("a", "the lighthouse is green"))
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert memory.post("remember-many", records=[record("b", "confidential walrus")])[0] == 503
        assert "green" in memory.recall("lighthouse")

    assert memory.add(record("b", "confidential walrus")) == 1
    assert "walrus" not in bridge.stop()


@pytest.mark.skipif(not psutil.LINUX, reason="limits the file size of another process")
def test_a_full_disk_is_a_server_error_and_stores_nothing(start):
    bridge = start()
    memory, process = bridge.memory(), psutil.Process(bridge.process.pid)
    large = record("large", "overflowing words " * 20_000)
    memory.add(record("small", "fits"))
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (200_000, limits[1]))

    assert memory.post("remember-many", records=[large])[0] == 503
    assert memory.ids() == ["small"]
    process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert memory.add(large) == 1
