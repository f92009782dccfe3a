"""The supervisor against a Node launcher with a real Bun child."""

import asyncio
import functools
import signal
import time

import pytest

from sidecar.backends import bridge, plan
from sidecar.backends.protocol import BackendError, StartError
from sidecar.backends.supervision import guard
from sidecar.backends.supervision.supervisor import Patience, Supervisor
from sidecar.delivery import destination
from sidecar.delivery.courier import STRIKES, Courier, Pace
from tests.backends.rig import until
from tests.backends.standin import GOODMEMORY


@pytest.fixture
def patience(monkeypatch):
    def set_patience(**seconds):
        monkeypatch.setattr(plan, "Supervisor", functools.partial(Supervisor, patience=Patience(**seconds)))

    return set_patience


async def give_up_on(recall, standin):
    """As a turn does at its deadline, once the bridge has the request."""
    before, task = len(standin.asked), asyncio.create_task(recall)
    await until(lambda: len(standin.asked) > before)
    task.cancel()


@pytest.mark.parametrize("victim", ["guard", "launcher", "bun"])
async def test_whichever_process_is_killed_the_rest_go_and_a_new_bridge_takes_over(rig, standin, victim):
    standin.script(bunOutlivesLauncher=True)
    client = await rig.attach(GOODMEMORY)
    old = standin.tree()

    old[victim][0].kill()
    await until(lambda: len(standin.heard("start")) == 2)
    await client.say("after the kill")

    new = standin.tree()
    assert {role: len(processes) for role, processes in new.items()} == {"guard": 1, "launcher": 1, "bun": 1}
    assert not any(new[role] == old[role] for role in old)
    assert standin.written == ["after the kill"]
    status = await client.status()
    assert (status["state"], status["restarts"], status["pid"]) == ("ready", 1, new["launcher"][0].pid)
    assert len({start["env"]["GOODMEMORY_HTTP_BRIDGE_TOKEN"] for start in standin.heard("start")}) == 2


async def test_a_bridge_that_crashes_at_each_start_backs_off_and_is_tried_again_when_asked(rig, standin):
    standin.script(crash="the index is broken")
    line = "the bridge exited with code 1 while starting: the index is broken; mend that, or use the built-in engine"
    with pytest.raises(StartError, match=f"^{line}"):
        await rig.attach(GOODMEMORY)
    client = await rig.attach(GOODMEMORY, check=False)
    client.queue("waits for the bridge")
    await until(lambda: len(standin.heard("start")) >= 5)
    began = time.monotonic()
    await until(lambda: len(standin.heard("start")) >= 6)

    assert time.monotonic() - began > 1
    with pytest.raises(StartError):
        await client.recall("anything")
    status = await client.status()
    assert (status["state"], status["pending"], status["parked"]) == ("failed", 1, 0)
    assert status["lastError"].startswith(line)

    standin.script()
    await rig.attach(GOODMEMORY)
    await client.settled()
    assert standin.written == ["waits for the bridge"]
    assert (await client.status())["lastError"] is None


async def test_a_bridge_that_crashes_soon_after_each_start_is_reported(rig, standin):
    standin.script(crashWhenUp=True)
    client = await rig.attach(GOODMEMORY, check=False)

    await until(lambda: "exited with code 3 soon after each start" in (client.destination.last_error or ""))
    assert len(standin.heard("start")) >= 3


async def test_a_write_that_kills_the_bridge_is_parked_and_the_next_arrives(rig, standin, patience, monkeypatch):
    patience(longest_restart=0.1)
    monkeypatch.setattr(destination, "Courier", functools.partial(Courier, pace=Pace(longest_retry=0.1, patience=0)))
    standin.script(dieOf="poison")
    client = await rig.attach(GOODMEMORY)

    poison = client.queue("poison")
    await client.say("harmless")

    assert [(item.id, item.parked) for item in client.backlog] == [(poison, "failing")]
    assert standin.written == ["poison"] * STRIKES + ["harmless"]


