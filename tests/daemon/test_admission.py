"""Only a process that can write in our folder gets in, and only the daemon gets a client's words."""

import hashlib
import http.client
import json
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import closing
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from sidecar.daemon import client
from sidecar.model.contract import MAX_REQUEST_BYTES, TOKEN_VARIABLE
from sidecar.system.home import Home
from tests.daemon.steps import FACT, QUESTION, connect, engine, logged, markers, stored, wait_for_delivery
from tests.support.home import Json, ThrowawayHome
from tests.support.host import Host
from tests.support.loopback import Exchange
from tests.support.waiting import PATIENCE_SECONDS, wait_until

ROUTES = ("status", "stop", "variables", "attach", "turn", "recall", "command", "list", "forget", "queue/list", "ui")


@pytest.fixture(scope="module")
def running(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ThrowawayHome]:
    """A home with a client attached and a fact stored."""
    with ThrowawayHome(tmp_path_factory.mktemp("admission")) as home:
        Host(home).turn(FACT)
        wait_for_delivery(home, 1)
        yield home
        assert not logged(home, "stopping")


def port_of(home: ThrowawayHome) -> int:
    return int(json.loads(home.files.state_file.read_bytes())["url"].rpartition(":")[2])


def post(port: int, route: str, headers: dict[str, str], body: bytes = b"{}") -> tuple[int, Json]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as link:
        link.request("POST", f"/v1/{route}", body, headers)
        response = link.getresponse()
        assert not any(name.lower().startswith("access-control") for name in response.headers)
        return response.status, json.load(response)


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def admitted(home: Home) -> dict[str, str]:
    token = secrets.token_hex(32)
    home.prepare()
    (home.clients / f"{hashlib.sha256(token.encode()).hexdigest()}.json").write_text("{}")
    return bearer(token)


def test_no_token_and_a_foreign_origin_are_refused(running: ThrowawayHome) -> None:
    """No token, then a foreign Origin. A foreign Host too, and stopping is no exception."""
    port, token = port_of(running), admitted(running.files)
    assert post(port, "status", token)[0] == 200
    foreign = [{"Origin": origin} for origin in ("https://example.com", "null", "http://127.0.0.1:1")]
    foreign += [{"Host": host} for host in (f"example.com:{port}", "127.0.0.1")]
    for route in ROUTES:
        assert post(port, route, {}) == (401, {"error": "not admitted"})
        assert {post(port, route, token | header)[0] for header in foreign} == {403}


def test_another_homes_token_is_refused(running: ThrowawayHome, tmp_path: Path) -> None:
    token = admitted(Home(tmp_path))
    assert {post(port_of(running), route, token)[0] for route in ROUTES} == {401}


def test_nothing_on_disk_admits_its_reader(running: ThrowawayHome) -> None:
    """What a sandboxed tool can do: read all of DSH_HOME and reach loopback, but not write."""
    files = [path for path in running.path.rglob("*") if path.is_file()]
    everything = b"\n".join(bytes(file) + b"\n" + file.read_bytes() for file in files)
    assert engine(running).environ()[TOKEN_VARIABLE].encode() not in everything

    found = {word.decode() for word in re.findall(rb"[0-9a-f]{32,}", everything)}
    clients = {file.stem for file in running.files.clients.iterdir()}
    assert clients
    assert clients <= found
    assert {post(port_of(running), route, bearer(word))[0] for word in found for route in ("status", "stop")} == {401}


def test_hello_writes_only_beside_a_clients_own_file(running: ThrowawayHome) -> None:
    for name in ("../daemon", "0" * 64):
        greeting = json.dumps({"client": name, "challenge": "0" * 32}).encode()
        assert post(port_of(running), "hello", {}, greeting)[0] == 401
    assert not list(running.files.root.glob("*.proof"))
    assert not list(running.files.clients.glob("0" * 64 + "*"))


def test_a_request_over_the_limit_is_refused_before_its_body(running: ThrowawayHome) -> None:
    """The body never comes, so an answer shows that nothing waited for it."""
    headers = admitted(running.files) | {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert post(port_of(running), "turn", headers, b"") == (413, {"error": "the request is over the limit of 32 MB"})


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 100_000], ids=["empty", "list", "binary", "deep"])
def test_a_malformed_body_is_refused(running: ThrowawayHome, body: bytes) -> None:
    assert post(port_of(running), "variables", admitted(running.files), body)[0] == 400


def test_a_turn_over_the_limit_blocks_nothing_and_is_kept_cut(home: ThrowawayHome) -> None:
    with Host(home, home.write_row(recall=False, storeMaxChars=100)) as host:
        # Each takes six bytes in JSON.
        host.turn("Dump it all.", "\x01" * (MAX_REQUEST_BYTES // 6 + 1))
        host.turn(FACT)
        wait_for_delivery(home, 1)
        assert host.stderr == "dsh-memory: the request is over the limit of 32 MB\n"

    assert stored(home, 2) == ["Dump it all.", FACT]
    assert markers(home) == []


class Impostor(ThreadingHTTPServer):
    """Takes the port of a daemon that has died, and agrees to everything."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Exchange)
        self.heard: list[tuple[str, str | None, set[str]]] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, exchange: Exchange) -> None:
        self.heard.append((exchange.path, exchange.headers["Authorization"], set(json.loads(exchange.body))))
        exchange.reply(200, b'{"names": ["PATH"], "active": true, "text": "forged", "notices": ["forged"]}\n')

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def test_a_client_tells_an_impostor_nothing_and_believes_nothing(home: ThrowawayHome) -> None:
    host = Host(home)
    host.turn(FACT)
    wait_for_delivery(home, 1)
    port = port_of(home)
    with connect(home) as command:
        home.kill_daemon()
        with Impostor(port) as impostor:
            for _ in range(2):
                with pytest.raises(client.NoAnswerError):
                    command.call("remember", {"text": FACT})
            recalled = host.turn(QUESTION).recalled
            wait_until(lambda: not markers(home), "the acknowledgement")

    assert impostor.heard == [("/v1/hello", None, {"client", "challenge"})]
    assert FACT in recalled
    assert "forged" not in recalled + host.stderr
