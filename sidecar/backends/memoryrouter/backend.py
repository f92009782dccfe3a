"""The hosted MemoryRouter API. Some of its replies repeat the key, so none is ever quoted."""

import contextlib
import email.utils
import re
import time
from collections.abc import Sequence
from typing import Any, NoReturn

from sidecar.backends import opaque
from sidecar.backends.http import Endpoint, Reply
from sidecar.backends.protocol import BackendError, DeniedError, Library, Query, Recalled, Receipt, RefusedError
from sidecar.dsh.fold import Exchange, short_id
from sidecar.model.errors import UnsupportedError
from sidecar.model.settings import RouterSettings, recall_timeout_ms
from sidecar.model.untyped import Hit, ListRecords, Page, Record, Selection, Workspace
from sidecar.service.workspaces import Scope

LONGEST_HOLD_SECONDS = 3600


class MemoryRouter:
    batch_size = 1
    after_forgetting = None

    def __init__(self, endpoint: Endpoint, settings: RouterSettings) -> None:
        self._endpoint, self._seconds = endpoint, settings.store_timeout_ms / 1000
        self._key_setting = "apiKey" if settings.api_key else settings.api_key_env
        self._held_until, self._held_for = 0.0, ""

    @property
    def stalled(self) -> str | None:
        return self._held_for if time.monotonic() < self._held_until else None

    def start(self) -> None:
        pass

    async def check(self) -> None:
        """An outage must not stop dsh from starting, and a bad key shows at the first request."""

    async def probe(self) -> None:
        await self._request("stats", None, None, self._seconds)

    async def store(self, scope: Scope, exchanges: Sequence[Exchange]) -> Receipt:
        [record] = [exchange.record for exchange in exchanges]
        if record["kind"] == "continuation":
            return Receipt(0, 0, outcome="skipped")
        texts = {"user": record["user"], "assistant": record["assistant"]}
        messages = [{"role": role, "content": text} for role, text in texts.items() if text.strip()]
        await self._request("ingest", scope, {"messages": messages}, self._seconds)
        return Receipt(1, 0, outcome="accepted")

    async def recall(self, query: Query) -> Recalled:
        settings = query.settings
        assert isinstance(settings, RouterSettings)
        body: dict[str, Any] = {"messages": [{"role": "user", "content": query.text}]}
        if settings.density != "default":
            body["density"] = settings.density
        if settings.recall_limit:
            body["context_limit"] = settings.recall_limit
        # A turn gives up first, and says so; this bounds `search --explain`.
        seconds = recall_timeout_ms(settings) / 1000 + self._seconds
        context = (await self._request("prepare", query.scope, body, seconds)).get("context")
        if not isinstance(context, str):
            return Recalled()
        # Our own frame takes the place of theirs, so that a cut cannot leave it open.
        inside = re.sub(r"</?memory_context>", "\n\n", context).strip()
        return Recalled(
            *opaque.fresh(re.split(r"\n[ \t\r]*\n", inside), query.exclude, settings.recall_max_chars, "\n\n")
        )

    async def library(self) -> Library:
        return self

    async def status(self) -> dict[str, Any]:
        return {"state": "ready"}

    async def close(self) -> None:
        pass

    async def search(self, scope: Scope, text: str, limit: int, *, everywhere: bool) -> list[Hit]:
        if everywhere:
            _cannot("search several vaults")
        reply = await self._request("search", scope, {"query": text, "limit": limit}, self._seconds)
        texts = [found.get("content") for found in reply.get("memories") or () if isinstance(found, dict)]
        return [
            {"record": _note(scope, text), "passage": text, "scores": {}} for text in texts if isinstance(text, str)
        ]

    async def page(self, scope: Scope, request: ListRecords) -> Page:
        _cannot("list or export memories")

    async def workspaces(self, scope: Scope) -> list[Workspace]:
        _cannot("list vaults")

    async def edit(self, scope: Scope, memory: str, user: str | None, assistant: str | None) -> Record | None:
        _cannot("edit memories")

    async def forget(self, scope: Scope, selection: Selection) -> list[str]:
        # Its one DELETE empties the core vault too, whichever vault is named.
        _cannot("forget single memories, sessions or workspaces")

    async def move(self, scope: Scope, workspace: str) -> int:
        _cannot("move memories")

    async def known(self, scope: Scope, ids: Sequence[str]) -> set[str] | None:
        return None

    def check_everywhere(self) -> None:
        raise UnsupportedError("MemoryRouter reads one vault at a time; with vault: core, every note is global")

    async def _request(self, route: str, scope: Scope | None, body: object, seconds: float) -> dict[str, Any]:
        if held := self.stalled:
            raise DeniedError(held)
        headers = {"X-Session-ID": scope.workspace} if scope and scope.workspace else {}
        reply = await self._endpoint.request(f"/v1/memory/{route}", body, headers, seconds=seconds)
        if 200 <= reply.status < 300:
            if reply.body is None and not reply.empty:
                raise BackendError(f"MemoryRouter's reply to {route} is not JSON (HTTP {reply.status}); check baseUrl")
            return reply.body or {}
        if reply.status in (401, 403):
            raise DeniedError(f"MemoryRouter refused the key (HTTP {reply.status}); check {self._key_setting}")
        if reply.status == 402:
            raise DeniedError("MemoryRouter asks for payment (HTTP 402); top up in its dashboard")
        if reply.status == 429 or (reply.status == 503 and "Retry-After" in reply.headers):
            self._held_until = time.monotonic() + min(_retry_after(reply), LONGEST_HOLD_SECONDS)
            self._held_for = (
                f"MemoryRouter takes no requests just now (HTTP {reply.status}); waiting as long as it asks"
            )
            raise DeniedError(self._held_for)
        what = f"{route}: HTTP {reply.status}"
        if reply.status in (400, 413, 422):
            raise RefusedError(f"MemoryRouter refused the request ({what})")
        raise BackendError(f"MemoryRouter failed ({what})" + ("; check baseUrl" if reply.status < 500 else ""))


def _retry_after(reply: Reply) -> float:
    """Seconds or a date in the header, else seconds in the body."""
    error = (reply.body or {}).get("error")
    value = reply.headers.get("Retry-After") or str(error.get("retry_after") if isinstance(error, dict) else "")
    with contextlib.suppress(ValueError):
        return float(value)
    with contextlib.suppress(ValueError):
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    return 1


def _note(scope: Scope, text: str) -> Record:
    return {
        "id": short_id(text),
        "kind": "note",
        "at": "",
        "workspace": scope.workspace,
        "session": None,
        "user": text,
        "assistant": "",
    }


def _cannot(what: str) -> NoReturn:
    raise UnsupportedError(f"MemoryRouter's API cannot {what}; use its web dashboard")
