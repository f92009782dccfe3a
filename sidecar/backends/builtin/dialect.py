"""Storing, recalling, seeing and correcting with a bridge that has our extension."""

from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from sidecar.backends.protocol import Capabilities, Erased, Library, Question, Recalled, Receipt
from sidecar.backends.wire import Bridge, RecallReply
from sidecar.model import contract
from sidecar.model.contract import Answer, Asked, RecallItem, Route
from sidecar.model.errors import ConflictError
from sidecar.model.message import Request
from sidecar.model.record import Listing, Page, Record, Selection, SessionListing, SessionSummary, Workspace
from sidecar.model.scope import Scope
from sidecar.model.settings import BridgeSettings, Settings
from sidecar.model.turn import Turn

_SECONDS = 120
_REMEMBER_CARRIES = {"id", "kind", "at", "workspace", "session", "user", "assistant", "folder"}
_REMAINS = "Nobody can recall it now, but the server's disks and backups may hold it for a while."


class EngineDialect:
    capabilities = Capabilities(batch_size=100, ignores_repeats=True, threads=True)
    can_be_slow = False

    async def store(self, bridge: Bridge, scope: Scope, turns: Sequence[Turn]) -> Receipt:
        if len(turns) > 1 or turns[0].record.model_dump(exclude_defaults=True).keys() - _REMEMBER_CARRIES:
            await bridge.ask(contract.REMEMBER_MANY, scope, contract.Records(records=[turn.whole for turn in turns]))
            return Receipt(len(turns), 0)
        record = turns[0].whole
        more = {"memoryId": record.id, "kind": record.kind, "folder": record.folder}
        result = await bridge.remember(scope, replace(turns[0], record=record), more)
        return Receipt(1, 0, result.ids, result.outcome)

    def recall_fields(self, question: Question, tokens: int | None) -> dict[str, object]:
        tokens = _budget(question.settings, tokens)
        place = {"standing": question.standing, "midSession": question.mid_session}
        return {"maxTokens": tokens, "exclude": list(question.exclude), **place}

    def recalled(self, reply: RecallReply, question: Question, *, demoted: bool) -> Recalled:
        items = [RecallItem.parse(item.wire()) for item in reply.items or ()]
        ids = [passage for item in items for passage in item.passage_ids]
        memories = [*reply.standing_ids, *(name for item in items for name in item.memory_ids or [item.memory_id])]
        return Recalled(
            reply.context_text or "",
            ids + reply.covered_ids,
            list(dict.fromkeys(memories)),
            reply.standing,
            reply.silence,
        )

    def library(self, bridge: Bridge) -> Library:
        return EngineLibrary(bridge)


class EngineLibrary:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    async def page(self, scope: Scope, listing: Listing) -> Page:
        return await self._ask(contract.LIST, scope, listing)

    async def search(self, scope: Scope, search: contract.Search) -> contract.Hits:
        return await self._ask(contract.SEARCH, scope, search)

    async def workspaces(self, scope: Scope) -> list[Workspace]:
        return (await self._ask(contract.WORKSPACES, scope, Request())).workspaces

    async def sessions(self, scope: Scope, listing: SessionListing) -> list[SessionSummary]:
        return (await self._ask(contract.SESSIONS, scope, listing)).sessions

    async def completions(self, scope: Scope, wanted: contract.Complete) -> list[str]:
        return (await self._ask(contract.COMPLETE, scope, wanted)).ids

    async def edit(self, scope: Scope, edit: contract.Edit) -> Record | None:
        edited = await self._ask(contract.EDIT, scope, edit)
        if edited.conflict:
            raise ConflictError
        return edited.record

    async def forget(self, scope: Scope, selection: Selection) -> Erased:
        return Erased((await self._ask(contract.FORGET_MANY, scope, selection)).ids)

    async def threads(self, scope: Scope, wanted: contract.FindThreads) -> list[RecallItem]:
        return (await self._ask(contract.THREADS, scope, wanted)).items

    async def thread(self, scope: Scope, memory: str) -> list[Record]:
        return (await self._ask(contract.THREAD, scope, contract.OpenThread(memory_id=memory))).turns

    async def quoted(self, scope: Scope, wanted: contract.FindQuote) -> str | None:
        return (await self._ask(contract.QUOTE, scope, wanted)).quote

    async def rules(self, scope: Scope, settings: Settings, zone: ZoneInfo | None) -> contract.Rules:
        assert isinstance(settings, BridgeSettings)
        wanted = contract.ListRules(
            max_tokens=_budget(settings, settings.max_recall_tokens), timezone=zone.key if zone else None
        )
        return await self._ask(contract.RULES, scope, wanted)

    async def drop_rules(self, scope: Scope, drop: contract.DropRules) -> list[str]:
        return (await self._ask(contract.DROP_RULES, scope, drop)).ids

    async def move(self, scope: Scope, move: contract.Move) -> int:
        return (await self._ask(contract.MOVE, scope, move)).moved

    async def known(self, scope: Scope, ids: Sequence[str]) -> set[str] | None:
        return set((await self._ask(contract.KNOWN, scope, contract.Known(ids=list(ids)))).ids)

    async def _ask(self, route: Route[Asked, Answer], scope: Scope, request: Asked) -> Answer:
        return await self._bridge.ask(route, scope, request, _SECONDS)


class TeamDialect(EngineDialect):
    """The engine on PostgreSQL."""

    def library(self, bridge: Bridge) -> Library:
        return TeamLibrary(bridge)


class TeamLibrary(EngineLibrary):
    async def forget(self, scope: Scope, selection: Selection) -> Erased:
        ids, _ = await super().forget(scope, selection)
        return Erased(ids, [_REMAINS] if ids else [])

    async def sharing(self, scope: Scope) -> contract.Sharing:
        return await self._ask(contract.SHARING, scope, Request())

    async def share(self, scope: Scope, share: contract.Share) -> contract.Sharing:
        return await self._ask(contract.SHARE, scope, share)

    async def unshare(self, scope: Scope) -> contract.Sharing:
        return await self._ask(contract.UNSHARE, scope, Request())


def _budget(settings: Settings, tokens: int | None) -> int:
    """No character counts as less than a quarter of a token, so what fits this budget is never cut afterwards."""
    return min(tokens or 1024, max(1, settings.recall_max_chars // 4))
