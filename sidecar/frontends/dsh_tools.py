"""The tools inside dsh: the shim registers what it is offered here, and forwards each call."""

from dataclasses import replace

from sidecar.daemon.routes import Routes
from sidecar.dsh.events import ToolPost
from sidecar.dsh.fold import typed_in
from sidecar.dsh.switches import is_off_record
from sidecar.frontends.tools import Definition, definitions, request_of
from sidecar.model.errors import SidecarError
from sidecar.model.message import Message
from sidecar.model.turn import ToolCall
from sidecar.service.caller import Caller
from sidecar.service.operations import ListTools, ToolResult
from sidecar.service.table import perform


class Registration(Message):
    tools: list[Definition]
    timeout_ms: int


def mount(routes: Routes) -> None:
    routes.admitted("tools", _registration)
    routes.from_session("tool", ToolPost, _call)


async def _registration(caller: Caller, _body: object) -> Registration:
    offer = await perform(caller, ListTools())
    return Registration(tools=definitions(offer), timeout_ms=caller.settings.recall_deadline_ms)


async def _call(caller: Caller, post: ToolPost) -> ToolResult:
    if is_off_record(post):
        return ToolResult(text="Memory is off for this session, so nothing was read or kept.")
    given, key = caller.service.given, caller.destination.key
    try:
        result = await perform(replace(caller, typed=typed_in(post)), request_of(post.name, post.arguments))
    except SidecarError as error:
        given.add_call(key, caller.session, ToolCall(name=post.name, error=str(error)))
        raise
    # A tool's result is no message of the user's, but it stays in the context for as long as the one before it.
    given.carry(dict.fromkeys(post.context[-1:], result.shown))
    given.add_call(key, caller.session, ToolCall(name=post.name, memories=result.memories))
    return result
