"""A note by the model. A file that it read can make it call this, so only the user's own words can stand."""

import time

from sidecar.backends.protocol import Threaded
from sidecar.model import contract
from sidecar.model.errors import SidecarError, UnsupportedError
from sidecar.model.record import Record, instant, short_id
from sidecar.model.scope import Scope
from sidecar.model.turn import Turn
from sidecar.service.caller import Caller
from sidecar.service.capture import off_loop
from sidecar.service.operations import Note, ToolResult
from sidecar.service.tool_reads import by_deadline


async def note(caller: Caller, request: Note) -> ToolResult:
    if not caller.settings.writeback:
        raise SidecarError("not noted: the setting `writeback` is off")
    if caller.inside and caller.inside.is_subagent:
        raise SidecarError("not noted: a subagent can only read memory; put it in your report")
    destination, outbox, session = caller.destination, caller.service.outbox, caller.session or request.session
    async with by_deadline(caller):
        scope, gate, limit = caller.scope(), caller.service.removed.gate(caller.inside), caller.settings.store_limit
        texts = (*(caller.typed or ()), request.text, request.quote or "")
        *typed, text, quote = await off_loop(
            lambda: [gate.clean(each, limit).strip() for each in texts], sum(map(len, texts))
        )
        replaces = request.replaces and request.replaces.strip(" #[]")
        if quote or replaces:
            library = await caller.library(scope)
            if not isinstance(library, Threaded):
                raise UnsupportedError("not noted: this backend takes only `text`")
            quote = quote and await _verified(caller, library, scope, quote, typed)
            if replaces:
                rules = (await library.rules(scope, caller.settings, caller.zone)).rules
                _check_retirable(replaces, await library.thread(scope, replaces), rules, has_quote=bool(quote))
    has_authors = destination.backend.capabilities.threads or caller.service.registry.knows_projects(destination.key)
    record = Record(
        # A retried call names the same note.
        id=short_id("note", scope.key, session or "", text, quote, replaces or ""),
        kind="note",
        at=instant(time.time()),
        session=session,
        # A backend without authors must not pass it off as the user's.
        user=text if has_authors else f"Assistant's note: {text}",
        author="assistant",
        quote=quote or None,
        replaces=replaces or None,
    )
    if outbox.unseen(destination.key, [record.id]):
        outbox.add(destination.key, [(scope, Turn(record, {}))], live=True)
        destination.courier.wake(scope.key)
    elif record.id in outbox.forgotten():
        raise SidecarError("not noted: the user has erased this very note")
    return ToolResult(text=_receipt(record), memories=[record.id], shown=[record.id])


async def _verified(caller: Caller, library: Threaded, scope: Scope, quote: str, typed: list[str]) -> str:
    if caller.typed is None or not caller.session:
        raise SidecarError("not noted: a quote cannot be checked from here; leave it out")
    if found := await library.quoted(scope, contract.FindQuote(quote=quote, session=caller.session, typed=typed)):
        return found
    raise SidecarError(
        "not noted: `quote` must be whole sentences that the user typed in this session, outside pasted text; "
        "copy them exactly, or leave it out"
    )


def _check_retirable(name: str, thread: list[Record], rules: list[contract.Rule], *, has_quote: bool) -> None:
    old = next((turn for turn in thread if turn.id == name), None)
    if old and old.kind == "note" and old.author == "assistant" and not (old.quote or old.member):
        return
    if name not in {rule.id for rule in rules}:
        raise SidecarError("not noted: `replaces` must be the id of a note or rule here; memory_search gives ids")
    if not has_quote:
        raise SidecarError(
            "not noted: that note or rule is the user's, so retiring it needs a `quote` of them saying so"
        )


def _receipt(record: Record) -> str:
    parts = [f"Noted as {record.id}."]
    if record.replaces:
        parts.append(f"{record.replaces} is retired.")
    elif record.quote:
        parts.append("The user's quoted words now stand in every new session.")
    else:
        parts.append("It is recalled where it is relevant.")
    return " ".join(parts)
