"""From an ended turn to the outbox."""

import asyncio
from collections.abc import Sequence

from sidecar.daemon.store import Store
from sidecar.dsh.fold import Exchange, Turn, fold
from sidecar.model.settings import Settings, store_max_chars
from sidecar.service.workspaces import Scope, folder_of, resolve_scope
from sidecar.system.home import Home, normalized
from sidecar.system.log import log

# Above this many characters, cleaning text could hold up other clients' recalls.
LONG_TEXT = 10_000


class Intake:
    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store

    def scope(self, settings: Settings, cwd: str | None, session: str | None = None) -> Scope:
        registry = self._store.registry
        scope, folder = resolve_scope(self._home, settings, folder_of(settings, cwd, registry.projects), session)
        if cwd and folder and scope.workspace:
            registry.note_folder(scope.workspace, str(folder))
            if folder != normalized(cwd):
                registry.note_project(str(normalized(cwd)), str(folder))
        return scope

    async def fold(self, settings: Settings, turns: Sequence[Turn], *, long: bool) -> list[tuple[Scope, Exchange]]:
        def fold_all() -> list[Exchange | None]:
            limit = store_max_chars(settings)
            return [fold(turn, include_subagents=settings.include_subagents, max_chars=limit) for turn in turns]

        exchanges = await asyncio.to_thread(fold_all) if long else fold_all()
        return [
            (self.scope(settings, turn["header"].get("cwd"), exchange.record["session"]), exchange)
            for turn, exchange in zip(turns, exchanges, strict=True)
            if exchange
        ]

    async def accept(self, backend: str, settings: Settings, turn: Turn, *, long: bool) -> Scope | None:
        """The scope, if something was queued. It is on disk by then."""
        where = {"phase": "capture", "session": turn["header"]["id"], "turn": turn["events"][-1]["data"].get("turn")}
        for scope, exchange in await self.fold(settings, [turn], long=long) if settings.writeback else ():
            identity = exchange.record["id"]
            if self._store.outbox.unseen(backend, [identity]):
                self._store.outbox.add(backend, [(scope, exchange)], live=True)
                self._store.sessions.carry(exchange.message_ids["user"], [identity])
                log.info("queued", id=identity, **where)
                return scope
        log.debug("nothing to queue", **where)
        return None
