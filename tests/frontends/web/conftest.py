from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, expect

from tests.frontends.web.browser import Client, chromium
from tests.frontends.web.scene import Reader, Scene
from tests.support.bridge import Bridge
from tests.support.home import ThrowawayHome
from tests.support.proxy import Proxy
from tests.support.waiting import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


# No wider: while Playwright runs, its event loop keeps asynchronous tests from starting theirs.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser: Browser) -> Iterator[Callable[..., Page]]:
    """Opens a link in a new browser profile. An exception, a breach of the CSP or an outside request fails the test."""
    faults: list[str] = []

    def visit(link: str, **options: Any) -> Page:
        page = pages.enter_context(browser.new_page(**{"locale": "en-US", "timezone_id": "UTC", **options}))
        origin = link.partition("#")[0]
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text) if "Security Policy" in line.text else None)
        page.on("request", lambda request: None if request.url.startswith(origin) else faults.append(request.url))
        page.goto(link)
        return page

    with ExitStack() as pages:
        yield visit
    assert not faults


@pytest.fixture(params=["en", "zh"])
def read(request: pytest.FixtureRequest, visit: Callable[..., Page]) -> Callable[..., Reader]:
    """Runs a test in each language."""
    locale = {"en": "en-US", "zh": "zh-CN"}[request.param]
    return lambda link, **options: Reader(visit(link, locale=locale, **options), request.param)


@pytest.fixture(scope="module")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Scene]:
    with ThrowawayHome(tmp_path_factory.mktemp("page")) as home, Proxy(Bridge(home).url) as proxy:
        home.write_row(mode="external", baseUrl=proxy.url, requestTimeoutMs=60_000)
        with closing(Client(home)) as client:
            yield Scene(home, proxy, client)


@pytest.fixture
def scene(shared: Scene) -> Iterator[Scene]:
    yield shared
    shared.proxy.heal()
