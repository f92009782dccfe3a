"""`/memory` inside dsh."""

from typing import Any

from sidecar.daemon.attachment import Attachment
from sidecar.daemon.lifetime import Core
from sidecar.dsh.fold import is_off, switch_in
from sidecar.frontends.display import count, describe_backend, one_line, summary
from sidecar.model.errors import SidecarError
from sidecar.model.text import printable, storable
from sidecar.service.memories import Memories

USAGE = "/memory status | why | search TEXT | remember TEXT | forget ID | off | on"


async def run(core: Core, client: Attachment, request: dict[str, Any]) -> str:
    """dsh's page shows about 90 characters of a reply, and offers the rest only if that has several lines."""
    try:
        return printable("\n".join(await _reply(core, client, request)))
    except SidecarError as error:
        raise SidecarError(str(error).replace("; ", ";\n", 1)) from None


async def _reply(core: Core, client: Attachment, request: dict[str, Any]) -> list[str]:
    # The switch itself is the command's entry in dsh's log.
    switch = switch_in(f"/memory {request['input']}")
    if switch is not None:
        if switch:
            return ["Memory is off for this session.", "Nothing is stored or recalled until `/memory on`."]
        return ["Memory is on for this session.", "What was said while it was off stays unstored."]
    verb, _, rest = " ".join(request["input"].split(maxsplit=1)).partition(" ")
    header, session = request["header"], storable(request["header"]["id"])
    memories = Memories(core.store, client, core.intake.scope(client.settings, header.get("cwd"), session))
    match verb.lower(), rest.strip():
        case "" | "status", "":
            lines = await _status(core, client, off=is_off(request["switches"]))
        case "why", "":
            lines = _why(core, client, session, request["given"])
        case "search", text if text:
            hits = await memories.search(text, 8, everywhere=False)
            found = [f"\n{summary(hit['record'])}\n{one_line(hit['passage'], 300)}" for hit in hits]
            lines = [f"{count(len(hits), 'match', 'matches')}:", *found] if hits else ["Nothing found."]
        case "remember", text if text:
            note = await memories.remember(text, everywhere=False)
            lines = ["Queued, and not delivered yet:", note["waiting"]] if note["waiting"] else ["Remembered."]
        case "forget", ids if ids:
            result = await memories.forget({"ids": ids.split(), "allWorkspaces": True})
            lines = [f"Forgot {count(len(result['ids']), 'memory', 'memories')}.", *result["notes"]]
        case _:
            raise SidecarError(f"usage: {USAGE}")
    return lines


async def _status(core: Core, client: Attachment, *, off: bool) -> list[str]:
    status = (await core.channels.statuses())[client.channel.key]
    state = f"Memory is {'off' if off else 'on'} for this session."
    return [*describe_backend(status, before_details=state), USAGE]


def _why(core: Core, client: Attachment, session: str, given: list[str]) -> list[str]:
    last = next(iter(core.store.sessions.recent(client.channel.key, session, 1)), None)
    if not given:
        failed = last and last["error"]
        return ["The last turn went on without memory:", failed] if failed else ["The last turn was given nothing."]
    took = f", in {last['ms']:.0f} ms" if last else ""
    sources = [f"From: {' '.join(last['memories'])}"] if last and last["memories"] else []
    return [f"The last turn was given this{took}:", *given, *sources]
