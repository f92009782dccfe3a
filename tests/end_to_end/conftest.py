"""Starting dsh is slow, so the tests of a module that use `workspace` share one, each in a folder of its own."""

from collections.abc import Iterator

import pytest

from tests.end_to_end.scene import Workspace
from tests.support.dsh import NEW, OLD, Dsh, RunningDsh
from tests.support.home import ThrowawayHome
from tests.support.model import ScriptedModel

Shared = tuple[Dsh, RunningDsh, ScriptedModel]


@pytest.fixture(scope="module", params=[NEW, OLD])
def shared(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Shared]:
    with ScriptedModel() as model, ThrowawayHome(tmp_path_factory.mktemp("shared")) as home:
        home.write_row()
        dsh = Dsh(home, model, request.param)
        running = dsh.start()
        yield dsh, running, model
        assert running.close() == 0
        assert running.stderr == ""
        assert running.stray_output() == []


@pytest.fixture
def workspace(shared: Shared, request: pytest.FixtureRequest) -> Workspace:
    dsh, running, model = shared
    model.reset()
    return Workspace(dsh.home, running, model, dsh.home.folder(request.node.name))
