"""The page's files, its way in, and its own API under `/ui/`."""

import asyncio
import contextlib
from pathlib import Path

from aiohttp import web

from sidecar.daemon.admission import HttpError, bearer_of
from sidecar.daemon.lifetime import Daemon
from sidecar.daemon.routes import Routes
from sidecar.daemon.server import read_json, reply
from sidecar.frontends.web.visits import LINK_SECONDS, Visits
from sidecar.model.errors import UnsupportedError
from sidecar.model.message import Message
from sidecar.service.caller import Caller
from sidecar.service.table import TABLE, perform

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


class Link(Message):
    url: str
    seconds: int


class Bearer(Message):
    bearer: str


def mount(api: Routes) -> None:
    routes, app = _Routes(api.daemon), api.app
    api.admitted("ui", routes.link)
    app.router.add_get("/", _file)
    app.router.add_get("/ui/static/{name}", _file)
    app.router.add_post("/ui/enter", routes.enter)
    app.router.add_get("/ui/stay", routes.stay)
    app.router.add_post("/ui/api/{operation}", routes.operate)
    app.on_response_prepare.append(_add_headers)


class _Routes:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._visits = daemon, Visits(daemon)

    async def link(self, caller: Caller, _body: object) -> Link:
        code = self._visits.invite(caller)
        # A fragment is sent to no server and in no Referer.
        return Link(url=f"{self._daemon.url}/#{code}", seconds=LINK_SECONDS)

    async def enter(self, request: web.Request) -> web.Response:
        return reply(Bearer(bearer=self._visits.redeem(bearer_of(request))))

    async def stay(self, request: web.Request) -> web.StreamResponse:
        """Open for as long as the page is. A held HTTP reply would use up one of a browser's six connections a tab."""
        socket = web.WebSocketResponse(timeout=0.5, max_msg_size=256, compress=False)
        await socket.prepare(request)
        try:
            # A browser cannot give a WebSocket a header, so the bearer is the first message.
            with self._visits.staying(str((await socket.receive(timeout=30)).data)):
                await socket.send_str("admitted")
                await self._until_closed(socket)
        except (HttpError, TimeoutError):
            await socket.close(code=NOT_ADMITTED)
        return socket

    async def operate(self, request: web.Request) -> web.Response:
        caller, entry = self._visits.admit(bearer_of(request)), TABLE.get(request.match_info["operation"])
        if not (entry and entry.on_page):
            raise web.HTTPNotFound
        try:
            return reply(await perform(caller, entry.operation.parse(await read_json(request))))
        except UnsupportedError as error:
            raise HttpError(501, str(error)) from None

    async def _until_closed(self, socket: web.WebSocketResponse) -> None:
        ends = [asyncio.create_task(socket.receive()), asyncio.create_task(self._daemon.stopping.wait())]
        with contextlib.ExitStack() as cleanup:
            for end in ends:
                cleanup.callback(end.cancel)
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)


async def _file(request: web.Request) -> web.Response:
    files = {file.name: file for file in STATIC.iterdir() if file.suffix in CONTENT_TYPES}
    if not (file := files.get(request.match_info.get("name", "index.html"))):
        raise web.HTTPNotFound
    return web.Response(body=file.read_bytes(), content_type=CONTENT_TYPES[file.suffix], charset="utf-8")


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    if not request.path.startswith("/v1/"):
        response.headers.update(HEADERS)
