"""The backend for any bridge: managed or external, GoodMemory or the built-in engine."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

from sidecar.backends import opaque
from sidecar.backends.engine_library import EngineLibrary
from sidecar.backends.goodmemory_library import GoodMemoryLibrary
from sidecar.backends.protocol import BackendError, Library, Query, Recalled, Receipt
from sidecar.backends.wire import Bridge
from sidecar.capture.fold import Exchange, instant
from sidecar.config import BridgeSettings
from sidecar.log import log
from sidecar.scope import Scope

SLOW_RECALL_SECONDS = 2.5

T = TypeVar("T")


class Source(Protocol):
    """Where the bridge comes from: a supervisor, or somebody else."""

    @property
    def current(self) -> Bridge | None: ...

    def start(self) -> None: ...

    async def bridge(self) -> Bridge: ...

    async def verified(self) -> Bridge: ...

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

    verified = bridge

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
        self._blocked = False

    @property
    def batch_size(self) -> int:
        return 100 if self._source.current and self._source.current.extended else 1

    @property
    def stalled(self) -> str | None:
        if self._blocked and self._overdue:
            return "the bridge is busy or frozen, so turns go on without memory and writes wait"
        return None

    def start(self) -> None:
        self._source.start()

    async def check(self) -> None:
        await self._source.verified()

    async def probe(self) -> None:
        await (await self._source.bridge()).verify(self._seconds)

    async def store(self, scope: Scope, exchanges: Sequence[Exchange]) -> Receipt:
        bridge = await self._source.bridge()
        if self._overdue:
            await bridge.answers(None)
        request = self._track(
            _store_many(bridge, scope, exchanges) if exchanges[1:] else _store(bridge, scope, *exchanges)
        )
        return await self._await(request, self._seconds)

    async def recall(self, query: Query) -> Recalled:
        settings = query.settings
        assert isinstance(settings, BridgeSettings)
        bridge = await self._source.bridge()
        if self._overdue:
            self._blocked = not await bridge.answers(0.01 if self._blocked else 0.25)
            if self._blocked:
                self._source.doubt()
                raise BackendError(self.stalled or "the bridge is busy")
        strategy = settings.recall_strategy or ("rules-only" if query.scope.key in self._slow_scopes else "auto")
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
        if strategy == "auto" and not settings.recall_strategy and not bridge.extended:
            timer = asyncio.get_running_loop().call_later(SLOW_RECALL_SECONDS, self._too_slow, request, query.scope)
            request.add_done_callback(lambda _: timer.cancel())
        reply = await self._await(request, SLOW_RECALL_SECONDS)
        if not reply.get("hasContext") or not isinstance(reply.get("contextText"), str):
            return Recalled()
        return _passages(reply) if bridge.extended else _entries(reply, query)

    async def library(self) -> Library:
        bridge = await self._source.bridge()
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

    def _track(self, call: Awaitable[T]) -> asyncio.Task[T]:
        async def run() -> T:
            return await call

        def closed(request: asyncio.Task[T]) -> None:
            del self._open[request]
            self._overdue.discard(request)
            self._blocked = self._blocked and bool(self._overdue)
            if not request.cancelled():
                request.exception()

        request = asyncio.create_task(run())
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
        return await asyncio.shield(request)

    def _too_slow(self, request: asyncio.Task[Any], scope: Scope) -> None:
        # One that queued behind another request is not to blame.
        if next(iter(self._open), None) is request:
            log.warning("scope moved to rules-only", phase="recall", workspace=scope.workspace)
            self._slow_scopes.add(scope.key)
            self._on_slow(scope.key)


async def _store(bridge: Bridge, scope: Scope, exchange: Exchange) -> Receipt:
    record = exchange.record
    if record["kind"] == "continuation" and not bridge.extended:
        return Receipt(0, 0, outcome="skipped")
    texts = {"user": record["user"], "assistant": record["assistant"]}
    messages = [
        {"role": role, "content": text, "observedAt": record["at"]}
        | {"id": exchange.message_ids.get(role, f"{record['id']}-{role}")}
        for role, text in texts.items()
        if text.strip()
    ]
    fields: dict[str, Any] = {"mode": "sync", "idempotencyKey": record["id"], "messages": messages}
    if bridge.extended:
        fields |= {"memoryId": record["id"], "kind": record["kind"]}
    elif record["kind"] == "note":
        # Unforced, GoodMemory drops plain statements, and somebody asked for this one by name.
        fields["annotations"] = [{"messageIndex": 0, "remember": "always", "kindHint": "fact"}]
    result = (await bridge.call("remember", scope, fields, session=record["session"])).get("result")
    if not isinstance(result, dict):
        raise BackendError("the bridge gave no receipt for a write")
    kept = bridge.extended or bool(result.get("accepted"))
    if result.get("outcome") == "failed" and not kept:
        raise BackendError("the bridge answered a write with the outcome `failed`")
    ids = [event["memoryId"] for event in result.get("events") or () if event.get("memoryId")]
    return Receipt(int(kept), int(not kept), ids, result.get("outcome"))


async def _store_many(bridge: Bridge, scope: Scope, exchanges: Sequence[Exchange]) -> Receipt:
    await bridge.call("remember-many", scope, {"records": [exchange.record for exchange in exchanges]})
    return Receipt(len(exchanges), 0)


def _passages(reply: dict[str, Any]) -> Recalled:
    items = reply["items"]
    ids = [passage for item in items for passage in item["passageIds"]]
    details = [{"id": item["memoryId"], "scores": item["scores"]} for item in items]
    return Recalled(reply["contextText"], ids, [item["memoryId"] for item in items], details)


def _entries(reply: dict[str, Any], query: Query) -> Recalled:
    """GoodMemory puts a section's entries on one line, so those that the session has are taken out one by one."""
    lines = reply["contextText"].splitlines()
    items = [item for item in reply.get("items") or () if item.get("memoryId") and item.get("content")]
    new = [item for item in items if item["memoryId"] not in query.exclude]
    if items and not new:
        return Recalled()
    for item in items:
        if item not in new:
            entry = re.compile(rf"(?:^| )- {re.escape(item['content'])}(?= - |$)")
            shorter = ((entry.sub("", line), line) for line in lines)
            lines = [line for line, before in shorter if line == before or "- " in line]
    text, ids = opaque.fresh(lines, query.exclude, query.settings.recall_max_chars, "\n")
    shown = [item["memoryId"] for item in new if item["content"] in text]
    return Recalled(text, [*ids, *shown], shown)
