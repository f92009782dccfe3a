import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.bridge import Bridge
from tests.support.dsh import NEW, OLD, Dsh
from tests.support.home import ThrowawayHome
from tests.support.model import ScriptedModel
from tests.support.postgres import NoPostgresError, Postgres
from tests.support.proxy import Proxy


def pytest_report_header() -> str:
    return f"SQLite {sqlite3.sqlite_version}, dsh {NEW} and {OLD}"


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("goodmemory") and not shutil.which("goodmemory-http-bridge"):
        pytest.skip("goodmemory-http-bridge is not on PATH")


@pytest.fixture
def home(tmp_path: Path) -> Iterator[ThrowawayHome]:
    with ThrowawayHome(tmp_path) as home:
        yield home
        # pytest shows this only for a test that failed.
        if home.files.log_file.is_file():
            print(home.files.log_file.read_text("utf-8", "replace")[-20_000:])


@pytest.fixture
def model() -> Iterator[ScriptedModel]:
    with ScriptedModel() as model:
        yield model


@pytest.fixture(params=[NEW, OLD])
def dsh(request: pytest.FixtureRequest, model: ScriptedModel, home: ThrowawayHome) -> Dsh:
    """Each supported version of the real dsh."""
    return Dsh(home, model, request.param)


@pytest.fixture
def new_dsh(model: ScriptedModel, home: ThrowawayHome) -> Dsh:
    """The real dsh, where its version makes no difference."""
    return Dsh(home, model, NEW)


@pytest.fixture
def bridge(home: ThrowawayHome) -> Bridge:
    return Bridge(home)


@pytest.fixture
def proxy(bridge: Bridge) -> Iterator[Proxy]:
    """Stands before a real bridge; use it with `home.write_row(mode="external", baseUrl=proxy.url)`."""
    with Proxy(bridge.url) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """Shared by tests, each with a database of its own."""
    try:
        server = Postgres(fsync=False)
    except NoPostgresError as error:
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(str(error))
    with server:
        yield server
