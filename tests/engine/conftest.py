import pytest

from sidecar.engine import models
from tests.engine.bridge import Bridge, TeamBridge, environment


@pytest.fixture(scope="session")
def words_bridge(tmp_path_factory):
    """Shared by tests, each under a user of its own."""
    bridge = Bridge(environment(tmp_path_factory.mktemp("words") / "memory.sqlite"))
    yield bridge
    assert bridge.stop() == ""


@pytest.fixture(scope="session")
def model_files():
    """The default models by role, fetched once into the machine's cache."""
    return {role: models.fetch(name) for role, name in models.wanted(None).items()}


@pytest.fixture(scope="session")
def model_folder(model_files):
    return model_files["english"].tokenizer.parent


@pytest.fixture(scope="session")
def model_bridge(tmp_path_factory, model_files):
    bridge = Bridge(environment(tmp_path_factory.mktemp("model") / "memory.sqlite", ""))
    yield bridge
    assert bridge.stop() == ""


@pytest.fixture(scope="session")
def team_bridge(postgres):
    bridge = TeamBridge(postgres.database())
    yield bridge
    assert bridge.stop() == ""


@pytest.fixture(params=["words_bridge", "team_bridge"], ids=["sqlite", "postgres"])
def memory(request):
    """A test that takes this is part of the storage contract: it runs on both stores."""
    return request.getfixturevalue(request.param).memory()


@pytest.fixture
def database(tmp_path):
    return tmp_path / "测试 dir's (2)" / "memory.sqlite"


@pytest.fixture
def start(database):
    """Starts engines on this test's own file."""
    started = []

    def start(model="none", env=None, **options):
        started.append(Bridge(env or environment(database, model), **options))
        return started[-1]

    yield start
    for bridge in started:
        if not bridge.process.stdout.closed:
            bridge.stop()
