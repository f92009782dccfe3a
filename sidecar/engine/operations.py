"""The contract's operations: from a request to the fields of its reply."""

import hashlib
import json
import math
import re
import uuid
from collections.abc import Callable
from dataclasses import replace
from sqlite3 import Connection
from typing import cast, get_args

from sidecar.engine import records, store
from sidecar.engine.database import Database
from sidecar.engine.indexer import Indexer
from sidecar.engine.packing import SEPARATOR
from sidecar.engine.query import Query
from sidecar.engine.recall import Recaller
from sidecar.engine.records import Filter
from sidecar.engine.request import Fields, Request
from sidecar.engine.terms import cost
from sidecar.model.untyped import CONTRACT_VERSION, EXTENSION, Health, Kind, Page, Record

Reply = dict[str, object]

DEFAULT_TOKENS = 1024
MAX_PAGE = 1000
_KINDS = get_args(Kind)
_OUTPUTS = ("json", "markdown", "system_prompt_fragment", "developer_prompt_fragment")


class Operations:
    def __init__(self, database: Database, model: str | None) -> None:
        self._database = database
        self._indexer = Indexer(database, model)
        self._recaller = Recaller(database, self._indexer)
        self.by_name: dict[str, Callable[[Request], Reply]] = {
            "recall-context": self._recall,
            "remember": self._remember,
            "feedback": self._feedback,
            "export": self._export,
            "forget": self._forget,
            "revise": self._revise,
            "remember-many": self._remember_many,
            "known": self._known,
            "list": self._list,
            "search": self._search,
            "forget-many": self._forget_many,
            "edit": self._edit,
            "move": self._move,
            "workspaces": self._workspaces,
        }

    def health(self) -> Health:
        embedding, backlog = self._indexer.status()
        return Health(
            ok=True,
            status="ok",
            contractVersion=CONTRACT_VERSION,
            extensions=[EXTENSION],
            indexBacklog=backlog,
            embedding=embedding,
        )

    def _recall(self, request: Request) -> Reply:
        prompt = request.text("query", "invalid_query")
        strategy = request.choice("strategy", ("auto", "rules-only", "hybrid"), "auto", "invalid_recall_strategy")
        request.choice(
            "retrievalProfile", ("general_chat", "coding_agent"), "coding_agent", "invalid_retrieval_profile"
        )
        output = request.choice("output", _OUTPUTS, "system_prompt_fragment", "invalid_context_output")
        zone = request.zone("timezone")
        query = Query.of_prompt(prompt, request.instant("referenceTime"), zone)
        items = self._recaller.recall(
            request.scope,
            query,
            tokens=request.count("maxTokens", DEFAULT_TOKENS),
            exclude=request.names("exclude") if request.has("exclude") else [],
            zone=zone,
            words_only=strategy == "rules-only",
        )
        text = SEPARATOR.join(item["content"] for item in items)
        resolved = "rules-only" if query.meaning is None else "hybrid"
        return {
            "hasContext": bool(items),
            "contextText": text,
            "context": {"content": text, "estimatedTokens": math.ceil(cost(text)), "output": output},
            "itemCount": len(items),
            "items": items,
            "routing": {"requestedStrategy": strategy, "resolvedStrategy": resolved},
        }

    def _remember(self, request: Request) -> Reply:
        mode = request.choice("mode", ("sync", "async"), "sync", "invalid_mode")
        key = request.optional_name("idempotencyKey", "invalid_idempotency_key")
        messages = [Fields(message, "invalid_messages") for message in request.items("messages", "invalid_messages")]
        said = [(message.text("role"), message.text("content", blank=True)) for message in messages]
        user, assistant = ("\n\n".join(text for role, text in said if role == side) for side in ("user", "assistant"))
        if not (user + assistant).strip():
            raise request.invalid("messages", "a list with some text by the user or the assistant", "invalid_messages")
        record = Record(
            id=request.optional_name("memoryId", "invalid_memory_id") or _derived_id(request, key, user, assistant),
            kind=cast(Kind, request.choice("kind", _KINDS, "exchange")),
            at=messages[0].stamp("observedAt"),
            workspace=None,
            session=request.session,
            user=user,
            assistant=assistant,
        )
        stored = self._add(request, [record])
        event = {"outcome": "written" if stored else "merged", "memoryType": record["kind"], "memoryId": record["id"]}
        return {"mode": mode, "result": {"accepted": stored, "rejected": 0, "outcome": "committed", "events": [event]}}

    def _feedback(self, request: Request) -> Reply:
        signal = request.text("signal", "invalid_signal")
        name = _derived_id(request, request.name("idempotencyKey", "invalid_idempotency_key"), signal)
        at = request.stamp("observedAt")
        note = Record(id=name, kind="note", at=at, workspace=None, session=request.session, user=signal, assistant="")
        outcome = "written" if self._add(request, [note]) else "merged"
        return {"result": {"accepted": True, "outcome": outcome, "memoryId": name}}

    def _remember_many(self, request: Request) -> Reply:
        new = [
            Record(
                id=fields.name("id"),
                kind=cast(Kind, fields.choice("kind", _KINDS, "exchange")),
                at=fields.stamp("at"),
                workspace=None,
                session=fields.optional_name("session"),
                user=fields.text("user", blank=True),
                assistant=fields.text("assistant", blank=True),
            )
            for fields in (Fields(record, "invalid_records") for record in request.items("records", "invalid_records"))
        ]
        return {"result": {"stored": self._add(request, new)}}

    def _add(self, request: Request, new: list[Record]) -> int:
        stored = store.add(self._database, request.scope, new)
        self._indexer.wake()
        return stored

    def _export(self, request: Request) -> Reply:
        with self._database.reading() as db:
            found = [records.record(db, row) for row in records.select(db, _base_filter(db, request))]
        facts = [
            {**record, "content": f"{record['user']}\n\n{record['assistant']}".strip(), "lifecycle": "active"}
            for record in found
        ]
        empty: Reply = {name: [] for name in ("preferences", "references", "feedback", "episodes")}
        return {"exported": {"scope": request.ids, "durable": {"profile": None, "facts": facts, **empty}}}

    def _forget(self, request: Request) -> Reply:
        name = request.name("memoryId", "invalid_memory_id")
        with self._database.erasing() as db:
            forgotten = store.forget(db, _base_filter(db, request, [name]))
        return {"result": {"forgotten": bool(forgotten)}}

    def _forget_many(self, request: Request) -> Reply:
        with self._database.erasing() as db:
            ids = store.forget(db, _selection(db, request))
        return {"result": {"ids": ids}}

    def _revise(self, request: Request) -> Reply:
        name = Fields(request.values.get("target"), "target_memory_id_required").name("memoryId")
        content = Fields(request.values.get("revision"), "invalid_revision").text("content")
        with self._database.erasing() as db:
            record = store.edit(db, _base_filter(db, request, [name]), content, "")
        self._indexer.wake()
        if record is None:
            return {"result": {"accepted": False, "outcome": "not_found"}}
        return {"result": {"accepted": True, "outcome": "superseded", "previousMemoryId": name, "newMemoryId": name}}

    def _edit(self, request: Request) -> Reply:
        name = request.name("memoryId", "invalid_memory_id")
        user, assistant = (
            request.text(side, blank=True) if request.has(side) else None for side in ("user", "assistant")
        )
        with self._database.erasing() as db:
            scopes = records.scope_ids(db, request.scope, any_workspace=True)
            record = store.edit(db, Filter(scopes, [name]), user, assistant)
        self._indexer.wake()
        return {"result": {"record": record}}

    def _move(self, request: Request) -> Reply:
        with self._database.writing() as db:
            moved = store.move(db, request.scope, replace(request.scope, workspace=request.name("to")))
        return {"result": {"moved": moved}}

    def _known(self, request: Request) -> Reply:
        with self._database.reading() as db:
            return {"result": {"ids": records.known(db, request.scope.owner, request.names("ids"))}}

    def _workspaces(self, request: Request) -> Reply:
        with self._database.reading() as db:
            return {"result": {"workspaces": records.workspaces(db, request.scope)}}

    def _list(self, request: Request) -> Reply:
        limit, after = min(request.count("limit", 100), MAX_PAGE), None
        if request.has("cursor"):
            cursor = re.fullmatch(r"(-?\d{1,18}):(\d{1,18})", request.text("cursor"))
            if not cursor:
                raise request.invalid("cursor", "the `next` of an earlier page")
            after = (int(cursor[1]), int(cursor[2]))
        with self._database.reading() as db:
            wanted = _selection(db, request)
            rows = records.select(db, wanted, oldest_first=request.flag("oldestFirst"), after=after, limit=limit + 1)
            page = [records.record(db, row) for row in rows[:limit]]
        following = f"{rows[-2].micros}:{rows[-2].seq}" if len(rows) > limit else None
        return {"result": Page(records=page, next=following)}

    def _search(self, request: Request) -> Reply:
        hits = self._recaller.search(
            request.scope,
            Query.of_typing(request.text("query", "invalid_query")),
            limit=min(request.count("limit", 20), MAX_PAGE),
            any_workspace=request.flag("allWorkspaces"),
        )
        return {"result": {"hits": hits}}


def _derived_id(request: Request, key: str | None, *texts: str) -> str:
    """The same request under the same key is the same memory."""
    if key is None:
        return uuid.uuid4().hex
    return hashlib.sha256(json.dumps([request.scope.agent, request.scope.workspace, key, texts]).encode()).hexdigest()[
        :32
    ]


def _base_filter(db: Connection, request: Request, ids: list[str] | None = None) -> Filter:
    """In the base contract's export, forget and revise, a field left out of the scope widens and a session narrows."""
    scope = request.scope
    scopes = records.scope_ids(db, scope, any_workspace=not scope.workspace, any_agent=not scope.agent)
    return Filter(scopes, ids, request.session)


def _selection(db: Connection, request: Request) -> Filter:
    """A null is refused, since reading it as absent would widen what `forget-many` erases."""
    return Filter(
        records.scope_ids(db, request.scope, any_workspace=request.flag("allWorkspaces")),
        request.names("ids") if "ids" in request.values else None,
        request.name("session") if "session" in request.values else None,
    )
