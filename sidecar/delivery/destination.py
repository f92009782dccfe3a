"""One backend in use: its courier, and what went wrong with it last."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sidecar.backends.protocol import Backend, BackendError, Receipt, StartError
from sidecar.daemon.store import Store
from sidecar.delivery.courier import Courier
from sidecar.delivery.outbox import Item
from sidecar.delivery.registry import Identity
from sidecar.model.errors import SidecarError, StorageError
from sidecar.system.backoff import back_off
from sidecar.system.log import log

# How long a client waits to hear whether its way to the backend is taken.
OFFER_SECONDS = 2


@dataclass(frozen=True)
class Recipe:
    """What a backend was made from. Clients with equal `essence` can share it; `rest` matters if it cannot start."""

    essence: object = field(repr=False)
    rest: object = field(repr=False, default=None)


class Channel:
    def __init__(self, store: Store, identity: Identity, make: Callable[["Channel"], Backend], recipe: Recipe) -> None:
        self.identity, self.key = identity, identity.key
        self.recipe = recipe
        self.holders = 0
        self._store = store
        self._errors: dict[str, SidecarError] = {}
        self._offer: asyncio.Task[None] | None = None
        self.courier = Courier(store.outbox, self.key, make(self), self._delivery_ended)
        self._save_error()

    @property
    def backend(self) -> Backend:
        return self.courier.backend

    @property
    def last_error(self) -> str | None:
        return next(map(str, reversed(self._errors.values())), None)

    @property
    def cannot_start(self) -> bool:
        return isinstance(self._errors.get("bridge"), StartError)

    def adopt(self, backend: Backend, recipe: Recipe) -> None:
        self._withdraw_offer()
        self.courier.backend, self.recipe = backend, recipe
        self.recovered()

    async def offer(self, backend: Backend, recipe: Recipe) -> None:
        """Take another client's way to a remote backend once it works: never trade a good token or proxy for a bad."""
        self._withdraw_offer()
        self._offer = asyncio.create_task(self._try_out(backend, recipe))
        await asyncio.wait([self._offer], timeout=OFFER_SECONDS)

    def note(self, phase: str, error: SidecarError | None) -> None:
        """An error shows until its own phase succeeds: a good recall says nothing of writes."""
        before = self.last_error
        self._errors.pop(phase, None)
        if error:
            self._errors[phase] = error.with_traceback(None)
        if self.last_error != before:
            self._save_error()

    def recovered(self) -> None:
        """It has a new process or a good credential, so what failed before is history."""
        self._errors.clear()
        self._save_error()
        self.courier.resume()

    def notices(self) -> list[str]:
        if self.courier.failing and (error := self._errors.get("delivery")):
            return [f"turns are waiting in the outbox: {error}"]
        return []

    async def status(self) -> dict[str, Any]:
        status = await self.backend.status()
        if self._errors and status["state"] in ("ready", "unchecked"):
            status["state"] = "failing"
        return status | {"lastError": self.last_error}

    async def close(self, drain_seconds: float) -> None:
        await self.courier.drain(drain_seconds)
        self._withdraw_offer()
        await self.courier.close()
        await self.backend.close()

    async def _try_out(self, backend: Backend, recipe: Recipe) -> None:
        for failures in itertools.count():
            with contextlib.suppress(BackendError):
                await backend.probe()
                self.adopt(backend, recipe)
                return
            # While ours fails too, the cause may be an outage, after which the offer could be the one that works.
            if not self._errors:
                return
            await asyncio.sleep(back_off(failures, 1, 30))

    def _withdraw_offer(self) -> None:
        if self._offer:
            self._offer.cancel()

    def _save_error(self) -> None:
        with contextlib.suppress(StorageError):
            self._store.registry.set_error(self.key, self.last_error)

    def _delivery_ended(self, items: Sequence[Item], outcome: Receipt | SidecarError) -> None:
        if isinstance(outcome, SidecarError):
            self.note("delivery", outcome)
            return
        self.note("delivery", None)
        first = items[0]
        counts = {"items": len(items), "kept": outcome.kept, "declined": outcome.declined, "outcome": outcome.outcome}
        log.info("delivered", phase="delivery", id=first.id, session=first.exchange.record["session"], **counts)
        if message := first.exchange.message_ids.get("user"):
            self._store.sessions.carry(message, [memory for memory in outcome.ids if memory != first.id])
        self._store.scrub_soon()
