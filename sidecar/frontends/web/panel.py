"""The page inside dsh. The plugin checks dsh's login, asks here as the client that it is, and relays the answer."""

from sidecar.daemon.routes import Routes
from sidecar.daemon.server import Failure, explain, json_object, line
from sidecar.frontends.web import api, files
from sidecar.model.message import Message
from sidecar.service.caller import Caller

HEADERS = files.headers(framed_by="'self'")


class Asked(Message):
    path: str
    body: str = ""


class Relayed(Message):
    """An HTTP reply. A refusal is one too, so that the plugin does not take it for its own."""

    status: int = 200
    headers: dict[str, str] = HEADERS
    body: str


def mount(routes: Routes) -> None:
    routes.admitted("panel/file", _file)
    routes.admitted("panel/operation", _operation)


async def _file(_caller: Caller, post: object) -> Relayed:
    try:
        text, kind = files.read_file(Asked.parse(post).path)
    except Exception as error:
        return _refusal(error)
    return Relayed(headers=HEADERS | {"Content-Type": kind}, body=text)


async def _operation(caller: Caller, post: object) -> Relayed:
    caller.attached()
    asked = Asked.parse(post)
    try:
        return Relayed(body=line(await api.operate(caller, asked.path, json_object(asked.body))).decode())
    except Exception as error:
        return _refusal(error)


def _refusal(error: Exception) -> Relayed:
    status, message = explain(error, "the panel")
    return Relayed(status=status, body=line(Failure(error=message)).decode())
