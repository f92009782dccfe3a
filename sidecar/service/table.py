"""The table of operations. Every front end comes through here."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic

from sidecar.model.contract import Answer
from sidecar.service import (
    health,
    ids,
    imports,
    memories,
    operations,
    places,
    queue,
    rules,
    team,
    tool_notes,
    tool_reads,
)
from sidecar.service.caller import Caller
from sidecar.service.operations import Operation


@dataclass(frozen=True)
class Entry(Generic[Answer]):
    operation: type[Operation[Answer]]
    run: Callable[[Caller, Any], Awaitable[Answer]]
    on_page: bool = False
    # Whether it changes stored memories other than through the outbox, which an open page must hear of.
    changes: bool = False


TABLE: dict[str, Entry[Any]] = {
    entry.operation.route: entry
    for entry in (
        Entry(operations.Locate, places.locate, on_page=True),
        Entry(operations.ListMemories, memories.list_memories, on_page=True),
        Entry(operations.Open, memories.open_memory, on_page=True),
        Entry(operations.Complete, ids.complete),
        Entry(operations.ListSessions, memories.list_sessions, on_page=True),
        Entry(operations.Search, memories.search, on_page=True),
        Entry(operations.ListWorkspaces, places.list_workspaces, on_page=True),
        Entry(operations.Remember, memories.remember, on_page=True),
        Entry(operations.Edit, memories.edit, on_page=True, changes=True),
        Entry(operations.Forget, memories.forget, on_page=True, changes=True),
        Entry(operations.Move, places.move, changes=True),
        Entry(operations.ListRules, rules.list_rules, on_page=True),
        Entry(operations.DropRule, rules.drop, on_page=True, changes=True),
        Entry(operations.RecentTurns, health.recent_turns, on_page=True),
        Entry(operations.CheckHealth, health.check_health, on_page=True),
        Entry(operations.ChooseSessions, imports.choose_sessions),
        Entry(operations.ListTools, tool_reads.list_tools),
        Entry(operations.SearchThreads, tool_reads.search_threads),
        Entry(operations.ReadMemory, tool_reads.read_memory),
        Entry(operations.Note, tool_notes.note),
        Entry(operations.ImportTurns, imports.import_turns),
        Entry(operations.Split, places.split, changes=True),
        Entry(operations.FindLikely, places.find_likely),
        Entry(operations.ImportRecords, imports.import_records, changes=True),
        Entry(operations.AwaitImport, imports.await_import),
        Entry(operations.ListKeptOut, imports.list_kept_out),
        Entry(operations.KeepOut, imports.keep_out),
        Entry(operations.ShowSharing, team.show),
        Entry(operations.Share, team.share),
        Entry(operations.Unshare, team.unshare),
        Entry(operations.ListQueue, queue.list_queue),
        Entry(operations.RetryQueued, queue.retry),
        Entry(operations.AdoptQueued, queue.adopt),
        Entry(operations.DropQueued, queue.drop),
    )
}


async def perform(caller: Caller, request: Operation[Answer]) -> Answer:
    """It runs to its end even if the caller hangs up, which must not cut a change in two."""
    task: asyncio.Future[Answer] = asyncio.ensure_future(_run(TABLE[request.route], caller, request))
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return await asyncio.shield(task)


async def _run(entry: Entry[Answer], caller: Caller, request: Operation[Answer]) -> Answer:
    if isinstance(request, operations.Scoped | operations.ImportTurns | operations.ChooseSessions):
        await caller.destination.learn_capabilities()
    try:
        return await entry.run(caller, request)
    finally:
        caller.service.changes += entry.changes
