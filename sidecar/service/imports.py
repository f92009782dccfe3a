"""Queueing the past, behind live turns and without repeating anything."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from sidecar.delivery.outbox import BACKGROUND
from sidecar.model.record import Record
from sidecar.model.scope import GLOBAL, Scope
from sidecar.model.settings import MOST_STORED_CHARS
from sidecar.model.text import cut, storable
from sidecar.model.turn import Turn
from sidecar.redaction.gate import clean
from sidecar.service import capture
from sidecar.service.caller import Caller
from sidecar.service.operations import AwaitImport, Imported, ImportProgress, ImportRecords, ImportTurns


async def import_turns(caller: Caller, request: ImportTurns) -> Imported:
    entries = await capture.cleaned(caller.service, caller.settings, request.batch)
    if not request.dry_run:
        # A session that is resumed has these turns before it.
        caller.service.given.carry({turn.message_ids["user"]: [turn.record.id] for _, turn in entries})
    edited = caller.service.outbox.edited([turn.record.id for _, turn in entries])
    return await _queue_unseen(caller, entries, edited, dry_run=request.dry_run)


async def import_records(caller: Caller, request: ImportRecords) -> Imported:
    """A workspace means nothing to a backend with vaults."""
    here, vaults = caller.scope(request), caller.destination.backend.capabilities.vaults
    limit = caller.settings.store_limit if vaults else MOST_STORED_CHARS
    if not vaults and any(record.workspace == GLOBAL for record in request.batch):
        await caller.destination.require_global_notes()

    def entry(record: Record) -> tuple[Scope, Turn]:
        stays = not vaults and (not request.here or record.workspace == GLOBAL)
        sides = {"user": cut(clean(record.user), limit), "assistant": cut(clean(record.assistant), limit)}
        cleaned = record.model_copy(update=sides | {"session": record.session and storable(record.session)})
        return replace(here, workspace=record.workspace) if stays else here, Turn(cleaned, {})

    entries = await asyncio.to_thread(lambda: [entry(record) for record in request.batch])
    return await _queue_unseen(caller, entries, (), dry_run=request.dry_run)


async def await_import(caller: Caller, _request: AwaitImport) -> ImportProgress:
    destination = caller.destination
    await destination.courier.emptied(BACKGROUND, 0.25)
    waiting, parked = caller.service.outbox.count(destination.key, BACKGROUND)
    return ImportProgress(
        waiting=waiting, parked=parked, trouble=destination.last_error if destination.courier.failing else None
    )


async def _queue_unseen(
    caller: Caller, entries: Sequence[tuple[Scope, Turn]], skip: Collection[str], *, dry_run: bool
) -> Imported:
    destination, outbox = caller.destination, caller.service.outbox
    by_id: dict[str, tuple[Scope, Turn]] = {}
    for entry in entries:
        by_id.setdefault(entry[1].record.id, entry)
    new: list[str] = []
    if by_id:
        # A backend that knows its ids outranks our ledger, so a lost or restored database can be filled again.
        known = await (await destination.backend.library()).known(entries[0][0], list(by_id))
        unseen = outbox.unseen(destination.key, list(by_id), trust_delivered=known is None) - (known or set())
        new = [identity for identity in by_id if identity in unseen and identity not in skip]
    if new and not dry_run:
        outbox.add(destination.key, [by_id[identity] for identity in new], live=False)
        destination.courier.wake(BACKGROUND)
    return Imported(found=len(entries), new=new)
