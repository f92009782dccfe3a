"""The routes that the commands use. A body's `cwd` names the scope."""

from typing import Any, cast

from sidecar.daemon.api import Api
from sidecar.daemon.attachment import Attachment
from sidecar.daemon.lifetime import Core
from sidecar.daemon.server import Json
from sidecar.delivery.outbox import BACKGROUND, Item
from sidecar.model.errors import SidecarError
from sidecar.model.untyped import ListRecords, Selection
from sidecar.service import imports
from sidecar.service.memories import Memories


def add_routes(api: Api) -> None:
    api.admitted("status", _status)
    api.admitted("stop", _stop)
    api.admitted("queue/list", _queue)
    api.admitted("queue/drop", _drop)
    api.admitted("queue/retry", _retry)
    operations = {
        "scope": _scope,
        "list": _list,
        "search": _search,
        "workspaces": _workspaces,
        "remember": _remember,
        "edit": _edit,
        "forget": _forget,
        "move": _move,
        "import/turns": _import_turns,
        "import/records": _import_records,
        "import/wait": _import_wait,
        "queue/adopt": _adopt,
    }
    for name, operation in operations.items():
        api.attached(name, operation)


def _memories(core: Core, client: Attachment, body: Json) -> Memories:
    return Memories(core.store, client, core.intake.scope(client.settings, body["cwd"]))


async def _status(core: Core, _body: Json) -> object:
    return await core.status()


async def _stop(core: Core, _body: Json) -> object:
    core.stop("asked to")
    return {}


async def _scope(core: Core, client: Attachment, body: Json) -> object:
    workspace, registry = core.intake.scope(client.settings, body["cwd"]).workspace, core.store.registry
    status = registry.statuses()[client.channel.key]
    place = registry.folders().get(workspace or "", workspace or "the scope without a workspace")
    return {"place": place, "waiting": status["pending"] + status["parked"]}


async def _list(core: Core, client: Attachment, body: Json) -> object:
    page = await _memories(core, client, body).page(cast(ListRecords, body["request"]))
    return {**page, "folders": core.store.registry.folders()}


async def _search(core: Core, client: Attachment, body: Json) -> object:
    memories = _memories(core, client, body)
    hits = await memories.search(body["text"], body["limit"], everywhere=body["all"])
    injected = await memories.preview(body["text"]) if body["explain"] else None
    return {"hits": hits, "injected": injected, "folders": core.store.registry.folders()}


async def _workspaces(core: Core, client: Attachment, body: Json) -> object:
    return {"workspaces": await _memories(core, client, body).workspaces()}


async def _remember(core: Core, client: Attachment, body: Json) -> object:
    return await _memories(core, client, body).remember(body["text"], everywhere=body["global"])


async def _edit(core: Core, client: Attachment, body: Json) -> object:
    return {"record": await _memories(core, client, body).edit(body["id"], body["user"], body["assistant"])}


async def _forget(core: Core, client: Attachment, body: Json) -> object:
    return await _memories(core, client, body).forget(cast(Selection, body["selection"]))


async def _move(core: Core, client: Attachment, body: Json) -> object:
    return {"moved": await _memories(core, client, body).take_over(body["from"])}


async def _import_turns(core: Core, client: Attachment, body: Json) -> object:
    entries = await core.intake.fold(client.settings, body["batch"], long=True)
    if not body["dryRun"]:
        # A session that is resumed has these turns before it.
        core.store.sessions.carry_each({exchange.message_ids["user"]: exchange.record["id"] for _, exchange in entries})
    edited = core.store.outbox.edited([exchange.record["id"] for _, exchange in entries])
    return await imports.queue_unseen(core.store.outbox, client, entries, edited, dry_run=body["dryRun"])


async def _import_records(core: Core, client: Attachment, body: Json) -> object:
    here = core.intake.scope(client.settings, body["cwd"])
    entries = await imports.from_records(client, here, body["batch"], into_here=body["here"])
    return await imports.queue_unseen(core.store.outbox, client, entries, set(), dry_run=body["dryRun"])


async def _import_wait(core: Core, client: Attachment, _body: Json) -> object:
    channel = client.channel
    await channel.courier.emptied(BACKGROUND, 0.25)
    trouble = channel.last_error if channel.courier.failing else None
    waiting, parked = core.store.outbox.count(channel.key, BACKGROUND)
    return {"waiting": waiting, "parked": parked, "trouble": trouble}


async def _queue(core: Core, _body: Json) -> object:
    def row(item: Item) -> dict[str, Any]:
        state = "parked" if item.parked else "waiting"
        return {**item.exchange.record, "backend": item.backend, "state": state, "reason": item.reason}

    return {"items": [row(item) for item in core.store.outbox.waiting()]}


async def _retry(core: Core, body: Json) -> object:
    items = _chosen(core, body)
    core.store.outbox.retry(items)
    for backend in {item.backend for item in items}:
        await core.channels.resume(backend)
    return {"count": len(items)}


async def _adopt(core: Core, client: Attachment, body: Json) -> object:
    """Only between backends of one kind: a scope means nothing to the other kind."""
    key, hosted = client.channel.key, client.channel.identity.mode == "memoryrouter"
    items = [i for i in _chosen(core, body) if i.backend != key and i.backend.startswith("memoryrouter:") == hosted]
    core.store.outbox.reassign(items, key)
    core.channels.emptied({item.backend for item in items})
    return {"count": len(items)}


async def _drop(core: Core, body: Json) -> object:
    items = _chosen(core, body)
    core.store.outbox.drop(items)
    core.channels.emptied({item.backend for item in items})
    return {"count": len(items)}


def _chosen(core: Core, body: Json) -> list[Item]:
    """Those with the given ids, or without ids all."""
    items = core.store.outbox.waiting(body["ids"])
    if missing := set(body["ids"] or ()) - {item.id for item in items}:
        raise SidecarError(f"no waiting item has the id {', '.join(sorted(missing))}; `dsh-memory queue` shows the ids")
    return items
