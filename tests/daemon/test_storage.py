"""Trouble with our own files gives one clear line and destroys nothing."""

import resource
import shutil
import sqlite3
import stat
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import pytest

from sidecar.system.log import FILE_BYTES, OLDER_FILES
from tests.daemon.steps import FACT, QUESTION, digests, engine, frozen, markers, numbered, stored, wait_for_delivery
from tests.support.home import ThrowawayHome
from tests.support.host import Host
from tests.support.waiting import wait_until

ROOM = "free some space or make it writable"


@pytest.fixture
def disk(home: ThrowawayHome) -> Iterator[Path]:
    """Our folder, as a small file system of its own."""
    folder = home.files.root
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a tmpfs needs root")
    try:
        yield folder
        home.run("stop")
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder: Path) -> Path:
    with suppress(OSError):
        (folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).total))
    return folder / "filler"


def refusal(home: ThrowawayHome, *command: str) -> str:
    result = home.run(*command, check=False)
    [line] = result.stderr.splitlines()
    assert (result.returncode, line.startswith("dsh-memory: ")) == (1, True)
    return line


def failed_activation(home: ThrowawayHome) -> str:
    host = Host(home)
    assert host.child.wait() != 0
    return host.stderr.splitlines()[0]


def remember_and_stop(home: ThrowawayHome) -> None:
    with Host(home) as host:
        host.turn(FACT)
        wait_for_delivery(home, 1)
    home.run("stop")


def test_turns_wait_out_a_full_disk(home: ThrowawayHome, disk: Path) -> None:
    host = Host(home, home.write_row(recallTimeoutMs=500))
    host.turn(FACT)
    wait_for_delivery(home, 1)
    # Larger than any room left inside the files.
    tasks = [f"{task} {'and so on ' * 9000}".strip() for task in numbered(3)]
    wait_until(lambda: not Path(f"{home.files.outbox}-wal").stat().st_size, "the scrub, which frees space")
    filler = fill(disk)
    for task in tasks:
        host.turn(task)
    wait_until(lambda: ROOM in host.stderr, "the complaint")

    assert ROOM in refusal(home, "export")
    daemon = home.daemon()
    home.run("stop")
    assert daemon not in home.processes()

    filler.unlink()
    host.turn(QUESTION)
    assert stored(home, 5) == [FACT, *tasks, QUESTION]
    assert all(line.startswith("dsh-memory: ") for line in host.stderr.splitlines())


def test_turns_wait_while_the_outbox_cannot_grow(home: ThrowawayHome) -> None:
    """A full disk that needs no root. The log cannot be written either."""
    host = Host(home, home.write_row(recall=False)).ready()
    daemon = home.daemon()
    soft, hard = daemon.rlimit(resource.RLIMIT_FSIZE)
    daemon.rlimit(resource.RLIMIT_FSIZE, (0, hard))
    for task in numbered(3):
        host.turn(task)
    wait_until(lambda: ROOM in host.stderr, "the complaint")
    assert len(markers(home)) == 3

    daemon.rlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert stored(home, 3) == numbered(3)
    assert home.daemon() == daemon
    assert len(host.stderr.splitlines()) == 1


def test_a_home_that_is_full_or_read_only_from_the_start_is_named(home: ThrowawayHome, disk: Path) -> None:
    remember_and_stop(home)
    filler = fill(disk)
    lines = [failed_activation(home), refusal(home, "export")]
    filler.unlink()
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    for line in (*lines, failed_activation(home), refusal(home, "export")):
        assert line.startswith(f"dsh-memory: cannot write in {disk}")
        assert line.endswith(ROOM)
    assert home.processes() == []

    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
    assert stored(home, 1) == [FACT]


def garble_the_header(data: bytes) -> bytes:
    return b"\xff" * 100 + data[100:]


def garble_the_tables(data: bytes) -> bytes:
    return data[:4096] + b"\xff" * (len(data) - 4096)


@pytest.mark.parametrize("garble", [garble_the_header, garble_the_tables])
def test_a_corrupt_outbox_is_named_and_left_alone(home: ThrowawayHome, garble: Callable[[bytes], bytes]) -> None:
    remember_and_stop(home)
    outbox = home.files.outbox
    outbox.write_bytes(garble(outbox.read_bytes()))
    before = digests(home.files.root, "*.sqlite*")

    for line in (failed_activation(home), refusal(home, "status")):
        assert f"the outbox {outbox} is corrupt" in line
    wait_until(lambda: not home.processes(), "the failed daemon to end")
    assert digests(home.files.root, "*.sqlite*") == before

    outbox.rename(home.root / "aside")
    assert [record["user"] for record in home.export()] == [FACT]


def test_an_outbox_of_a_newer_format_is_refused_untouched(home: ThrowawayHome) -> None:
    """As a newer daemon would leave it when killed: with turns that are only in the write-ahead log."""
    home.write_row()
    home.files.prepare()
    with closing(sqlite3.connect(home.scratch / "outbox.sqlite", isolation_level=None)) as newer:
        newer.executescript("PRAGMA user_version = 999; PRAGMA journal_mode = WAL; CREATE TABLE turns AS SELECT 'kept'")
        for file in home.scratch.glob("outbox.sqlite*"):
            shutil.copy(file, home.files.root)
    before = digests(home.files.root, "outbox.*")
    assert "outbox.sqlite-wal" in before

    for line in (failed_activation(home), refusal(home, "status")):
        assert "is from a newer dsh-memory" in line
    assert digests(home.files.root, "outbox.*") == before


def test_logs_rotate_and_every_file_is_private(home: ThrowawayHome) -> None:
    home.files.root.mkdir(mode=0o755)
    for ending in ("", *(f".{number}" for number in range(1, OLDER_FILES + 1))):
        log = Path(f"{home.files.log_file}{ending}")
        log.touch(0o600)
        log.write_text(f"old{ending}".ljust(FILE_BYTES - 1) + "\n")
    host = Host(home, home.write_row(recall=False)).ready()
    host.turn(FACT)
    wait_for_delivery(home, 1)

    with frozen(engine(home)), frozen(home.daemon()):
        host.turn(QUESTION)
        assert markers(home)
        paths = [home.files.root, *home.files.root.rglob("*")]
        modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    assert modes == {(True, 0o700), (False, 0o600)}
    older = sorted(home.files.root.glob("daemon.log.*"))
    assert [log.read_text().strip() for log in older] == ["old", *(f"old.{n}" for n in range(1, OLDER_FILES))]
    assert home.log()[0]["event"] == "started"
