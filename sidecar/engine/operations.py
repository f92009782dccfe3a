"""The contract's operations: from a typed request to its reply."""

import hashlib
import json
import math
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from sidecar.engine import requests
from sidecar.engine.errors import StaleEditError
from sidecar.engine.indexer import Indexer
from sidecar.engine.ranking import standing, threads
from sidecar.engine.ranking.excerpts import SEPARATOR, Excerpt
from sidecar.engine.ranking.query import Query
from sidecar.engine.ranking.recall import Reader
from sidecar.engine.ranking.rules import Rule
from sidecar.engine.recall import Embedder, Recaller, by_words
from sidecar.engine.requests import Ids
from sidecar.engine.storage.protocol import Filter, Store
from sidecar.engine.text import quotes
from sidecar.engine.text.terms import cost
from sidecar.model import contract
from sidecar.model.contract import Stored
from sidecar.model.errors import InvalidRequestError
from sidecar.model.message import Message
from sidecar.model.record import Listing, Page, Record, Selection, SessionListing
from sidecar.model.scope import GLOBAL

Reply = dict[str, object]
Routes = list[tuple[contract.Route[Any, Any], Callable[[Ids, Any], Message]]]

MAX_PAGE = 1000
# A page without ids ends once it has this much text, and is read this many records at a time.
PAGE_CHARS, PAGE_STEP = 1_000_000, 25
MAX_COMPLETIONS = 5


