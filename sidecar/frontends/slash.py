"""`/memory` inside dsh."""

from sidecar.daemon.routes import Routes
from sidecar.dsh.events import CommandPost
from sidecar.dsh.switches import is_off, switch_in
from sidecar.frontends.display import count, describe_backend, describe_forgotten, one_line, summary
from sidecar.model.errors import SidecarError
from sidecar.model.message import Message
from sidecar.model.text import printable
from sidecar.service.caller import Caller
from sidecar.service.operations import CheckHealth, Forget, RecentTurns, Remember, Search
from sidecar.service.table import perform

USAGE = "/memory status | why | search TEXT | remember TEXT | forget ID | off | on"


class Shown(Message):
    text: str


def mount(routes: Routes) -> None:
    routes.from_session("command", CommandPost, _run)


async def _run(caller: Caller, post: CommandPost) -> Shown:
    """dsh's page shows about 90 characters of a reply, and offers the rest only if that has several lines."""
    try:
        return Shown(text=printable("\n".join(await _reply(caller, post))))
    except SidecarError as error:
        raise SidecarError(str(error).replace("; ", ";\n", 1)) from None


async def _reply(caller: Caller, post: CommandPost) -> list[str]:
    # The switch itself is the command's entry in dsh's log.
    switch = switch_in(f"/memory {post.input}")
    if switch is not None:
        if switch:
            return ["Memory is off for this session.", "Nothing is stored or recalled until `/memory on`."]
        return ["Memory is on for this session.", "What was said while it was off stays unstored."]
    verb, _, rest = " ".join(post.input.split(maxsplit=1)).partition(" ")
    match verb.lower(), rest.strip():
        case "" | "status", "":
            state = f"Memory is {'off' if is_off(post.switches) else 'on'} for this session."
            return [*describe_backend((await perform(caller, CheckHealth())).backend, before_details=state), USAGE]
        case "why", "":
            return await _why(caller, post.given)
        case "search", text if text:
            hits = (await perform(caller, Search(text=text, limit=8))).hits
            found = [f"\n{summary(hit.record)}\n{one_line(hit.passage, 300)}" for hit in hits]
            return [f"{count(len(hits), 'match', 'matches')}:", *found] if hits else ["Nothing found."]
        case "remember", text if text:
            note = await perform(caller, Remember(text=text))
            return ["Queued, and not delivered yet:", note.waiting] if note.waiting else ["Remembered."]
        case "forget", ids if ids:
            gone = await perform(caller, Forget(ids=ids.split(), all_workspaces=True))
            return describe_forgotten(gone.ids, gone.notes)
    raise SidecarError(f"usage: {USAGE}")


async def _why(caller: Caller, given: list[str]) -> list[str]:
    last = next(iter((await perform(caller, RecentTurns(session=caller.session))).turns), None)
    if not given:
        failed = last.error if last else None
        return ["The last turn went on without memory:", failed] if failed else ["The last turn was given nothing."]
    took = f", in {last.ms:.0f} ms" if last else ""
    sources = [f"From: {' '.join(last.memories)}"] if last and last.memories else []
    return [f"The last turn was given this{took}:", *given, *sources]
