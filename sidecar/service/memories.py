"""Seeing and correcting one scope's memories, for the commands, `/memory` and the web page alike."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sidecar.backends.protocol import BackendError, Library
from sidecar.daemon.attachment import Attachment
from sidecar.daemon.store import Store
from sidecar.delivery.outbox import Item
from sidecar.dsh.fold import Exchange, instant
from sidecar.model.errors import SidecarError, UnsupportedError
from sidecar.model.settings import store_max_chars
from sidecar.model.untyped import EVERY_WORKSPACE, Hit, ListRecords, Page, Record, Selection
from sidecar.redaction.gate import clean
from sidecar.service import recall
from sidecar.service.workspaces import Scope
from sidecar.system.log import log

WAIT_SECONDS = 10

LOGS_REMAIN = "dsh's own session logs still hold the text, under $DSH_HOME/sessions."


class Memories:
    def __init__(self, store: Store, client: Attachment, scope: Scope) -> None:
        self._store, self._client, self._scope = store, client, scope
        self._channel = client.channel

    async def page(self, request: ListRecords) -> Page:
        return await (await self._library()).page(self._scope, request)

    async def search(self, text: str, limit: int, *, everywhere: bool) -> list[Hit]:
        query = self._text(text)
        return await (await self._library()).search(self._scope, query, limit, everywhere=everywhere)

    async def preview(self, text: str) -> str | None:
        """Exactly what a new session would be given for this prompt."""
        await self._library()
        return recall.injection(self._client.settings, await recall.look_up(self._client, self._scope, None, text, ()))

    async def workspaces(self) -> list[dict[str, Any]]:
        found, folders = await (await self._library()).workspaces(self._scope), self._store.registry.folders()
        return [{**entry, "folder": folders.get(entry["workspace"] or "")} for entry in found]

    async def remember(self, text: str, *, everywhere: bool) -> dict[str, Any]:
        """`waiting` is why the note is still in the outbox, if it is."""
        scope = self._scope
        if everywhere:
            (await self._library()).check_everywhere()
            scope = replace(scope, workspace=EVERY_WORKSPACE)
        record: Record = {
            "id": secrets.token_hex(8),
            "kind": "note",
            "at": instant(time.time()),
            "workspace": scope.workspace,
            "session": None,
            "user": self._text(text),
            "assistant": "",
        }
        self._store.outbox.add(self._channel.key, [(scope, Exchange(record, {}))], live=True)
        self._channel.courier.wake(scope.key)
        await self._channel.courier.barrier(scope.key, WAIT_SECONDS)
        if self._store.outbox.waiting([record["id"]]):
            return {"record": record, "waiting": self._channel.last_error or "the backend is slow"}
        return {"record": record, "waiting": None}

    async def edit(self, memory: str, user: str | None, assistant: str | None) -> Record:
        user, assistant = user and self._text(user), assistant and self._text(assistant)
        record = await (await self._library()).edit(self._scope, memory, user, assistant)
        if not record:
            raise _unknown([memory])
        self._store.outbox.mark_edited(memory)
        self._store.sessions.drop_texts()
        return record

    async def forget(self, selection: Selection) -> dict[str, Any]:
        """From the outbox, then from the backend, and for good. `notes` say what remains elsewhere."""
        queued = [item.id for item in self._queued(selection)]
        self._store.outbox.forget(queued)
        self._store.sessions.drop_texts()
        named = selection.get("ids")
        try:
            if not await self._channel.courier.settle(queued, WAIT_SECONDS):
                raise BackendError("a write of it is still open at the backend; forget it again once that answers")
            library = await self._channel.backend.library()
            stored = await library.forget(self._scope, selection)
            notes = [library.after_forgetting]
        except (BackendError, UnsupportedError) as error:
            if not named or set(named) - set(queued):
                raise SidecarError(f"{len(queued)} waiting items are gone, but: {error}" if queued else error) from None
            stored, notes = [], [f"It was still in the outbox. The backend was not checked for a copy: {error}."]
        self._store.outbox.forget(stored)
        gone = list(dict.fromkeys(queued + stored))
        log.info("forgotten", phase="forget", count=len(gone))
        if missing := [memory for memory in named or () if memory not in gone]:
            raise _unknown(missing, len(gone))
        if not gone and "session" in selection:
            raise SidecarError("no memory here is from that session; --all looks in every workspace")
        return {"ids": gone, "notes": [note for note in (*notes, LOGS_REMAIN) if note]}

    async def take_over(self, candidates: Sequence[str]) -> int:
        """Move here the memories of the first of these workspaces that has any."""
        for name in candidates:
            source = Memories(self._store, self._client, replace(self._scope, workspace=name))
            if moved := await source._move(self._scope.workspace):
                return moved
        return 0

    async def _move(self, target: str | None) -> int:
        if target == self._scope.workspace:
            raise SidecarError("both are the same workspace; there is nothing to move")
        if not target:
            raise UnsupportedError("these settings give the new folder no workspace; there is nowhere to move to")
        library = await self._library()
        if self._queued({}):
            raise SidecarError("some of its turns are still in the outbox; see `dsh-memory queue`, then move again")
        return await library.move(self._scope, target)

    async def _library(self) -> Library:
        await self._channel.courier.barrier(self._scope.key, WAIT_SECONDS / 5)
        return await self._channel.backend.library()

    def _queued(self, selection: Selection) -> list[Item]:
        scope, session = self._scope, selection.get("session")
        if "ids" in selection:
            return self._store.outbox.waiting(selection["ids"])
        return [
            item
            for item in self._store.outbox.waiting()
            if item.backend == self._channel.key
            and (replace(item.scope, workspace=scope.workspace) if selection.get("allWorkspaces") else item.scope)
            == scope
            and session in (None, item.exchange.record["session"])
        ]

    def _text(self, text: str) -> str:
        limit = store_max_chars(self._client.settings)
        if len(text) > limit:
            raise SidecarError(f"the text has {len(text)} characters, and storeMaxChars allows {limit}")
        if not text.strip():
            raise SidecarError("the text is empty")
        return clean(text.strip())


def _unknown(ids: list[str], others: int = 0) -> SidecarError:
    done = f" ({others} others were forgotten)" if others else ""
    return SidecarError(f"no memory has the id {', '.join(ids)}{done}; `search` and `list` show the ids")
