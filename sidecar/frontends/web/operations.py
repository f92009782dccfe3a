"""All that the page's bearer can do."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from sidecar.daemon.lifetime import Core
from sidecar.frontends.web.visits import Visit
from sidecar.model.errors import SidecarError
from sidecar.model.untyped import ListRecords
from sidecar.service.memories import LOGS_REMAIN, Memories

PAGE_SIZE = 30

Name = Annotated[str, Field(min_length=1, max_length=4096)]


class Ask(BaseModel):
    """The body of any request. `everywhere` means all workspaces, and for a note that it is recalled in all."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    workspace: Annotated[Name, Field(pattern=r"^\P{Cc}+$")] | None = None
    everywhere: bool = False
    cursor: Annotated[str, Field(pattern=r"^[-0-9:]{1,40}$")] | None = None
    text: str = ""
    id: Name | None = None
    ids: Annotated[list[Name], Field(max_length=1000)] = []
    user: str | None = None
    assistant: str | None = None

    def memory(self) -> str:
        if self.id is None:
            raise SidecarError("say which memory with `id`")
        return self.id


Operation = Callable[[Core, Visit, Ask], Awaitable[object]]


def _memories(core: Core, visit: Visit, ask: Ask) -> Memories:
    """The page picks the workspace, but never the user or the agent."""
    scope = core.intake.scope(visit.client.settings, visit.cwd)
    if "workspace" in ask.model_fields_set:
        scope = replace(scope, workspace=ask.workspace)
    return Memories(core.store, visit.client, scope)


async def _here(core: Core, visit: Visit, _ask: Ask) -> object:
    """Needs no backend, so the page opens while that is down."""
    scope = core.intake.scope(visit.client.settings, visit.cwd)
    return {"workspace": scope.workspace, "folders": core.store.registry.folders()}


async def _workspaces(core: Core, visit: Visit, ask: Ask) -> object:
    return {"workspaces": await _memories(core, visit, ask).workspaces()}


async def _timeline(core: Core, visit: Visit, ask: Ask) -> object:
    request: ListRecords = {"limit": PAGE_SIZE, "allWorkspaces": ask.everywhere}
    if ask.cursor:
        request["cursor"] = ask.cursor
    return await _memories(core, visit, ask).page(request)


async def _search(core: Core, visit: Visit, ask: Ask) -> object:
    """One at a time: a backend goes on with a search that the typist has left behind, and recalls queue behind it."""
    memories = _memories(core, visit, ask)
    await visit.searching.acquire()
    search = asyncio.create_task(memories.search(ask.text, PAGE_SIZE, everywhere=ask.everywhere))
    search.add_done_callback(lambda _: visit.searching.release())
    hits = await asyncio.shield(search)
    return {"hits": hits, "full": len(hits) == PAGE_SIZE}


async def _records(core: Core, visit: Visit, ask: Ask) -> object:
    """In the order asked for, less those that were forgotten."""
    page = await _memories(core, visit, ask).page({"ids": ask.ids, "allWorkspaces": True, "limit": 1000})
    found = {record["id"]: record for record in page["records"]}
    return {"records": [found[memory] for memory in ask.ids if memory in found]}


async def _turns(core: Core, visit: Visit, _ask: Ask) -> object:
    return {"turns": core.store.sessions.recent(visit.client.channel.key)}


async def _health(core: Core, visit: Visit, _ask: Ask) -> object:
    """Other backends count only while turns wait for them."""
    statuses = await core.channels.statuses()
    backend = statuses.pop(visit.client.channel.key)
    return {"backend": backend, "others": [other for other in statuses.values() if other["pending"] or other["parked"]]}


async def _remember(core: Core, visit: Visit, ask: Ask) -> object:
    return await _memories(core, visit, ask).remember(ask.text, everywhere=ask.everywhere)


async def _edit(core: Core, visit: Visit, ask: Ask) -> object:
    return {"record": await _memories(core, visit, ask).edit(ask.memory(), ask.user, ask.assistant)}


async def _forget(core: Core, visit: Visit, ask: Ask) -> object:
    result = await _memories(core, visit, ask).forget({"ids": [ask.memory()], "allWorkspaces": True})
    # The page has said that one before asking, in the reader's language.
    return {"ids": result["ids"], "notes": [note for note in result["notes"] if note != LOGS_REMAIN]}


READING: dict[str, Operation] = {
    "here": _here,
    "workspaces": _workspaces,
    "timeline": _timeline,
    "search": _search,
    "records": _records,
    "turns": _turns,
    "health": _health,
}
CHANGING: dict[str, Operation] = {"remember": _remember, "edit": _edit, "forget": _forget}
