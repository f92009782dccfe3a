"""Who gets in, and how far."""

import asyncio
import http.client
import json
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import urlsplit

import aiohttp
import pytest

from sidecar.daemon.admission import HttpError
from sidecar.daemon.lifetime import Daemon
from sidecar.delivery.ledgers import Ledgers
from sidecar.frontends.web.routes import NOT_ADMITTED
from sidecar.frontends.web.visits import Visits
from sidecar.model.settings import parse_settings
from sidecar.service.caller import Caller, Service
from sidecar.service.table import TABLE
from tests.frontends.web.browser import Client
from tests.support.home import ThrowawayHome
from tests.support.waiting import PATIENCE_SECONDS


class Site:
    def __init__(self, home: ThrowawayHome, client: Client) -> None:
        self.home, self.client, self.url = home, client, client.connection.daemon.url

    def request(self, method, path, secret="", body=None, **headers) -> tuple[http.client.HTTPResponse, bytes]:
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_SECONDS)) as connection:
            content = json.dumps(body or {}) if method == "POST" else None
            connection.request(method, path, content, {"Authorization": f"Bearer {secret}", **headers})
            response = connection.getresponse()
            return response, response.read()

    def post(self, path, secret, body=None, **headers) -> int:
        return self.request("POST", path, secret, body, **headers)[0].status

    def code(self) -> str:
        return urlsplit(self.client.link(self.home.project)).fragment

    def bearer(self, code: str | None = None) -> str:
        return json.loads(self.request("POST", "/ui/enter", code or self.code())[1])["bearer"]


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    with ThrowawayHome(tmp_path_factory.mktemp("access")) as home:
        home.write_row()
        with closing(Client(home)) as client:
            yield Site(home, client)


def test_the_command_prints_the_link_and_hands_it_to_the_browser(site: Site) -> None:
    opened, program = site.home.scratch / "opened", site.home.scratch / "browser"
    program.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    program.chmod(0o700)

    assert site.home.run("ui", "--no-open", env={"BROWSER": str(program)}).stdout.startswith(f"{site.url}/#")
    assert not opened.exists()
    assert site.home.run("ui", env={"BROWSER": str(program)}).stdout == opened.read_text()


def test_a_code_buys_one_bearer_and_nothing_else(site: Site) -> None:
    code = site.code()
    assert site.post("/ui/api/health", code) == 401
    bearer = site.bearer(code)
    assert site.post("/ui/api/health", bearer) == 200
    assert site.post("/ui/enter", code) == 401
    assert site.post("/ui/enter", bearer) == 401


def test_every_operation_needs_the_bearer(site: Site) -> None:
    for secret in ("", "é", "0" * 32):
        assert {site.post(f"/ui/api/{name}", secret) for name, entry in TABLE.items() if entry.on_page} == {401}


def test_the_bearer_opens_no_other_route(site: Site) -> None:
    bearer = site.bearer()
    routes = "ui panel/file panel/operation attach turn recall command variables status stop list forget queue/drop"
    assert {site.post(f"/v1/{route}", bearer) for route in routes.split()} == {401}
    assert {site.post(f"/ui/api/{route}", bearer) for route in ("stop", "move", "queue/drop")} == {404}


def test_other_sites_are_refused_even_with_the_bearer(site: Site) -> None:
    bearer = site.bearer()
    assert site.post("/ui/api/health", bearer, Origin="http://127.0.0.1:1") == 403
    assert site.post("/ui/api/health", bearer, Host="rebound.example") == 403


async def test_the_socket_admits_only_a_bearer_from_the_pages_origin(site: Site) -> None:
    async with aiohttp.ClientSession() as session:
        for secret, answer in ((site.code(), NOT_ADMITTED), (site.bearer(), "admitted")):
            async with session.ws_connect(f"{site.url}/ui/stay") as socket:
                await socket.send_str(secret)
                assert (await socket.receive()).data == answer
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await session.ws_connect(f"{site.url}/ui/stay", origin="http://127.0.0.1:1")


def test_neither_secret_reaches_the_disk(site: Site) -> None:
    code = site.code()
    bearer = site.bearer(code)
    assert site.post("/ui/api/remember", bearer, {"text": "Deploy on Tuesdays."}) == 200
    written = b"".join(file.read_bytes() for file in site.home.path.rglob("*") if file.is_file())
    assert b"Deploy on Tuesdays." in written
    assert code.encode() not in written
    assert bearer.encode() not in written


def test_the_page_loads_only_its_own_files_and_cannot_be_framed(site: Site) -> None:
    response, _ = site.request("GET", "/")
    policy = dict(rule.split(" ", 1) for rule in response.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["trusted-types"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert response.headers["Cache-Control"] == "no-store"
    assert "Set-Cookie" not in response.headers


@pytest.mark.parametrize("name", ["../routes.py", "..%2Froutes.py", "..%5Croutes.py", "%00", "missing.js"])
def test_no_other_file_is_served(site: Site, name: str) -> None:
    assert site.request("GET", f"/ui/static/{name}")[0].status == 404


@pytest.mark.parametrize(
    ("operation", "body", "status"),
    [
        ("forget", {}, 400),
        ("forget", {"ids": None, "allWorkspaces": True}, 400),
        ("forget", {"ids": ["unknown"]}, 410),
        ("list", {"cursor": "later"}, 400),
        ("list", {"workspace": "two\nlines"}, 400),
        ("list", {"userId": "somebody else"}, 400),
        ("search", {"text": 7}, 400),
        ("search", {"text": " "}, 422),
        ("remember", {"text": "x" * 100_001}, 422),
    ],
)
def test_a_bad_request_is_refused(site: Site, operation: str, body: dict, status: int) -> None:
    assert site.post(f"/ui/api/{operation}", site.bearer(), body) == status


async def test_an_unspent_link_expires_and_lets_the_daemon_go(home: ThrowawayHome) -> None:
    home.files.prepare()
    settings = parse_settings({"mode": "memoryrouter", "apiKey": "k", "baseUrl": "http://127.0.0.1:1", "idleExitMs": 0})
    with closing(Ledgers(home.files.outbox)) as ledgers:
        daemon = Daemon(Service(home.files, ledgers))
        visits = Visits(daemon, link_seconds=0.05)
        async with daemon.attach(settings, {}, check=False) as client:
            code = visits.invite(Caller(daemon.service, client, str(home.project)))
        await asyncio.wait_for(daemon.stopping.wait(), PATIENCE_SECONDS)
        await daemon.service.backends.close(0)
    with pytest.raises(HttpError, match="dsh-memory ui"):
        visits.redeem(code)