class Operations:
    def __init__(self, store: Store, indexer: Indexer, user_file: str | None) -> None:
        self._user_file = user_file
        self._store, self._indexer, self._recaller = store, indexer, Recaller(store)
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
        extension: Routes = [
            (contract.KNOWN, lambda ids, asked: contract.Ids(ids=store.known(ids.scope, asked.ids))),
            (contract.QUOTE, self._quote),
            (contract.LIST, self._list),
            (contract.SESSIONS, self._sessions),
            (contract.COMPLETE, self._complete),
            (contract.SEARCH, self._search),
            (contract.FORGET_MANY, lambda ids, asked: contract.Ids(ids=store.forget(_selected(ids, asked)))),
            (contract.EDIT, self._edit),
            (contract.THREADS, self._threads),
            (contract.THREAD, lambda ids, asked: contract.Thread(turns=self._thread(ids, asked.memory_id))),
            (contract.RULES, self._rules),
            (contract.DROP_RULES, self._drop_rules),
            (
                contract.MOVE,
                lambda ids, asked: contract.Moved(moved=store.move(ids.scope, asked.to, asked.folders, asked.relabel)),
            ),
            (contract.WORKSPACES, lambda ids, _: contract.Workspaces(workspaces=store.workspaces(ids.scope))),
        ]
        self._extensions: list[str] = []
        self.extend(contract.EXTENSION, extension)

    def extend(self, extension: str, routes: Routes) -> None:
        self._extensions.append(extension)
        self.by_name |= {route.name: (route.request, handle) for route, handle in routes}

    def health(self) -> contract.Health:
        notice, (embedding, backlog) = self._store.notice(), self._indexer.status()
        return contract.Health(
            ok=True,
            contract_version=contract.CONTRACT_VERSION,
            extensions=self._extensions,
            index_backlog=backlog,
            embedding=embedding,
            notice=notice,
            projects=True,
        )

    def identify(self, ids: Ids) -> Ids:
        """The home's default user is whoever that was in the home that made the store."""
        with suppress(OSError, UnicodeError):
            if (
                self._user_file
                and not ids.tenant_id
                and Path(self._user_file).read_text("utf-8-sig").strip() == ids.user_id
            ):
                return ids.kept_under(self._store.local_user(ids.scope.user))
        return ids

    def _recall(self, ids: Ids, asked: requests.Recall) -> Reply:
        zone, embedder = asked.timezone, self._embedder()
        query = _query(asked)
        reader = Reader(asked.max_tokens, zone, ids.session_id or None, asked.mid_session, frozenset(asked.exclude))
        embed = by_words if asked.strategy == "rules-only" else embedder
        lines, recalled = self._recaller.recall(ids.scope, query, embed, reader, with_standing=asked.standing)
        items = [_item(each, zone) for each in sorted(recalled.excerpts, key=lambda each: each.turns[-1].order)]
        text = SEPARATOR.join(item.content for item in items)
        extras = contract.RecallExtras(
            standing="\n".join(lines.values()),
            standing_ids=[rule.entry.record.id for rule in lines],
            covered_ids=standing.ids(lines),
            silence=recalled.silence,
        )
        self._indexer.warm_up()
        resolved = "hybrid" if embedder.was_used else "rules-only"
        return {
            "hasContext": bool(items or lines),
            "contextText": text,
            "context": {"content": text, "estimatedTokens": math.ceil(cost(text)), "output": asked.output},
            "itemCount": len(items),
            "items": items,
            "routing": {"requestedStrategy": asked.strategy, "resolvedStrategy": resolved},
            **extras.wire(),
        }

    def _embedder(self) -> Embedder:
        self._indexer.wait_for_index()
        return Embedder(self._indexer)

    def _threads(self, ids: Ids, asked: contract.FindThreads) -> contract.Threads:
        checked = requests.Recall.parse(asked.model_dump(exclude_none=True, exclude={"since", "until"}))
        zone, query = checked.timezone, _query(checked).limited(asked.since, asked.until)
        found = self._recaller.threads(ids.scope, query, self._embedder(), asked.max_tokens, zone, set(asked.exclude))
        return contract.Threads(items=[_item(each, zone) for each in found])

    def _thread(self, ids: Ids, memory_id: str) -> list[Record]:
        self._indexer.wait_for_index()
        return self._recaller.thread(ids.scope, memory_id)

    def _quote(self, ids: Ids, asked: contract.FindQuote) -> contract.Quoted:
        stored = self._store.page(Filter(ids.scope, session=asked.session), None, None, oldest_first=False).records
        said = (record.user for record in stored if record.kind == "exchange" and not record.member)
        return contract.Quoted(quote=quotes.find(asked.quote, [*asked.typed, *said]))

    def _rules(self, ids: Ids, asked: contract.ListRules) -> contract.Rules:
        checked = requests.Reader.parse(asked.model_dump(exclude_none=True))
        self._indexer.wait_for_index()
        found = self._recaller.rules(ids.scope)
        budget = standing.budget(checked.max_tokens)
        lines = standing.fitting(found, budget, checked.timezone)
        listed = [_rule(rule, fits=rule in lines) for rule in found]
        return contract.Rules(rules=listed, standing="\n".join(lines.values()), budget=budget)

    def _drop_rules(self, ids: Ids, asked: contract.DropRules) -> contract.Ids:
        self._indexer.wait_for_index()
        named = [rule for rule in self._recaller.rules(ids.scope) if rule.entry.record.id in asked.ids]
        wanted = Filter(ids.scope, all_workspaces=True, ids=[rule.entry.record.id for rule in named])
        if retiring := [rule.retired_by.record.id for rule in named if rule.retired_by and not asked.dropped]:
            self._store.set_dropped(replace(wanted, ids=retiring), dropped=True)
        return contract.Ids(ids=self._store.set_dropped(wanted, dropped=asked.dropped))

    def _remember(self, ids: Ids, asked: requests.Remember) -> Reply:
        user, assistant = (
            "\n\n".join(said.content for said in asked.messages if said.role == side) for side in ("user", "assistant")
        )
        if not (user + assistant).strip():
            raise InvalidRequestError("messages: must have some text by the user or the assistant")
        name = asked.memory_id or _derived_id(ids, asked.idempotency_key, user, assistant)
        at, session = asked.messages[0].observed_at, ids.session_id or None
        record = Record(
            id=name, kind=asked.kind, at=at, session=session, user=user, assistant=assistant, folder=asked.folder
        )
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
            record = self._store.edit(wanted, asked.user, asked.assistant, asked.seen, asked.at)
        except StaleEditError:
            return contract.Edited(record=None, conflict=True)
        self._indexer.wake()
        return contract.Edited(record=record)

    def _list(self, ids: Ids, asked: Listing) -> Page:
        since, until = (datetime.fromisoformat(at) if at else None for at in (asked.since, asked.until))
        wanted = replace(_selected(ids, asked), since=since, until=until)
        page, limit, characters = Page(records=[], next=asked.cursor), _size(asked.limit), 0
        while (missing := limit - len(page.records) - page.unreadable) > 0 and (characters < PAGE_CHARS or asked.ids):
            part = self._store.page(wanted, min(missing, PAGE_STEP), page.next, oldest_first=asked.oldest_first)
            characters += sum(len(record.user) + len(record.assistant) for record in part.records)
            page = page.followed_by(part)
            if not (part.next and part.records):
                break
        if not asked.threaded:
            return page
        with self._store.snapshot(wanted) as index:
            return page.model_copy(update={"follows": threads.links(index, [record.id for record in page.records])})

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
        hits = self._recaller.search(wanted, Query.of_typing(asked.query), self._embedder(), end + 1)
        return contract.Hits(hits=hits[asked.offset : end], more=len(hits) > end)


def _query(asked: requests.Recall) -> Query:
    return Query.of_prompt(asked.query, datetime.fromisoformat(asked.reference_time), asked.timezone)


def _item(excerpt: Excerpt, zone: tzinfo | None) -> contract.RecallItem:
    record = excerpt.lead.record
    return contract.RecallItem(
        memory_id=record.id,
        type=record.kind,
        content=excerpt.text(zone),
        at=record.at,
        memory_ids=[turn.record.id for turn in excerpt.turns],
        passage_ids=excerpt.passage_ids,
        scores=dict(excerpt.scores),
    )


def _rule(rule: Rule, *, fits: bool) -> contract.Rule:
    record = rule.entry.record
    return contract.Rule(
        id=record.id,
        kind=record.kind,
        at=record.at,
        workspace=record.workspace,
        text=rule.text,
        everywhere=rule.everywhere or record.workspace == GLOBAL,
        referent=rule.referent or None,
        later=rule.later[1] if rule.later else None,
        dropped=rule.entry.dropped,
        author=record.author,
        fits=fits,
        retired_by=(note.record.quote or note.record.user) if (note := rule.retired_by) else None,
    )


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
