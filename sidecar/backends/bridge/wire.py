"""Requests to one bridge process under the `phase-39.http-memory.v1` contract."""

import asyncio
import contextlib
import re
import time
from collections.abc import Mapping
from typing import Any

from sidecar.backends.http import Endpoint
from sidecar.backends.protocol import BackendError, DeniedError, RefusedError
from sidecar.model.contract import CONTRACT_VERSION, EXTENSION
from sidecar.service.workspaces import Scope

# A request stays open this long, since a bridge goes on with one that was given up and would get it twice.
OPEN_SECONDS = 600

PROBE_SCOPE = Scope("dsh-memory-probe", "dsh-memory-probe", "dsh-memory-probe")


class FailedOperationError(BackendError):
    """A 500: a lock, a corrupt file and a failed provider all look like this."""


class Bridge:
    def __init__(self, endpoint: Endpoint, denial: str) -> None:
        self.verified = False
        self.extended = False
        self._endpoint, self._denial = endpoint, denial
        self._ping: asyncio.Task[None] | None = None
        self._pinged = 0.0

    @property
    def silent_seconds(self) -> float:
        """How long `answers` has been waiting, if it is."""
        return time.monotonic() - self._pinged if self._ping and not self._ping.done() else 0

    async def verify(self, seconds: float) -> None:
        """Health, the exact contract, and a recall, which is what needs the token and opens the database."""
        health = await self.health(seconds)
        await self.call("recall-context", PROBE_SCOPE, {"query": "probe", "strategy": "rules-only"}, seconds=seconds)
        self.extended = EXTENSION in (health.get("extensions") or ())
        self.verified = True

    async def health(self, seconds: float) -> dict[str, Any]:
        reply, url = await self._endpoint.request("/healthz", seconds=seconds), self._endpoint.url
        if reply.status in (401, 403):
            raise DeniedError(self._denial)
        if reply.status != 200 or not reply.body or reply.body.get("ok") is not True:
            raise BackendError(
                f"{url} is not a healthy memory bridge (HTTP {reply.status}); check baseUrl and the bridge"
            )
        if (spoken := reply.body.get("contractVersion")) != CONTRACT_VERSION:
            raise DeniedError(f"{url} speaks contract {_word(spoken)}, not {CONTRACT_VERSION}; use a bridge that does")
        return reply.body

    async def answers(self, seconds: float | None) -> bool:
        """Whether its event loop turns. All who ask share one request, so a blocked bridge is not buried."""
        if not self._ping or self._ping.done():
            self._ping, self._pinged = asyncio.create_task(self._wait_for_health()), time.monotonic()
        done, _ = await asyncio.wait([self._ping], timeout=seconds)
        return bool(done)

    async def call(
        self,
        operation: str,
        scope: Scope,
        fields: Mapping[str, Any],
        *,
        session: str | None = None,
        seconds: float = OPEN_SECONDS,
    ) -> dict[str, Any]:
        body = {"scope": scope.wire(session), **fields}
        headers = {}
        if all(re.fullmatch(r"[!-~]*", name) for name in (scope.user, scope.workspace or "")):
            headers = {"x-goodmemory-user-id": scope.user, "x-goodmemory-operations": operation}
            if scope.workspace:
                headers["x-goodmemory-workspace-id"] = scope.workspace
        else:
            # GoodMemory reads headers as Latin-1, and trims them.
            caller = Scope(scope.user, scope.workspace, None).wire()
            body["caller"] = {**caller, "authorizedOperations": [operation]}
        reply = await self._endpoint.request(f"/memory/{operation}", body, headers, seconds=seconds)
        if reply.status == 200 and reply.body and reply.body.get("ok") is True:
            if reply.body.get("contractVersion") != CONTRACT_VERSION:
                raise DeniedError(f"the bridge no longer speaks contract {CONTRACT_VERSION}; use one that does")
            return reply.body
        # Only the code is repeated: a message could quote what was sent.
        error = (reply.body or {}).get("error")
        code = _word(error.get("code") if isinstance(error, dict) else "unreadable_reply")
        what = f"{operation}: HTTP {reply.status} {code}"
        if reply.status in (401, 403):
            raise DeniedError(f"{self._denial} ({what})")
        if reply.status in (402, 429):
            raise DeniedError(f"the bridge takes no requests just now ({what})")
        if reply.status in (400, 409, 413, 422):
            raise RefusedError(f"the bridge refused the request ({what})")
        kind = FailedOperationError if reply.status == 500 else BackendError
        raise kind(f"the bridge failed ({what}); if this lasts, run `dsh-memory doctor`")

    async def _wait_for_health(self) -> None:
        """Any end of the request counts: a refused connection is no blocked bridge."""
        with contextlib.suppress(BackendError):
            await self._endpoint.request("/healthz", seconds=OPEN_SECONDS)


def _word(value: object) -> str:
    return re.sub(r"[^\w.-]", "?", str(value))[:60]
