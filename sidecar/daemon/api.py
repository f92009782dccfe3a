"""The routes that the shim uses, and admission for all the others."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, cast

from aiohttp import web

from sidecar.daemon.admission import RequestError
from sidecar.daemon.attachment import Attachment
from sidecar.daemon.lifetime import Core
from sidecar.daemon.server import Json, line, read_json, reply, uninterrupted
from sidecar.delivery.pool import NoKeyError, needed_variables
from sidecar.dsh.fold import Turn
from sidecar.dsh.patches import shadowed
from sidecar.frontends import slash
from sidecar.model.errors import SidecarError
from sidecar.model.settings import parse_settings, recall_timeout_ms
from sidecar.service import recall
from sidecar.service.capture import LONG_TEXT
from sidecar.system.log import log

Operation = Callable[[Core, Attachment, Json], Awaitable[object]]

RECOVERY_SECONDS = 2


class Api:
    def __init__(self, core: Core, app: web.Application) -> None:
        self._core, self._app = core, app
        self._attaching: set[asyncio.Task[None]] = set()
        app.router.add_post("/v1/hello", self._hello)
        app.router.add_post("/v1/attach", self._attach)
        app.router.add_post("/v1/turn", self._turn)
        self.admitted("variables", _variables)
        self.attached("recall", _recall)
        self.attached("command", _command)

    def admitted(self, route: str, operation: Callable[[Core, Json], Awaitable[object]]) -> None:
        async def handle(request: web.Request) -> web.Response:
            self._core.admission.admit(request)
            return await uninterrupted(operation(self._core, await read_json(request)))

        self._app.router.add_post(f"/v1/{route}", handle)

    def attached(self, route: str, operation: Operation) -> None:
        async def handle(request: web.Request) -> web.Response:
            return await uninterrupted(operation(self._core, self._client(request), await read_json(request)))

        self._app.router.add_post(f"/v1/{route}", handle)

    def _client(self, request: web.Request) -> Attachment:
        if client := self._core.clients.get(self._core.admission.admit(request)):
            return client
        raise RequestError(409, "memory is not active for this client; run `dsh-memory doctor`")

    async def _hello(self, request: web.Request) -> web.Response:
        # Anybody may ask, so little is read.
        if (request.content_length or 1025) > 1024:
            raise RequestError(401, "not admitted")
        body = await read_json(request)
        self._core.admission.prove(str(body.get("client")), str(body.get("challenge")))
        return reply({})

    async def _turn(self, request: web.Request) -> web.Response:
        client, turn = self._client(request), cast(Turn, await read_json(request))
        long, channel = (request.content_length or 0) > LONG_TEXT, client.channel
        if scope := await self._core.intake.accept(channel.key, client.settings, turn, long=long):
            channel.courier.wake(scope.key)
        return reply({"notices": channel.notices()})

    async def _attach(self, request: web.Request) -> web.StreamResponse:
        """The reply stays open for as long as the client is attached."""
        name, body = self._core.admission.admit(request), await read_json(request)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        left = asyncio.Event()
        # Its own task, so that a client that hangs up cannot leave a bridge half replaced.
        task = asyncio.create_task(self._stay_attached(name, body, answer, left))
        self._attaching.add(task)
        task.add_done_callback(self._attaching.discard)
        try:
            outcomes: list[asyncio.Future[Any]] = [answer, task]
            await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                task.result()
            response = web.StreamResponse(headers={"Content-Type": "application/json"})
            await response.prepare(request)
            await response.write(line(answer.result()))
            if answer.result()["active"]:
                await self._core.stopping.wait()
            response.force_close()
            return response
        finally:
            left.set()

    async def _stay_attached(self, name: str, body: Json, answer: asyncio.Future[Json], left: asyncio.Event) -> None:
        core, idle = self._core, {"active": False, "writeback": False}
        try:
            settings = parse_settings(body["config"])
            if not settings.enabled:
                return answer.set_result(idle | {"notices": ["memory is disabled in the settings"]})
            async with core.attach(settings, body["variables"], check=body["check"]) as client:
                core.clients[name] = client
                log.info("attached", phase="attach", client=name[:8], backend=client.channel.key)
                try:
                    # Turns that an earlier dsh left behind come before this one's, and its first recall sees them.
                    await core.recovery.catch_up(RECOVERY_SECONDS)
                    answer.set_result(_welcome(core, client))
                    await left.wait()
                finally:
                    if core.clients.get(name) is client:
                        del core.clients[name]
                    core.recovery.look_soon()
                log.debug("detached", phase="attach", client=name[:8])
        except NoKeyError as error:
            answer.set_result(idle | {"notices": [str(error)]})
        except SidecarError as error:
            log.warning("activation failed", phase="attach", client=name[:8], error=error)
            raise


def _welcome(core: Core, client: Attachment) -> Json:
    settings = client.settings
    return {
        "active": True,
        "binding": client.binding,
        "writeback": settings.writeback,
        "recallTimeoutMs": recall_timeout_ms(settings) if settings.recall else None,
        "notices": shadowed(core.home),
    }


async def _variables(_core: Core, body: Json) -> Json:
    return {"names": needed_variables(parse_settings(body["config"]))}


async def _recall(core: Core, client: Attachment, body: Json) -> Json:
    return await recall.answer(client, core.intake, core.store.sessions, body)


async def _command(core: Core, client: Attachment, body: Json) -> Json:
    return {"text": await slash.run(core, client, body)}
