"""The page's files, its way in, and its own API under `/ui/`."""

import asyncio
import contextlib
from pathlib import Path

from aiohttp import web
from pydantic import ValidationError

from sidecar.daemon.admission import RequestError, bearer_of
from sidecar.daemon.api import Api
from sidecar.daemon.attachment import Attachment
from sidecar.daemon.lifetime import Core
from sidecar.daemon.server import Json, read_json, reply, uninterrupted
from sidecar.frontends.web.operations import CHANGING, READING, Ask
from sidecar.frontends.web.visits import LINK_SECONDS, Visit, Visits
from sidecar.model.errors import UnsupportedError

STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows believes whatever the registry says of .js.
CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# The WebSocket close code by which the page learns that its bearer has lapsed.
NOT_ADMITTED = 4401


def add_routes(api: Api, app: web.Application, core: Core) -> None:
    routes = _Routes(core)
    api.attached("ui", routes.link)
    app.router.add_get("/", _file)
    app.router.add_get("/ui/static/{name}", _file)
    app.router.add_post("/ui/enter", routes.enter)
    app.router.add_get("/ui/stay", routes.stay)
    app.router.add_post("/ui/api/{operation}", routes.operate)
    app.on_response_prepare.append(_add_headers)


class _Routes:
    def __init__(self, core: Core) -> None:
        self._core, self._visits = core, Visits(core)

    async def link(self, core: Core, client: Attachment, body: Json) -> object:
        code = self._visits.invite(Visit(client, body["cwd"]))
        # A fragment is sent to no server and in no Referer.
        return {"url": f"{core.url}/#{code}", "seconds": LINK_SECONDS}

    async def enter(self, request: web.Request) -> web.Response:
        return reply({"bearer": self._visits.redeem(bearer_of(request))})

    async def stay(self, request: web.Request) -> web.StreamResponse:
        """Open for as long as the page is. A held HTTP reply would use up one of a browser's six connections a tab."""
        socket = web.WebSocketResponse(timeout=0.5, max_msg_size=256, compress=False)
        await socket.prepare(request)
        try:
            # A browser cannot give a WebSocket a header, so the bearer is the first message.
            with self._visits.staying(str((await socket.receive(timeout=30)).data)):
                await socket.send_str("admitted")
                await self._until_closed(socket)
        except (RequestError, TimeoutError):
            await socket.close(code=NOT_ADMITTED)
        return socket

    async def operate(self, request: web.Request) -> web.Response:
        visit, name = self._visits.admit(bearer_of(request)), request.match_info["operation"]
        if not (operation := READING.get(name) or CHANGING.get(name)):
            raise web.HTTPNotFound
        work = operation(self._core, visit, _parse(await read_json(request)))
        try:
            return await uninterrupted(work) if name in CHANGING else reply(await work)
        except UnsupportedError as error:
            raise RequestError(501, str(error)) from None

    async def _until_closed(self, socket: web.WebSocketResponse) -> None:
        ends = [asyncio.create_task(socket.receive()), asyncio.create_task(self._core.stopping.wait())]
        with contextlib.ExitStack() as cleanup:
            for end in ends:
                cleanup.callback(end.cancel)
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)


def _parse(body: Json) -> Ask:
    try:
        return Ask.model_validate(body)
    except ValidationError as error:
        fault = error.errors()[0]
        raise RequestError(400, f"{' '.join(map(str, fault['loc']))}: {fault['msg']}") from None


async def _file(request: web.Request) -> web.Response:
    files = {file.name: file for file in STATIC.iterdir() if file.suffix in CONTENT_TYPES}
    if not (file := files.get(request.match_info.get("name", "index.html"))):
        raise web.HTTPNotFound
    return web.Response(body=file.read_bytes(), content_type=CONTENT_TYPES[file.suffix], charset="utf-8")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if not request.path.startswith("/v1/"):
        response.headers.update(HEADERS)
