"""Queueing the past, behind live turns and without repeating anything."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sidecar.daemon.attachment import Attachment
from sidecar.delivery.outbox import BACKGROUND, Outbox
from sidecar.dsh.fold import Exchange
from sidecar.model.settings import MOST_STORED_CHARS, RouterSettings, store_max_chars
from sidecar.model.text import cut, storable
from sidecar.model.untyped import EVERY_WORKSPACE, Record
from sidecar.redaction.gate import clean
from sidecar.service.workspaces import Scope

Entries = Sequence[tuple[Scope, Exchange]]


async def queue_unseen(
    outbox: Outbox, client: Attachment, entries: Entries, skip: set[str], *, dry_run: bool
) -> dict[str, object]:
    channel = client.channel
    by_id: dict[str, tuple[Scope, Exchange]] = {}
    for entry in entries:
        by_id.setdefault(entry[1].record["id"], entry)
    new: list[str] = []
    if by_id:
        # A backend that knows its ids outranks our ledger, so a lost or restored database can be filled again.
        known = await (await channel.backend.library()).known(entries[0][0], list(by_id))
        unseen = outbox.unseen(channel.key, list(by_id), trust_delivered=known is None) - (known or set())
        new = [identity for identity in by_id if identity in unseen and identity not in skip]
    if new and not dry_run:
        outbox.add(channel.key, [by_id[identity] for identity in new], live=False)
        channel.courier.wake(BACKGROUND)
    return {"found": len(entries), "new": new}


async def from_records(client: Attachment, here: Scope, records: Sequence[Record], *, into_here: bool) -> Entries:
    """Lines of an export. They keep their workspace, which means nothing to MemoryRouter's vaults."""
    hosted = isinstance(client.settings, RouterSettings)
    limit = store_max_chars(client.settings) if hosted else MOST_STORED_CHARS
    if not hosted and any(record["workspace"] == EVERY_WORKSPACE for record in records):
        (await client.channel.backend.library()).check_everywhere()

    def entry(record: Record) -> tuple[Scope, Exchange]:
        stays = not hosted and (not into_here or record["workspace"] == EVERY_WORKSPACE)
        cleaned = record.copy()
        cleaned["user"], cleaned["assistant"] = (
            cut(clean(record["user"]), limit),
            cut(clean(record["assistant"]), limit),
        )
        cleaned["session"] = record["session"] and storable(record["session"])
        return replace(here, workspace=record["workspace"]) if stays else here, Exchange(cleaned, {})

    return await asyncio.to_thread(lambda: [entry(record) for record in records])
