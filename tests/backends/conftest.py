from collections.abc import AsyncIterator, Iterator

import pytest

from tests.backends.recording import TOKEN, Replay
from tests.backends.rig import Rig
from tests.backends.router import Router
from tests.backends.standin import StandIn
from tests.support.home import ThrowawayHome


@pytest.fixture
async def rig(home: ThrowawayHome) -> AsyncIterator[Rig]:
    rig = Rig(home)
    yield rig
    await rig.close()


@pytest.fixture
def router(home: ThrowawayHome) -> Iterator[Router]:
    with Router() as router:
        home.env["MEMORYROUTER_API_KEY"] = router.key
        yield router


@pytest.fixture
def standin(home: ThrowawayHome) -> StandIn:
    return StandIn(home)


@pytest.fixture
def replay(home: ThrowawayHome) -> Iterator[Replay]:
    home.env["GOODMEMORY_HTTP_BRIDGE_TOKEN"] = TOKEN
    with Replay() as replay:
        yield replay
