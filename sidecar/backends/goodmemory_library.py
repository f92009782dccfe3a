"""Seeing and correcting what GoodMemory holds. Each of its facts, preferences, rules and episodes shows as a note.

Its export and forget reach every workspace and agent that the scope omits, and only one session if the scope has
one. So no session is ever sent, every record is checked against the scope, and each is changed in its own.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sidecar.backends.wire import Bridge
from sidecar.capture.fold import instant, short_id
from sidecar.contract import Hit, ListRecords, Page, Record, Selection, Workspace
from sidecar.errors import SidecarError, UnsupportedError
from sidecar.scope import Scope

_TEXT_FIELDS = {
    "facts": "content",
    "preferences": "value",
    "feedback": "rule",
    "episodes": "summary",
    "references": "pointer",
}
_INSTEAD = "`dsh-memory export`, then import that into the built-in engine"
_SECONDS = 300


@dataclass(frozen=True)
class _Entry:
    record: Record
    scope: Scope
    active: bool


class GoodMemoryLibrary:
    after_forgetting = "GoodMemory no longer recalls it, but its database file still holds the bytes."

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    async def page(self, scope: Scope, request: ListRecords) -> Page:
        records = [entry.record for entry in _selected(await self._entries(scope, request), request) if entry.active]
        records.sort(key=lambda record: record["at"], reverse=not request.get("oldestFirst"))
        start = int(request.get("cursor") or 0)
        end = start + request.get("limit", len(records))
        return {"records": records[start:end], "next": str(end) if end < len(records) else None}

    async def search(self, scope: Scope, text: str, limit: int, *, everywhere: bool) -> list[Hit]:
        """By words over an export: a recall has no scores, stays in one workspace, and can block the bridge."""
        words = text.casefold().split()
        hits: list[Hit] = []
        for record in (await self.page(scope, {"allWorkspaces": everywhere}))["records"]:
            if found := sum(word in record["user"].casefold() for word in words):
                hits.append({"record": record, "passage": record["user"], "scores": {"words": found / len(words)}})
        return sorted(hits, key=lambda hit: -hit["scores"]["words"])[:limit]

    async def workspaces(self, scope: Scope) -> list[Workspace]:
        found: dict[str | None, Workspace] = {}
        for record in (await self.page(scope, {"allWorkspaces": True}))["records"]:
            name = record["workspace"]
            found.setdefault(name, {"workspace": name, "count": 0, "lastAt": record["at"]})["count"] += 1
        return list(found.values())

    async def edit(self, scope: Scope, memory: str, user: str | None, assistant: str | None) -> Record | None:
        selection: Selection = {"allWorkspaces": True, "ids": [memory]}
        entries = _selected(await self._entries(scope, selection), selection)
        if not entries:
            return None
        if user is None or assistant:
            raise UnsupportedError("a GoodMemory memory has one text and no assistant's side; give just the new text")
        fields = {"target": {"memoryId": memory}, "revision": {"content": user}, "reason": "user_correction"}
        result = await self._ask("revise", entries[0].scope, fields | {"idempotencyKey": short_id(memory, user)})
        if not result["result"].get("accepted"):
            raise SidecarError("GoodMemory does not revise this memory; forget it, then remember the new text")
        return {**entries[0].record, "id": result["result"]["newMemoryId"], "user": user}

    async def forget(self, scope: Scope, selection: Selection) -> list[str]:
        entries = await self._entries(scope, selection)
        chosen = _selected(entries, selection)
        # One sentence can become a fact, a rule and an episode, and is recalled until all three are gone.
        twins = [entry for entry in entries if entry not in chosen and any(_repeats(entry, one) for one in chosen)]
        forgotten = []
        for entry in chosen + twins:
            memory = entry.record["id"]
            target = entry.scope.user if memory == f"profile:{entry.scope.user}" else memory
            if (await self._ask("forget", entry.scope, {"memoryId": target}))["result"]["forgotten"]:
                forgotten.append(memory)
        return forgotten

    async def move(self, scope: Scope, workspace: str) -> int:
        raise UnsupportedError(f"GoodMemory cannot move memories; set scope.workspaceId to {scope.workspace} instead")

    async def known(self, scope: Scope, ids: Sequence[str]) -> set[str] | None:
        return None

    def check_everywhere(self) -> None:
        raise UnsupportedError(f"GoodMemory has no notes for every workspace; remember it in each, or {_INSTEAD}")

    async def _entries(self, scope: Scope, selection: Selection) -> list[_Entry]:
        everywhere = selection.get("allWorkspaces", False)
        # The profile is in no export but that of the user alone.
        asked = Scope(scope.user, None, None) if everywhere else scope
        durable = (await self._ask("export", asked, {}))["exported"]["durable"]
        entries = [
            _entry(raw, str(raw.get(field, "")))
            for kind, field in _TEXT_FIELDS.items()
            for raw in durable.get(kind) or ()
            if raw.get("agentId") == scope.agent and (everywhere or raw.get("workspaceId") == scope.workspace)
        ]
        if everywhere and (profile := durable.get("profile")):
            text = "; ".join(f"{name}: {value}" for name, value in (profile.get("identity") or {}).items())
            entries.append(_entry(profile | {"id": f"profile:{scope.user}", "userId": scope.user}, text))
        return [entry for entry in entries if entry.record["user"]]

    async def _ask(self, operation: str, scope: Scope, fields: dict[str, Any]) -> dict[str, Any]:
        return await self._bridge.call(operation, scope, fields, seconds=_SECONDS)


def _entry(raw: dict[str, Any], text: str) -> _Entry:
    record: Record = {
        "id": raw["id"],
        "kind": "note",
        "at": raw.get("createdAt") or raw.get("updatedAt") or instant(time.time()),
        "workspace": raw.get("workspaceId"),
        "session": raw.get("sessionId"),
        "user": text,
        "assistant": "",
    }
    scope = Scope(raw["userId"], raw.get("workspaceId"), raw.get("agentId"))
    return _Entry(record, scope, raw.get("lifecycle", "active") == "active")


def _selected(entries: list[_Entry], selection: Selection) -> list[_Entry]:
    ids, session = selection.get("ids"), selection.get("session")
    return [
        entry
        for entry in entries
        if (ids is None or entry.record["id"] in ids) and (session is None or entry.record["session"] == session)
    ]


def _repeats(entry: _Entry, chosen: _Entry) -> bool:
    same_place = entry.scope == chosen.scope and entry.record["session"] == chosen.record["session"]
    return same_place and chosen.record["user"].casefold().strip(" .。") in entry.record["user"].casefold()
