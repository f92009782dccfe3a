"""One daemon for any number of dsh processes, however they start and end."""

import os
import signal
import threading

import pytest

from tests.end_to_end.scene import FACT, QUESTION, our_bytes, pairs, prompts, recalled
from tests.support.dsh import Dsh
from tests.support.home import ThrowawayHome
from tests.support.host import Host
from tests.support.model import Reply, ScriptedModel
from tests.support.waiting import wait_until


@pytest.mark.timeout(400)
def test_sixteen_at_once_share_one_daemon_and_one_bridge(new_dsh: Dsh, home: ThrowawayHome) -> None:
    new_dsh.headless("dsh sets itself up at its first start, which would be a race of its own.")
    home.write_row()
    tasks = [f"Task {number} is done." for number in range(16)]
    children = [new_dsh.start_headless(task) for task in tasks]
    wait_until(lambda: not any(child.running for child in children), "every dsh to exit", timeout=300)

    assert {(child.wait(), child.stdout, child.stderr) for child in children} == {(0, "Noted.\n", "")}
    assert sorted(prompts(home.wait_for_records(16))) == sorted(tasks)
    daemon = home.daemon()
    assert set(home.processes()) == {daemon, *daemon.children(recursive=True)}
    [backend] = home.status()["backends"]
    assert backend["restarts"] == 0
    events = [entry["event"] for entry in home.log()]
    assert (events.count("started"), events.count("bridge ready")) == (1, 1)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "closed terminal"])
def test_the_daemon_outlives_the_dsh_that_started_it(
    new_dsh: Dsh, home: ThrowawayHome, model: ScriptedModel, how: signal.Signals
) -> None:
    """A terminal signals the whole process group, here in the middle of a turn, which then never ends."""
    home.write_row()
    release = threading.Event()
    model.script(Reply(until=release))
    first = new_dsh.start_headless("A turn that is cut short.")
    model.wait_for_request("A turn that is cut short.")
    other = Host(home)
    other.turn(FACT)
    daemon = home.daemon()
    ours = {daemon, *daemon.children(recursive=True)}

    os.killpg(first.pid, how)
    assert first.wait() != 0
    release.set()

    assert FACT in other.turn(QUESTION).recalled
    assert prompts(home.wait_for_prompt(QUESTION)) == [FACT, QUESTION]
    assert ours <= set(home.processes())


def test_the_daemon_is_brought_back(new_dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    """After an idle exit, and after a stop and a crash under a dsh that keeps running."""
    home.write_row(idleExitMs=0)
    new_dsh.headless(FACT)
    wait_until(lambda: not home.processes(), "the idle exit")

    running = new_dsh.start()
    running.session().say("After the idle exit.")
    home.run("stop")
    running.session().say("After the stop.")
    home.kill_daemon()
    running.session().say(QUESTION)

    assert FACT in recalled(model)
    assert prompts(home.wait_for_prompt(QUESTION)) == [FACT, "After the idle exit.", "After the stop.", QUESTION]


def test_a_turn_that_ended_without_a_daemon_is_recovered_from_the_log(dsh: Dsh, home: ThrowawayHome) -> None:
    """The daemon cannot be started again, and then the terminal closes, so only dsh's own log has the text."""
    command = home.root / "dsh-memory"
    command.symlink_to(home.program)
    home.write_row(command=str(command))
    running = dsh.start()
    session = running.session()
    command.unlink()
    home.kill_daemon()

    session.say(FACT)
    session.flush()
    running.child.stop(signal.SIGHUP)
    assert home.processes() == []
    [marker] = home.files.markers.iterdir()
    assert b"bluefin" not in marker.read_bytes() + our_bytes(home)

    home.write_row()
    assert FACT in Host(home).turn(QUESTION, reason="aborted").recalled
    assert pairs(home.export()) == [(FACT, "Noted.")]
    wait_until(lambda: not marker.exists(), "the marker to go")


def test_dsh_attaches_to_a_daemon_in_the_foreground(new_dsh: Dsh, home: ThrowawayHome) -> None:
    home.write_row()
    serve = home.spawn([home.program, "serve"])
    serve.wait_for(home.files.state_file.exists, "the daemon")
    new_dsh.headless(FACT)

    assert prompts(home.wait_for_records(1)) == [FACT]
    assert home.daemon().pid == serve.pid
    assert serve.stop(signal.SIGINT) == 0
    assert home.processes() == []
