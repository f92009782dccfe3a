"""Seeing and correcting memories."""

import secrets
import time
from dataclasses import replace

from sidecar.backends.protocol import BackendError, Threaded
from sidecar.delivery.outbox import Item
from sidecar.model import contract
from sidecar.model.errors import InvalidRequestError, NotFoundError, SidecarError, UnsupportedError
from sidecar.model.record import Listing, Page, Record, Selection, SessionListing, instant, short_id
from sidecar.model.scope import GLOBAL, Scope
from sidecar.model.turn import Turn
from sidecar.redaction import PRIVATE
from sidecar.service import recall
from sidecar.service.caller import Caller
from sidecar.service.capture import off_loop
from sidecar.service.ids import unchanged, unknown, whole_id
from sidecar.service.operations import (
    Edit,
    Forget,
    Forgotten,
    Found,
    ListMemories,
    ListSessions,
    Open,
    Opened,
    Remember,
    Remembered,
    Search,
)
from sidecar.system.log import log

WAIT_SECONDS = 10
_NOT_YET_ERASED = (
    "The text is not yet erased from outbox.sqlite, which another program is reading; it goes once that stops."
)


async def list_memories(caller: Caller, request: ListMemories) -> Page:
    scope = caller.scope(request)
    if request.all_workspaces and not request.cursor and caller.by_project:
        await caller.service.workspaces.survey.everything(caller.settings)
    library, listing = await caller.library(scope), request.narrowed(Listing)
    page = await library.page(scope, listing)
    while page.next and not request.in_parts and (missing := listing.limit - len(page.records)) > 0:
        more = await library.page(scope, listing.model_copy(update={"limit": missing, "cursor": page.next}))
        page = page.followed_by(more)
    return page


async def open_memory(caller: Caller, request: Open) -> Opened:
    scope = caller.scope(request)
    library, name = await caller.library(scope), await whole_id(caller, scope, "id", request.id)
    thread = (await library.page(scope, Listing(ids=[name], all_workspaces=True))).records
    if isinstance(library, Threaded):
        # A teammate's memory is in no listing, but it can be opened where it is shared.
        home = replace(scope, workspace=thread[0].workspace) if thread else scope
        thread = await library.thread(home, name) or thread
    if not (record := next((each for each in thread if each.id == name), None)):
        raise unknown([request.id])
    return Opened(record=record, thread=thread)


async def list_sessions(caller: Caller, request: ListSessions) -> contract.Sessions:
    scope = caller.scope(request)
    library = await caller.library(scope)
    return contract.Sessions(sessions=await library.sessions(scope, request.narrowed(SessionListing)))


async def search(caller: Caller, request: Search) -> Found:
    scope = caller.scope(request)
    wanted = contract.Search(
        query=await _text(caller, request.text),
        limit=request.limit,
        offset=request.offset,
        all_workspaces=request.all_workspaces,
    )
    # A backend goes on with a search that the typist has left behind, and recalls queue behind it.
    async with caller.destination.searching:
        found = await (await caller.library(scope)).search(scope, wanted)
    injected, silence = await recall.preview(caller, scope, request.text) if request.explain else (None, None)
    return Found(hits=found.hits, more=found.more, injected=injected, silence=silence)


async def remember(caller: Caller, request: Remember) -> Remembered:
    scope, destination, outbox = caller.scope(request), caller.destination, caller.service.outbox
    caller.require_included()
    if request.is_global:
        await destination.require_global_notes()
        scope = replace(scope, workspace=GLOBAL)
    text = await _text(caller, request.text)
    if not text.replace(PRIVATE, "").strip():
        raise SidecarError("all of the note is private, so nothing was kept")
    name = short_id(request.key, scope.key, text) if request.key else secrets.token_hex(8)
    record = Record(id=name, kind="note", at=instant(time.time()), workspace=scope.workspace, user=text)
    if outbox.unseen(destination.key, [name]):
        outbox.add(destination.key, [(scope, Turn(record, {}))], live=True)
    destination.courier.wake(scope.key)
    await destination.courier.barrier(scope.key, WAIT_SECONDS)
    waiting = (destination.last_error or "the backend is slow") if outbox.waiting([record.id]) else None
    return Remembered(record=record, waiting=waiting)


async def edit(caller: Caller, request: Edit) -> Record:
    scope = caller.scope(request)
    user, assistant = [text and await _text(caller, text) for text in (request.user, request.assistant)]
    change = contract.Edit(memory_id=request.id, user=user, assistant=assistant, seen=request.seen)
    if not (record := await (await caller.library(scope)).edit(scope, change)):
        raise await unchanged(caller, scope, [request.id])
    caller.service.outbox.mark_edited(request.id)
    caller.service.given.drop_texts()
    return record


async def forget(caller: Caller, request: Forget) -> Forgotten:
    if request.ids is None and request.session is None and not request.everything:
        raise InvalidRequestError("ids: say what to forget with ids, a session or everything")
    scope, selection = caller.scope(request), request.narrowed(Selection)
    destination, outbox = caller.destination, caller.service.outbox
    if request.ids is None:
        await caller.follow_moves(scope)
    queued = [item.id for item in _queued(caller, scope, selection)]
    outbox.forget(queued)
    caller.service.given.drop_texts()
    try:
        if not await destination.courier.settle(queued, WAIT_SECONDS):
            raise BackendError("a write of it is still open at the backend; forget it again once that answers")
        stored, notes = await (await destination.backend.library()).forget(scope, selection)
    except (BackendError, UnsupportedError) as error:
        if not request.ids or set(request.ids) - set(queued):
            raise SidecarError(f"{len(queued)} waiting items are gone, but: {error}" if queued else error) from None
        stored, notes = [], [f"It was still in the outbox. The backend was not checked for a copy: {error}."]
    if not outbox.forget(stored):
        notes = [*notes, _NOT_YET_ERASED]
    gone = list(dict.fromkeys(queued + stored))
    log.info("forgotten", phase="forget", count=len(gone))
    if missing := [memory for memory in request.ids or () if memory not in gone]:
        raise await unchanged(caller, scope, missing, len(gone))
    if not gone and request.session:
        raise NotFoundError("no memory here is from that session; --all looks in every workspace")
    return Forgotten(ids=gone, notes=list(notes))


def _queued(caller: Caller, scope: Scope, selection: Selection) -> list[Item]:
    if selection.ids is not None:
        return caller.service.outbox.waiting(selection.ids)
    return [
        item
        for item in caller.service.outbox.waiting()
        if item.backend == caller.destination.key
        and (replace(item.scope, workspace=scope.workspace) if selection.all_workspaces else item.scope) == scope
        and selection.session in (None, item.record.session)
    ]


async def _text(caller: Caller, text: str) -> str:
    if len(text) > (limit := caller.settings.store_limit):
        raise SidecarError(f"the text has {len(text)} characters, and storeMaxChars allows {limit}")
    if not text.strip():
        raise SidecarError("the text is empty")
    gate = caller.service.removed.gate(caller.inside)
    return await off_loop(lambda: gate.clean(text.strip(), limit), len(text))
