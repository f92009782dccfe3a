"""The courier and the real outbox, over a backend whose timing and faults the test decides."""

import asyncio
import random

import pytest

from sidecar.backends.protocol import BackendError, Capabilities, DeniedError, Receipt, RefusedError
from sidecar.delivery.courier import Courier, Pace
from sidecar.delivery.outbox import BACKGROUND, Outbox
from sidecar.delivery.outbox_file import OutboxFile
from sidecar.model.record import Record
from sidecar.model.scope import Scope
from sidecar.model.turn import Turn
from sidecar.system.backoff import back_off

QUICK = Pace(first_retry=0.001, longest_retry=0.005, patience=0, second_chance=600)
A, B, C = (Scope("u", name, "dsh") for name in "abc")


class Scripted:
    capabilities = Capabilities(batch_size=4)
    stalled = None

    def __init__(self):
        self.stored, self.open, self.well = [], set(), True
        self.before = None

    async def store(self, scope, turns):
        ids = [turn.record.id for turn in turns]
        assert self.open.isdisjoint(ids)
        self.open.update(ids)
        try:
            if self.before:
                await self.before(ids)
        finally:
            self.open.difference_update(ids)
        self.stored += ids
        return Receipt(len(ids), 0)

    async def probe(self):
        if not self.well:
            raise BackendError("down")


class Rig:
    def __init__(self, database):
        self.outbox, self.backend = Outbox(database), Scripted()
        self.courier = Courier(self.outbox, "key", self.backend, lambda *_: None, QUICK)

    def add(self, scope, *ids, live=True):
        entries = [(scope, Turn(Record(id=each, kind="exchange", at="", user=each), {})) for each in ids]
        self.outbox.add("key", entries, live=live)
        self.courier.wake(scope.key if live else BACKGROUND)

    async def emptied(self, scope=None):
        assert await self.courier.emptied(scope.key if scope else BACKGROUND, 60)

    def fail(self, error, only=None):
        failures = []

        async def before(ids):
            if only in (None, *ids):
                failures.append(ids)
                raise error

        self.backend.before = before
        return failures

    def hold(self, held):
        release = asyncio.Event()

        async def before(ids):
            if held in ids:
                await release.wait()

        self.backend.before = before
        return release


@pytest.fixture
async def rig(tmp_path):
    database = OutboxFile(tmp_path / "outbox.sqlite")
    rig = Rig(database)
    yield rig
    await rig.courier.close()
    database.close()


@pytest.mark.parametrize("seed", range(12))
async def test_a_passed_barrier_means_that_all_earlier_writes_of_the_scope_are_stored_in_order(rig, seed):
    chance = random.Random(seed)

    async def unreliable(_ids):
        for _ in range(chance.randrange(6)):
            await asyncio.sleep(0)
        if chance.random() < 0.25:
            raise DeniedError("not now")

    async def client(scope, name):
        passes = 0
        for number in range(12):
            rig.add(scope, f"{scope.workspace}-{name}{number}")
            written[scope].append(f"{scope.workspace}-{name}{number}")
            earlier = list(written[scope])
            if chance.random() < 0.7 and await rig.courier.barrier(scope.key, 60):
                assert stored(scope)[: len(earlier)] == earlier
                passes += 1
        return passes

    def stored(scope):
        return [each for each in rig.backend.stored if each.startswith(scope.workspace)]

    rig.backend.before, written = unreliable, {A: [], B: [], C: []}
    assert sum(await asyncio.gather(*(client(scope, name) for scope in written for name in "xy"))) > 0
    for scope, ids in written.items():
        await rig.emptied(scope)
        assert stored(scope) == ids


async def test_a_slow_scope_holds_up_only_its_own_recalls_and_only_until_the_deadline(rig):
    release = rig.hold("a1")
    rig.add(A, "a1")
    rig.add(B, "b1")
    assert await rig.courier.barrier(B.key, 60)
    assert not await rig.courier.barrier(A.key, 0.01)
    release.set()
    assert await rig.courier.barrier(A.key, 60)


async def test_the_barrier_does_not_wait_for_a_backend_that_is_down_and_sees_it_come_back(rig):
    rig.backend.well = False
    rig.fail(BackendError("down"))
    rig.add(A, "a1")
    assert not await asyncio.wait_for(rig.courier.barrier(A.key, 600), 60)
    rig.backend.before = None
    assert await rig.courier.barrier(A.key, 60)


async def test_imports_go_behind_live_turns_and_hold_up_no_recall(rig):
    release = rig.hold("live")
    rig.add(A, "live")
    rig.add(B, "old", live=False)
    assert await rig.courier.barrier(B.key, 60)
    assert not await rig.courier.emptied(BACKGROUND, 0.05)
    release.set()
    await rig.emptied()
    assert rig.backend.stored == ["live", "old"]


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize(("error", "parked"), [(RefusedError("no"), "refused"), (BackendError("500"), "failing")])
async def test_one_bad_item_is_parked_and_takes_no_other_with_it(rig, error, parked, live):
    rig.fail(error, only="2")
    rig.add(A, "1", "2", "3", "4", live=live)
    await rig.emptied(A if live else None)
    assert rig.backend.stored == ["1", "3", "4"]
    assert [(item.id, item.parked, item.reason) for item in rig.outbox.waiting()] == [("2", parked, str(error))]

    rig.backend.before = None
    rig.courier.revive()
    await rig.emptied()
    assert ("2" in rig.backend.stored) == (parked == "failing")


@pytest.mark.parametrize(("error", "well"), [(BackendError("down"), False), (DeniedError("401"), True)])
async def test_an_outage_parks_nothing_however_long_it_lasts(rig, error, well):
    rig.backend.well = well
    failures = rig.fail(error)
    rig.add(A, "1", "2")
    while len(failures) < 20:
        assert not await rig.courier.barrier(A.key, 60)
    rig.backend.before = None
    await rig.emptied(A)
    assert rig.backend.stored == ["1", "2"]


async def test_a_drain_gives_up_on_a_dead_backend_and_keeps_the_items(rig):
    rig.fail(DeniedError("401"))
    rig.add(A, "live")
    rig.add(A, "old", live=False)
    await asyncio.wait_for(rig.courier.drain(600), 60)
    assert [item.id for item in rig.outbox.waiting()] == ["live", "old"]


async def test_the_ledger_knows_what_was_queued_delivered_or_forgotten(rig):
    rig.add(A, "delivered")
    await rig.emptied(A)
    rig.hold("queued")
    rig.add(A, "queued")
    rig.outbox.forget(["forgotten"])
    ids = ["delivered", "queued", "forgotten", "new"]
    assert rig.outbox.unseen("key", ids) == {"new"}
    assert rig.outbox.unseen("another", ids) == {"delivered", "queued", "new"}


def test_the_wait_stays_capped_through_years_of_outage():
    assert 20 < back_off(10**9, 0.1, 30) <= 30
