"""JSON over HTTP to one base URL, with the rules that keep a credential where it belongs."""

import json
import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from sidecar.backends.protocol import BackendError
from sidecar.model.errors import SettingsError
from sidecar.system.hosts import CA_VARIABLES, is_loopback

MAX_REPLY_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class Reply:
    """`body` is None unless it is a JSON object."""

    status: int
    headers: Mapping[str, str]
    body: dict[str, Any] | None
    empty: bool


@dataclass(frozen=True)
class Endpoint:
    session: aiohttp.ClientSession
    url: str
    token: str = field(repr=False)
    proxy: str | None = field(default=None, repr=False)
    trust: ssl.SSLContext | bool = True
    remedy: str = "check baseUrl and the network"

    async def request(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None, *, seconds: float
    ) -> Reply:
        """A POST if there is a body. A redirect is never followed."""
        try:
            async with self.session.request(
                "GET" if body is None else "POST",
                self.url + path,
                data=None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                headers={
                    "Authorization": f"Bearer {self.token}",
                    "Content-Type": "application/json",
                    **(headers or {}),
                },
                allow_redirects=False,
                proxy=self.proxy,
                ssl=self.trust,
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=min(seconds, 15), ceil_threshold=seconds + 1),
            ) as response:
                raw = bytearray()
                async for chunk in response.content.iter_any():
                    raw += chunk
                    if len(raw) > MAX_REPLY_BYTES:
                        raise BackendError(f"{self.url} sent a reply of over {MAX_REPLY_BYTES >> 20} MB")
        # The library's own messages can hold a proxy's password or a request's headers.
        except TimeoutError:
            raise BackendError(f"{self.url} did not answer within {seconds:g} s") from None
        except aiohttp.ClientSSLError:
            raise BackendError(f"{self.url} failed the TLS check; name its CA's file in SSL_CERT_FILE") from None
        except (aiohttp.ClientError, OSError) as error:
            through, remedy = (" through the proxy", "check the proxy") if self.proxy else ("", self.remedy)
            raise BackendError(f"cannot reach {self.url}{through} ({type(error).__name__}); {remedy}") from None
        if 300 <= response.status < 400:
            raise BackendError(
                f"{self.url} redirects, which a credential does not follow; set baseUrl to the final URL"
            )
        return Reply(response.status, response.headers, _json_object(raw), not raw)


def new_session() -> aiohttp.ClientSession:
    # Shorter than the idle timeout of Bun's server and Node's, so that a write does not meet a closing connection.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def remote(
    session: aiohttp.ClientSession, url: str, token: str, variables: Mapping[str, str], *, allow_insecure: bool
) -> Endpoint:
    """An endpoint that obeys the client's proxy and CA variables rather than the daemon's."""
    parts = urlsplit(url)
    if not (token.isascii() and token.isprintable()):
        raise SettingsError("the backend's token or key has characters that a header cannot carry; copy it again")
    local = is_loopback(parts.hostname or "")
    if parts.scheme == "http" and not local and not allow_insecure:
        raise SettingsError(
            f"baseUrl {url} would send the credential in clear; use https, or set allowInsecureHttp: true"
        )
    proxy = None if local else _proxy(parts.scheme, parts.netloc, variables)
    return Endpoint(session, url, token, proxy, _trust(variables) if parts.scheme == "https" else True)


def _proxy(scheme: str, netloc: str, variables: Mapping[str, str]) -> str | None:
    def named(kind: str) -> str:
        return variables.get(f"{kind}_proxy") or variables.get(f"{kind.upper()}_PROXY", "")

    proxy = named(scheme) or named("all")
    if not proxy or urllib.request.proxy_bypass_environment(netloc, {"no": named("no")}):  # type: ignore[attr-defined]
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise SettingsError(f"only http and https proxies are supported; name one in {scheme.upper()}_PROXY")
    return proxy


def _trust(variables: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for name in filter(variables.get, CA_VARIABLES):
        try:
            context.load_verify_locations(variables[name])
        except OSError:
            raise SettingsError(
                f"{name} does not name a readable file of PEM certificates; correct or unset it"
            ) from None
    return context


def _json_object(raw: bytearray) -> dict[str, Any] | None:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None
