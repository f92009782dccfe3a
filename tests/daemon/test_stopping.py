"""However the daemon ends, it delivers what it can and leaves nothing behind."""

import signal
import time

import pytest

from tests.daemon.steps import FACT, backend, engine, frozen, logged, markers, numbered, stored, wait_for_delivery
from tests.support.home import ThrowawayHome
from tests.support.host import Host
from tests.support.waiting import wait_until


def test_sigterm_delivers_fifty_pending_writes(home: ThrowawayHome) -> None:
    host = Host(home, home.write_row(recall=False)).ready()
    with frozen(engine(home)):
        for task in numbered(50):
            host.turn(task)
        wait_until(lambda: backend(home)["pending"] == 50, "a backlog")
        host.close()
        home.daemon().terminate()
        wait_until(lambda: logged(home, "stopping"), "the drain")

    wait_until(lambda: not home.processes(), "every process to end")
    assert (backend(home)["kept"], backend(home)["pending"]) == (50, 0)
    assert sorted(stored(home, 50)) == sorted(numbered(50))


def test_stop_gives_up_on_a_frozen_bridge_and_the_next_daemon_delivers(home: ThrowawayHome) -> None:
    with Host(home, home.write_row(recall=False)).ready() as host:
        engine(home).suspend()
        host.turn(FACT)
        wait_until(lambda: not markers(home), "the acknowledgement")

    home.run("stop")
    assert home.processes() == []
    assert backend(home)["pending"] == 1

    home.spawn([home.program, "daemon"], cwd=home.files.root)
    assert stored(home, 1) == [FACT]


def test_stop_returns_when_everything_is_gone_even_from_a_suspended_daemon(home: ThrowawayHome) -> None:
    with Host(home) as host:
        host.turn(FACT)
    home.daemon().suspend()

    assert home.run("stop").stdout == "Stopped.\n"
    assert home.processes() == []
    assert logged(home, "stopped")
    assert [*home.files.root.glob("bridge-*"), *home.files.clients.iterdir()] == []
    assert not home.files.state_file.exists()
    assert "not running" in home.run("stop").stdout


def test_stop_finds_a_daemon_that_is_still_starting(home: ThrowawayHome) -> None:
    starting = home.spawn([home.program, "daemon"])
    starting.wait_for(home.files.state_file.exists, "the state file")

    assert home.run("stop").stdout == "Stopped.\n"
    assert home.processes() == []


@pytest.mark.parametrize(("idle_ms", "how"), [(0, signal.SIGKILL), (1500, signal.SIGTERM)])
def test_the_daemon_leaves_after_its_last_client(home: ThrowawayHome, idle_ms: int, how: signal.Signals) -> None:
    home.write_row(idleExitMs=idle_ms)
    first, last = Host(home).ready(), Host(home).ready()
    first.close()
    last.turn(FACT)
    wait_for_delivery(home, 1)
    assert not logged(home, "stopping")

    began = time.monotonic()
    last.child.stop(how)
    [stopping] = wait_until(lambda: logged(home, "stopping"), "the idle exit")
    assert time.monotonic() - began >= idle_ms / 1000
    assert stopping["why"] == "idle"
    wait_until(lambda: not home.processes(), "every process to end")
    assert list(home.files.clients.iterdir()) == []


def test_status_starts_nothing_and_writes_nothing(home: ThrowawayHome) -> None:
    home.write_row()
    assert home.status() == {"daemon": None, "backends": []}
    assert home.processes() == []
    assert not home.files.root.exists()
