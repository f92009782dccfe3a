"""Somebody else's bridge: TLS, proxies, redirects and tokens. The remote host exists only behind the test's proxy."""

import base64
import ssl
import subprocess
import threading

import pytest

from sidecar.backends import http
from sidecar.backends.protocol import BackendError, DeniedError
from sidecar.delivery import destination
from sidecar.model.errors import SettingsError
from tests.backends.recording import TOKEN, Replay, response
from tests.backends.rig import until
from tests.backends.tunnel import Tunnel
from tests.support.proxy import Fault, Proxy

REMOTE = "memory.invalid"
RIGHT = {"GOODMEMORY_HTTP_BRIDGE_TOKEN": TOKEN}
WRONG = {"GOODMEMORY_HTTP_BRIDGE_TOKEN": "made-up-wrong-token"}


def external(url, **settings):
    return {"mode": "external", "baseUrl": url, **settings}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("tls") / "bridge.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=bridge"
    names = f"subjectAltName=DNS:{REMOTE},IP:127.0.0.1"
    subprocess.run([*command.split(), "-addext", names, "-keyout", file, "-out", file], check=True, capture_output=True)
    return str(file)


@pytest.fixture
def secure(certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Replay("/team/memory", tls) as secure:
        yield secure


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
async def test_https_with_a_path_prefix_needs_a_trusted_certificate(rig, secure, certificate, variable):
    config = external(f"https://127.0.0.1:{secure.server_port}/team/memory/", tokenEnv="TEAM_TOKEN")
    with pytest.raises(BackendError, match="failed the TLS check; name its CA's file in SSL_CERT_FILE"):
        await rig.attach(config, TEAM_TOKEN=TOKEN)
    with pytest.raises(BackendError, match="failed the TLS check"):
        await rig.attach(config, TEAM_TOKEN=TOKEN, **{variable: "/nowhere.pem"})
    assert secure.requests == []

    client = await rig.attach(config, TEAM_TOKEN=TOKEN, **{variable: certificate})
    await client.say("over https")
    assert "5544" in (await client.recall("anything")).text
    paths = {request["path"].removeprefix("/team/memory") for request in secure.requests}
    assert paths == {"/healthz", "/memory/remember", "/memory/recall-context"}


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "all_proxy"])
async def test_a_remote_host_is_reached_through_the_proxy_which_sees_no_token(rig, secure, certificate, variable):
    with Tunnel(secure.server_port) as tunnel:
        proxy = {variable: f"http://me:made-up@{tunnel.address}", "NO_PROXY": "other.invalid"}
        client = await rig.attach(
            external(f"https://{REMOTE}/team/memory"), SSL_CERT_FILE=certificate, **RIGHT, **proxy
        )
        await client.say("through the proxy")

    assert len(secure.to("remember")) == 1
    assert tunnel.heads
    for head in tunnel.heads:
        assert head.startswith(f"CONNECT {REMOTE}:443 ")
        assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:made-up').decode()}" in head
        assert TOKEN not in head
    assert not any("proxy-authorization" in request["headers"] for request in secure.requests)


async def test_a_failing_or_unusable_proxy_is_named_without_its_password(rig):
    with Tunnel() as tunnel, pytest.raises(BackendError, match=r"through the proxy .*; check the proxy$") as caught:
        await rig.attach(external(f"https://{REMOTE}"), HTTPS_PROXY=f"me:made-up@{tunnel.address}", **RIGHT)
    assert "made-up" not in str(caught.value)


async def test_a_stale_ca_variable_is_passed_over(rig, secure, certificate):
    config = external(f"https://127.0.0.1:{secure.server_port}/team/memory")
    client = await rig.attach(config, SSL_CERT_FILE=certificate, NODE_EXTRA_CA_CERTS="/gone.pem", **RIGHT)
    await client.say("over https")
    assert len(secure.to("remember")) == 1


@pytest.mark.parametrize("mode", ["external", "memoryrouter"])
async def test_behind_a_socks_proxy_dsh_starts_and_turns_wait(rig, secure, certificate, mode):
    config = {"mode": mode, "baseUrl": f"https://{REMOTE}/team/memory"}
    variables = {"MEMORYROUTER_API_KEY": "made-up", "SSL_CERT_FILE": certificate, **RIGHT}
    with Tunnel(secure.server_port) as tunnel:
        client = await rig.attach(config, ALL_PROXY=f"socks5://me:made-up@{tunnel.address}", **variables)
        client.queue("waits")
        error = await until(lambda: client.destination.last_error)
        assert error.endswith("not SOCKS; name one in HTTPS_PROXY, or the host in NO_PROXY")
        assert (len(client.backlog), tunnel.heads) == (1, [])


async def test_no_proxy_is_obeyed():
    variables = {"HTTPS_PROXY": "http://127.0.0.1:9", "no_proxy": "other.invalid, .team.invalid"}
    async with http.new_session() as session:
        endpoints = [
            http.remote(session, f"https://{host}", TOKEN, variables, allow_insecure=False)
            for host in ("memory.team.invalid:8443", "localhost", "[::1]", "127.0.0.2", "steam.invalid")
        ]
    assert [endpoint.proxy for endpoint in endpoints] == [None, None, None, None, "http://127.0.0.1:9"]


