"""The backend for any bridge: managed or external, GoodMemory or the built-in engine."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeVar

from sidecar.backends.bridge.wire import Bridge
from sidecar.backends.builtin.library import EngineLibrary
from sidecar.backends.goodmemory.fragment import unseen_entries
from sidecar.backends.goodmemory.library import GoodMemoryLibrary
from sidecar.backends.goodmemory.writer import Writer
from sidecar.backends.protocol import BackendError, Library, Query, Recalled, Receipt
from sidecar.dsh.fold import Exchange, instant
from sidecar.model.settings import BridgeSettings
from sidecar.service.workspaces import Scope
from sidecar.system.log import log

SLOW_RECALL_SECONDS = 2.5
# With a request overdue and its health check unanswered for this long, a bridge is sent nothing more.
BLOCKED_SECONDS = 1.0

_BLOCKED = "the bridge is busy or frozen, so turns go on without memory and writes wait"

T = TypeVar("T")


class Source(Protocol):
    """Where the bridge comes from: a supervisor, or somebody else."""

    @property
    def current(self) -> Bridge | None: ...

    def start(self) -> None: ...

    async def bridge(self) -> Bridge: ...

    async def probe(self, seconds: float) -> None: ...

    def doubt(self) -> None: ...

    def status(self) -> dict[str, Any]: ...

    async def close(self) -> None: ...


class External:
    def __init__(self, bridge: Bridge, seconds: float) -> None:
        self.current, self._seconds = bridge, seconds

    def start(self) -> None:
        pass

    async def bridge(self) -> Bridge:
        if not self.current.verified:
            await self.current.verify(self._seconds)
        return self.current

    async def probe(self, seconds: float) -> None:
        await self.current.verify(seconds)

    def doubt(self) -> None:
        pass

    def status(self) -> dict[str, Any]:
        return {"state": "ready" if self.current.verified else "unchecked"}

    async def close(self) -> None:
        pass


class BridgeBackend:
    def __init__(
        self, source: Source, settings: BridgeSettings, slow_scopes: set[str], on_slow: Callable[[str], None]
    ) -> None:
        self._source, self._slow_scopes, self._on_slow = source, slow_scopes, on_slow
        self._seconds = settings.request_timeout_ms / 1000
        # Open requests with their start, oldest first, and those of them that somebody has given up on.
        self._open: dict[asyncio.Task[Any], float] = {}
        self._overdue: set[asyncio.Task[Any]] = set()
        self._writer = Writer()

    @property
    def batch_size(self) -> int:
        return 100 if self._source.current and self._source.current.extended else 1

    @property
    def stalled(self) -> str | None:
        if self._source.status()["state"] == "failed":
            return "the bridge does not start"
        bridge = self._source.current
        return _BLOCKED if self._overdue and bridge and bridge.silent_seconds > BLOCKED_SECONDS else None

    def start(self) -> None:
        self._source.start()

    async def check(self) -> None:
        await self._source.bridge()

    async def probe(self) -> None:
        await self._source.probe(self._seconds)

    async def store(self, scope: Scope, exchanges: Sequence[Exchange]) -> Receipt:
        bridge = await self._source.bridge()
        if self._overdue:
            await bridge.answers(None)
        return await self._await(self._track(self._writer.store(bridge, scope, exchanges)), self._seconds)

    async def recall(self, query: Query) -> Recalled:
        settings = query.settings
        assert isinstance(settings, BridgeSettings)
        bridge = await self._source.bridge()
        if self._overdue and not await bridge.answers(max(0, BLOCKED_SECONDS - bridge.silent_seconds)):
            self._source.doubt()
            raise BackendError(_BLOCKED)
        demoted = not settings.recall_strategy and query.scope.key in self._slow_scopes
        strategy = settings.recall_strategy or ("rules-only" if demoted else "auto")
        fields = {
            "query": query.text,
            "maxTokens": settings.max_recall_tokens or (1024 if bridge.extended else 256),
            "output": "system_prompt_fragment",
            "referenceTime": instant(time.time()),
            "retrievalProfile": "coding_agent",
            "strategy": strategy,
            **({"exclude": list(query.exclude)} if bridge.extended else {}),
        }
        request = self._track(bridge.call("recall-context", query.scope, fields, session=query.session))
        if not (demoted or settings.recall_strategy or bridge.extended):
            timer = asyncio.get_running_loop().call_later(SLOW_RECALL_SECONDS, self._too_slow, request, query.scope)
            request.add_done_callback(lambda _: timer.cancel())
        reply = await self._await(request, SLOW_RECALL_SECONDS)
        if not reply.get("hasContext") or not isinstance(reply.get("contextText"), str):
            return Recalled()
        # With `rules-only`, GoodMemory adds episodes whatever the query, which nobody chose to put up with.
        return _passages(reply) if bridge.extended else unseen_entries(reply, query, episodes=not demoted)

    async def library(self) -> Library:
        bridge = await self._source.bridge()
        # A library's requests are not watched, and must not wait for minutes on a frozen bridge.
        self._source.doubt()
        return EngineLibrary(bridge) if bridge.extended else GoodMemoryLibrary(bridge)

    async def status(self) -> dict[str, Any]:
        status, bridge = self._source.status(), self._source.current
        if self._overdue:
            waited = time.monotonic() - min(self._open[request] for request in self._overdue)
            return status | {"state": "busy", "busy": f"a request to the bridge has been open for {waited:.0f} s"}
        if bridge and bridge.extended:
            with contextlib.suppress(BackendError):
                health = await bridge.health(0.5)
                status |= {name: health.get(name) for name in ("embedding", "indexBacklog")}
        return status

    async def close(self) -> None:
        for request in self._open:
            request.cancel()
        await self._source.close()

    def _track(self, call: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        def closed(request: asyncio.Task[T]) -> None:
            del self._open[request]
            self._overdue.discard(request)
            if not request.cancelled():
                request.exception()

        request = asyncio.create_task(call)
        self._open[request] = time.monotonic()
        request.add_done_callback(closed)
        return request

    async def _await(self, request: asyncio.Task[T], seconds: float) -> T:
        """A request stays open when its caller gives up: its end is how we learn that the bridge is free."""
        try:
            await asyncio.wait([request], timeout=seconds)
        finally:
            if not request.done():
                self._overdue.add(request)
                self._source.doubt()
        await asyncio.wait([request])
        if request.cancelled():
            raise BackendError("the bridge was stopped")
        return request.result()

    def _too_slow(self, request: asyncio.Task[Any], scope: Scope) -> None:
        # One that queued behind another request is not to blame.
        if next(iter(self._open), None) is request and scope.key not in self._slow_scopes:
            log.warning("scope moved to rules-only", phase="recall", workspace=scope.workspace)
            self._slow_scopes.add(scope.key)
            self._on_slow(scope.key)


def _passages(reply: dict[str, Any]) -> Recalled:
    items = reply["items"]
    ids = [passage for item in items for passage in item["passageIds"]]
    return Recalled(reply["contextText"], ids, [item["memoryId"] for item in items])
