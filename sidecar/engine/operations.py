"""The contract's operations: from a typed request to its reply."""

import hashlib
import json
import math
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from sidecar.engine import requests
from sidecar.engine.errors import StaleEditError
from sidecar.engine.indexer import Indexer
from sidecar.engine.ranking.packing import SEPARATOR
from sidecar.engine.ranking.query import Query
from sidecar.engine.recall import Recaller
from sidecar.engine.requests import Ids
from sidecar.engine.storage.protocol import Filter, Store
from sidecar.engine.text.terms import cost
from sidecar.model import contract
from sidecar.model.contract import Stored
from sidecar.model.errors import InvalidRequestError
from sidecar.model.message import Message
from sidecar.model.record import Listing, Record, Selection, SessionListing

Reply = dict[str, object]

MAX_PAGE = 1000
MAX_COMPLETIONS = 5


class Operations:
    def __init__(self, store: Store, indexer: Indexer, user_file: str | None) -> None:
        self._user_file = user_file
        self._store, self._indexer, self._recaller = store, indexer, Recaller(store, indexer)
        # A `Message` that is returned stands under `result`.
        self.by_name: dict[str, tuple[type[Message], Callable[[Ids, Any], Reply | Message]]] = {
            "recall-context": (requests.Recall, self._recall),
            "remember": (requests.Remember, self._remember),
            "feedback": (requests.Feedback, self._feedback),
            "export": (Message, self._export),
            "forget": (requests.Target, self._forget),
            "revise": (requests.Revise, self._revise),
            "remember-many": (requests.NewRecords, lambda ids, asked: Stored(stored=self._add(ids, asked.records))),
        }
        extension: list[tuple[contract.Route[Any, Any], Callable[[Ids, Any], Message]]] = [
            (contract.KNOWN, lambda ids, asked: contract.Ids(ids=store.known(ids.scope, asked.ids))),
            (contract.LIST, self._list),
            (contract.SESSIONS, self._sessions),
            (contract.COMPLETE, self._complete),
            (contract.SEARCH, self._search),
            (contract.FORGET_MANY, lambda ids, asked: contract.Ids(ids=store.forget(_selected(ids, asked)))),
            (contract.EDIT, self._edit),
            (contract.MOVE, lambda ids, asked: contract.Moved(moved=store.move(ids.scope, asked.to))),
            (contract.WORKSPACES, lambda ids, _: contract.Workspaces(workspaces=store.workspaces(ids.scope))),
        ]
        self.by_name |= {route.name: (route.request, handle) for route, handle in extension}

    def health(self) -> contract.Health:
        notice, (embedding, backlog) = self._store.notice(), self._indexer.status()
        return contract.Health(
            ok=True,
            contract_version=contract.CONTRACT_VERSION,
            extensions=[contract.EXTENSION],
            index_backlog=backlog,
            embedding=embedding,
            notice=notice,
        )

    def identify(self, ids: Ids) -> Ids:
        """The home's default user is whoever that was in the home that made the store."""
        with suppress(OSError, UnicodeError):
            if (
                self._user_file
                and not ids.tenant_id
                and Path(self._user_file).read_text("utf-8").strip() == ids.user_id
            ):
                return ids.kept_under(self._store.local_user(ids.scope.user))
        return ids

    def _recall(self, ids: Ids, asked: requests.Recall) -> Reply:
        zone, words_only = asked.timezone, asked.strategy == "rules-only"
        query = Query.of_prompt(asked.query, datetime.fromisoformat(asked.reference_time), zone)
        items = self._recaller.recall(
            ids.scope, query, tokens=asked.max_tokens, exclude=asked.exclude, zone=zone, words_only=words_only
        )
        text = SEPARATOR.join(item.content for item in items)
        resolved = "rules-only" if query.meaning is None else "hybrid"
        return {
            "hasContext": bool(items),
            "contextText": text,
            "context": {"content": text, "estimatedTokens": math.ceil(cost(text)), "output": asked.output},
            "itemCount": len(items),
            "items": items,
            "routing": {"requestedStrategy": asked.strategy, "resolvedStrategy": resolved},
        }

    def _remember(self, ids: Ids, asked: requests.Remember) -> Reply:
        user, assistant = (
            "\n\n".join(said.content for said in asked.messages if said.role == side) for side in ("user", "assistant")
        )
        if not (user + assistant).strip():
            raise InvalidRequestError("messages: must have some text by the user or the assistant")
        name = asked.memory_id or _derived_id(ids, asked.idempotency_key, user, assistant)
        at, session = asked.messages[0].observed_at, ids.session_id or None
        record = Record(id=name, kind=asked.kind, at=at, session=session, user=user, assistant=assistant)
        stored = self._add(ids, [record])
        event = {"outcome": "written" if stored else "merged", "memoryType": asked.kind, "memoryId": name}
        result = {"accepted": stored, "rejected": 0, "outcome": "committed", "events": [event]}
        return {"mode": asked.mode, "result": result}

    def _feedback(self, ids: Ids, asked: requests.Feedback) -> Reply:
        name = _derived_id(ids, asked.idempotency_key, asked.signal)
        note = Record(id=name, kind="note", at=asked.observed_at, session=ids.session_id or None, user=asked.signal)
        outcome = "written" if self._add(ids, [note]) else "merged"
        return {"result": {"accepted": True, "outcome": outcome, "memoryId": name}}

    def _add(self, ids: Ids, new: Sequence[Record]) -> int:
        stored = self._store.add(ids.scope, new)
        self._indexer.wake()
        return stored

    def _export(self, ids: Ids, _: Message) -> Reply:
        page = self._store.page(_widened(ids), None, None, oldest_first=True)
        facts = [
            {**record.model_dump(), "content": f"{record.user}\n\n{record.assistant}".strip(), "lifecycle": "active"}
            for record in page.records
        ]
        empty: Reply = {name: [] for name in ("preferences", "references", "feedback", "episodes")}
        scope = ids.model_dump(exclude_unset=True)
        exported = {"scope": scope, "durable": {"profile": None, "facts": facts, **empty}}
        return {"exported": exported, "unreadable": page.unreadable}

    def _forget(self, ids: Ids, asked: requests.Target) -> Reply:
        return {"result": {"forgotten": bool(self._store.forget(_widened(ids, [asked.memory_id])))}}

    def _revise(self, ids: Ids, asked: requests.Revise) -> Reply:
        name = asked.target.memory_id
        if self._store.edit(_widened(ids, [name]), asked.revision.content, "") is None:
            return {"result": {"accepted": False, "outcome": "not_found"}}
        self._indexer.wake()
        return {"result": {"accepted": True, "outcome": "superseded", "previousMemoryId": name, "newMemoryId": name}}

    def _edit(self, ids: Ids, asked: contract.Edit) -> contract.Edited:
        wanted = Filter(ids.scope, all_workspaces=True, ids=[asked.memory_id])
        try:
            record = self._store.edit(wanted, asked.user, asked.assistant, asked.seen)
        except StaleEditError:
            return contract.Edited(record=None, conflict=True)
        self._indexer.wake()
        return contract.Edited(record=record)

    def _list(self, ids: Ids, asked: Listing) -> contract.Listed:
        since, until = (datetime.fromisoformat(at) if at else None for at in (asked.since, asked.until))
        wanted = replace(_selected(ids, asked), since=since, until=until)
        return self._store.page(wanted, _size(asked.limit), asked.cursor, oldest_first=asked.oldest_first)

    def _sessions(self, ids: Ids, asked: SessionListing) -> contract.Sessions:
        wanted = Filter(ids.scope, asked.all_workspaces)
        return contract.Sessions(sessions=self._store.sessions(wanted, asked.names, _size(asked.limit)))

    def _complete(self, ids: Ids, asked: contract.Complete) -> contract.Ids:
        wanted = Filter(ids.scope, all_workspaces=True)
        return contract.Ids(ids=self._store.completions(wanted, asked.of, asked.start, MAX_COMPLETIONS))

    def _search(self, ids: Ids, asked: contract.Search) -> contract.Hits:
        if not asked.query.strip():
            raise InvalidRequestError("query: must not be blank")
        wanted, end = Filter(ids.scope, asked.all_workspaces, with_global=True), asked.offset + _size(asked.limit)
        hits = self._recaller.search(wanted, Query.of_typing(asked.query), end + 1)
        return contract.Hits(hits=hits[asked.offset : end], more=len(hits) > end)


def _size(limit: int) -> int:
    if not 0 < limit < 2**53:
        raise InvalidRequestError("limit: must be a positive integer")
    return min(limit, MAX_PAGE)


def _derived_id(ids: Ids, key: str | None, *texts: str) -> str:
    """The same request under the same key is the same memory."""
    digest = hashlib.sha256(json.dumps([ids.agent_id, ids.workspace_id, key, texts]).encode())
    return digest.hexdigest()[:32] if key else uuid.uuid4().hex


def _widened(ids: Ids, names: list[str] | None = None) -> Filter:
    """In the base contract's export, forget and revise, a field left out of the scope widens and a session narrows."""
    return Filter(ids.scope, not ids.workspace_id, not ids.agent_id, ids=names, session=ids.session_id or None)


def _selected(ids: Ids, asked: Selection) -> Filter:
    return Filter(ids.scope, asked.all_workspaces, ids=asked.ids, session=asked.session)