async def test_a_token_goes_in_clear_to_a_remote_host_only_for_a_client_that_allows_it(rig, replay):
    with Tunnel(replay.server_port) as tunnel:
        refusal = "would send the credential in clear; use https, or set allowInsecureHttp: true$"
        for config in (external(f"http://{REMOTE}"), {"mode": "memoryrouter", "baseUrl": f"http://{REMOTE}"}):
            with pytest.raises(SettingsError, match=refusal):
                await rig.attach(config, MEMORYROUTER_API_KEY="made-up", **tunnel.variables)
        assert tunnel.heads == []

        await rig.attach(external(f"http://{REMOTE}", allowInsecureHttp=True), **tunnel.variables)
        assert tunnel.heads[0].startswith(f"GET http://{REMOTE}/healthz ")
        with pytest.raises(SettingsError, match=refusal):
            await rig.attach(external(f"http://{REMOTE}"), **tunnel.variables)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_is_not_followed(rig, replay, status):
    client = await rig.attach(external(replay.url))
    with Replay() as elsewhere:
        redirect = {"status": status, "body": {}, "headers": {"Location": f"{elsewhere.url}/memory/remember"}}
        replay.responses["remember"] = redirect
        client.queue("stays here")
        error = await until(lambda: client.destination.last_error)

    assert error.endswith("redirects, which a credential does not follow; set baseUrl to the final URL")
    assert elsewhere.requests == []
    assert len(client.backlog) == 1


async def test_activation_fails_with_its_cause(rig, replay):
    config = external(replay.url)
    with pytest.raises(SettingsError, match=r"^the bridge's token is missing; set UNSET in the environment"):
        await rig.attach(config | {"tokenEnv": "UNSET"})
    with pytest.raises(SettingsError, match="characters that a header cannot carry"):
        await rig.attach(config, GOODMEMORY_HTTP_BRIDGE_TOKEN="two\nlines")
    with pytest.raises(DeniedError, match="refused the token in GOODMEMORY_HTTP_BRIDGE_TOKEN; correct it"):
        await rig.attach(config, **WRONG)
    with pytest.raises(BackendError, match=r"is not a healthy memory bridge \(HTTP 404\); check baseUrl"):
        await rig.attach(external(f"{replay.url}/wrong"))
    replay.responses["healthz"] = response("healthz", contractVersion="phase-40")
    with pytest.raises(DeniedError, match="speaks contract phase-40, not phase-39"):
        await rig.attach(config)


async def test_the_check_waits_for_request_timeout_but_a_verified_bridge_is_not_asked_again(rig, replay):
    with Proxy(replay.url) as proxy:
        await rig.attach(external(proxy.url))
        proxy.inject("*", Fault(until=(release := threading.Event())))
        await rig.attach(external(proxy.url))
        hasty = await rig.attach(external(proxy.url, requestTimeoutMs=100))
        assert "did not answer within 0.1 s" in hasty.destination.notices()[0]
        with pytest.raises(BackendError, match=r"did not answer within 0\.1 s"):
            await rig.attach(external(f"{proxy.url}/never-verified", requestTimeoutMs=100))
        release.set()


async def test_a_corrected_token_drains_the_backlog_and_a_wrong_one_never_takes_its_place(rig, replay):
    """Three turns meet 401; status shows it, and the right token drains them and clears it."""
    client = await rig.attach(external(replay.url), check=False, **WRONG)
    for number in range(3):
        client.queue(f"turn {number}")
    await until(client.destination.notices)
    status = await client.status()
    assert (status["state"], status["pending"], status["parked"]) == ("failing", 3, 0)
    assert "refused the token in GOODMEMORY_HTTP_BRIDGE_TOKEN" in status["lastError"]

    corrected = await rig.attach(external(replay.url), check=False)
    assert (await corrected.recall("anything")).text
    await rig.attach(external(replay.url), check=False, **WRONG)
    await client.say("turn 3")

    assert [write["body"]["messages"][0]["content"] for write in replay.to("remember")] == [
        f"turn {n}" for n in range(4)
    ]
    assert (await client.status()).items() >= {"state": "ready", "pending": 0, "lastError": None}.items()


async def test_a_token_that_is_corrected_during_an_outage_is_taken_after_it(rig, replay, monkeypatch):
    monkeypatch.setattr(destination, "OFFER_SECONDS", 0.05)
    client = await rig.attach(external(replay.url), check=False, **WRONG)
    replay.responses["healthz"] = response("storage_failure_corrupt_database")
    client.queue("waits")
    await until(lambda: client.destination.last_error)
    await rig.attach(external(replay.url), check=False)

    replay.responses["healthz"] = response("healthz")
    await client.settled()
    assert len(replay.to("remember")) == 1
