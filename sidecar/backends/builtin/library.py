"""Seeing and correcting what a bridge with our extension holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from sidecar.backends.bridge.wire import Bridge
from sidecar.model.untyped import Hit, ListRecords, Page, Record, Selection, Workspace
from sidecar.service.workspaces import Scope

_SECONDS = 120


class EngineLibrary:
    after_forgetting = None

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    async def page(self, scope: Scope, request: ListRecords) -> Page:
        page: Page = await self._ask("list", scope, request)
        return page

    async def search(self, scope: Scope, text: str, limit: int, *, everywhere: bool) -> list[Hit]:
        request = {"query": text, "limit": limit, "allWorkspaces": everywhere}
        return list((await self._ask("search", scope, request))["hits"])

    async def workspaces(self, scope: Scope) -> list[Workspace]:
        return list((await self._ask("workspaces", scope, {}))["workspaces"])

    async def edit(self, scope: Scope, memory: str, user: str | None, assistant: str | None) -> Record | None:
        texts = {side: text for side, text in (("user", user), ("assistant", assistant)) if text is not None}
        record: Record | None = (await self._ask("edit", scope, {"memoryId": memory, **texts}))["record"]
        return record

    async def forget(self, scope: Scope, selection: Selection) -> list[str]:
        return list((await self._ask("forget-many", scope, selection))["ids"])

    async def move(self, scope: Scope, workspace: str) -> int:
        return int((await self._ask("move", scope, {"to": workspace}))["moved"])

    async def known(self, scope: Scope, ids: Sequence[str]) -> set[str] | None:
        return set((await self._ask("known", scope, {"ids": ids}))["ids"])

    def check_everywhere(self) -> None:
        pass

    async def _ask(self, operation: str, scope: Scope, fields: Mapping[str, Any]) -> Any:
        return (await self._bridge.call(operation, scope, fields, seconds=_SECONDS))["result"]
