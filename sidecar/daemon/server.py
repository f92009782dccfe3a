"""What every route shares: the guards, and turning failures into one line."""

import asyncio
import json
from collections.abc import Awaitable
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from sidecar.daemon.admission import RequestError
from sidecar.daemon.lifetime import Core
from sidecar.model.contract import MAX_REQUEST_BYTES
from sidecar.model.errors import SidecarError, StorageError
from sidecar.system.log import log

Json = dict[str, Any]

TOO_LARGE = f"the request is over the limit of {MAX_REQUEST_BYTES >> 20} MB"


def line(body: object) -> bytes:
    return json.dumps(body).encode() + b"\n"


def reply(body: object, status: int = 200) -> web.Response:
    return web.Response(body=line(body), status=status, content_type="application/json")


async def read_json(request: web.Request) -> Json:
    try:
        body = json.loads(await request.read())
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise RequestError(400, "the body must be a JSON object")
    return body


async def uninterrupted(work: Awaitable[object]) -> web.Response:
    """A client that hangs up must not cut a change in two."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return reply(await asyncio.shield(task))


def new_application(core: Core) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            core.admission.check_source(request)
            if (request.content_length or 0) > MAX_REQUEST_BYTES:
                raise RequestError(413, TOO_LARGE)
            if core.stopping.is_set():
                raise RequestError(503, "the daemon is stopping; try again")
            return await handler(request)
        except Exception as error:
            status, message = _explain(error, request.path)
            return reply({"error": message}, status)

    return web.Application(middlewares=[guarded], client_max_size=MAX_REQUEST_BYTES)


def _explain(error: Exception, path: str) -> tuple[int, str]:
    match error:
        case RequestError():
            return error.status, str(error)
        case web.HTTPException():
            return error.status, TOO_LARGE if error.status == 413 else error.reason
        case StorageError():
            log.error("storage failed", route=path, error=error)
            return 507, str(error)
        case SidecarError():
            return 422, str(error)
        case ConnectionError():
            return 400, "the client hung up"
    log.error("request failed", route=path, error=error)
    return 500, f"the daemon failed at {path} ({type(error).__name__}); see `dsh-memory logs`"