async def test_a_frozen_bridge_is_replaced_and_gets_its_write_again(rig, standin, patience):
    patience(frozen=0.5)
    client = await rig.attach(GOODMEMORY)
    [bun] = standin.tree()["bun"]
    standin.script(holdWrites=True)
    client.queue("caught by the freeze")
    await until(lambda: standin.written)
    bun.send_signal(signal.SIGSTOP)

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(client.recall("anything"), 0.1)
    await until(lambda: len(standin.heard("start")) == 2)
    standin.script()
    await client.settled()

    assert bun not in standin.tree()["bun"]
    assert standin.written == ["caught by the freeze"] * 2


async def test_a_command_does_not_wait_for_ever_on_a_frozen_bridge(rig, standin, patience):
    patience(frozen=0.5)
    client = await rig.attach(GOODMEMORY)
    standin.tree()["bun"][0].send_signal(signal.SIGSTOP)

    with pytest.raises(BackendError):
        await client.listed()
    await until(lambda: len(standin.heard("start")) == 2)


async def test_a_rebuilding_bridge_is_neither_killed_nor_buried(rig, standin, patience, monkeypatch):
    patience(frozen=1)
    monkeypatch.setattr(bridge, "SLOW_RECALL_SECONDS", 0.2)
    client = await rig.attach(GOODMEMORY)
    standin.script(rebuild=True)
    await give_up_on(client.recall("starts the rebuild"), standin)
    await until(lambda: client.destination.backend.stalled)
    checks, began = len(standin.heard("healthz")), time.monotonic()

    written = []
    while time.monotonic() - began < 2:
        written.append(f"turn {len(written)}")
        client.queue(written[-1])
        async with asyncio.timeout(5):
            assert not await client.destination.courier.barrier(client.scope().key, 30)
            with pytest.raises(BackendError, match="busy or frozen"):
                await client.recall("during the rebuild")
        await asyncio.sleep(0.3)
    status = await client.status()
    assert (status["state"], status["pending"]) == ("busy", len(written))
    assert "uses rules-only" in status["notes"][0]

    standin.script()
    await client.settled()
    assert standin.written == written
    assert [body["query"] for body in standin.asked] == ["starts the rebuild"]
    assert len(standin.heard("healthz")) - checks <= 2
    assert len(standin.heard("start")) == 1

    await rig.restart()
    client = await rig.attach(GOODMEMORY)
    assert "asked with rules-only" in (await client.recall("later")).text
    assert "asked with auto" in (await client.recall("later", folder="small")).text
    chosen = await rig.attach(GOODMEMORY | {"recallStrategy": "hybrid"})
    assert "asked with hybrid" in (await chosen.recall("later")).text


async def test_a_bridge_that_stays_busy_for_good_is_replaced_in_the_end(rig, standin, patience):
    patience(frozen=0.5, busy=0.5)
    client = await rig.attach(GOODMEMORY)
    standin.script(rebuild=True)
    await give_up_on(client.recall("never ends"), standin)

    await until(lambda: len(standin.heard("start")) == 2)
    await client.say("goes on")
    assert len(standin.tree()["bun"]) == 1


async def test_a_slow_write_is_sent_once_and_nothing_restarts(rig, standin, patience):
    """A write takes many times as long as the supervisor waits for a frozen bridge."""
    patience(frozen=1)
    client = await rig.attach(GOODMEMORY | {"requestTimeoutMs": 200})
    standin.script(holdWrites=True)
    client.queue("slow")
    await until(lambda: standin.written)

    began = time.monotonic()
    while time.monotonic() - began < 3:
        assert (await asyncio.wait_for(client.status(), 5))["restarts"] == 0
        await asyncio.sleep(0.3)
    assert (await client.status())["state"] == "busy"
    standin.script()
    await client.settled()

    assert standin.written == ["slow"]
    assert len(standin.heard("start")) == 1


async def test_closing_ends_a_bridge_that_ignores_sigterm_and_fails_its_open_requests(rig, standin):
    standin.script(ignoreSigterm=True, bunOutlivesLauncher=True, rebuild=True)
    client = await rig.attach(GOODMEMORY)
    recall = asyncio.create_task(client.recall("open at the end"))
    await until(lambda: standin.asked)
    began = time.monotonic()

    await client.destination.backend.close()

    assert standin.tree() == {}
    assert time.monotonic() - began >= guard.GRACE_SECONDS
    assert not list(rig.home.files.root.glob("bridge-*"))
    with pytest.raises(BackendError, match="the bridge was stopped"):
        await recall
