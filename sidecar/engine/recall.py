"""Recall and search by words."""

import re
from dataclasses import replace
from datetime import datetime, tzinfo
from sqlite3 import Connection

import numpy as np

from sidecar.contract import EVERY_WORKSPACE, Hit, RecallItem
from sidecar.engine import records, terms
from sidecar.engine.database import Database
from sidecar.engine.indexer import Indexer
from sidecar.engine.records import Row
from sidecar.engine.request import SURROGATE, Scope
from sidecar.engine.words import WordIndex


class Recaller:
    def __init__(self, database: Database, indexer: Indexer) -> None:
        self._database, self._words = database, WordIndex()

    def _rank(
        self, db: Connection, scopes: list[int], query: str, prefix: str
    ) -> list[tuple[Row, float, dict[int, tuple[str, str]]]]:
        corpus = self._words.corpus(db, scopes)
        spans = [(terms.key(term),) * 2 for term in set(terms.terms(query[:2000] + " " + query[-2000:]))]
        spans += [terms.prefix_keys(prefix), (terms.key(prefix[:3]),) * 2] if prefix else []
        if corpus is None or not spans:
            return []
        first, last = np.array(spans, np.uint64).T
        weights = np.log1p(corpus.passage_count / (corpus.frequencies(first, last) + 0.5))
        found = corpus.postings(first, last)
        scores = np.bincount(found.passage, weights[found.term], corpus.passage_count)
        best = [p for p in np.argsort(-scores)[:100] if scores[p] > 0.4 * scores.max()]
        ranked: list[tuple[Row, float, dict[int, tuple[str, str]]]] = []
        for passage in best:
            entry = corpus.starts.searchsorted(passage, "right") - 1
            row = records.by_body(db, [int(corpus.bodies[entry])]).popitem()[1]
            if any(row == other[0] for other in ranked):
                continue
            start, text = corpus.starts[entry], records.text(db, row.body)
            numbers = np.unique([passage, start, min(passage + 1, start + corpus.sizes[entry] - 1)])
            shown = {
                int(number - start): ("User" if p["by_user"] else "Assistant", text[p["start"] : p["end"]].strip())
                for number, p in zip(numbers, corpus.passages(numbers), strict=True)
            }
            ranked.append((row, float(scores[passage]), shown))
        return sorted(ranked, key=lambda found: (found[1], found[0]), reverse=True)

    def recall(
        self,
        scope: Scope,
        query: str,
        *,
        tokens: float,
        exclude: list[str],
        now: datetime,
        zone: tzinfo | None,
        words_only: bool,
    ) -> tuple[list[RecallItem], bool]:
        items = []
        with self._database.reading() as db:
            scopes = {*records.scope_ids(db, scope), *records.scope_ids(db, replace(scope, workspace=EVERY_WORKSPACE))}
            for row, score, shown in self._rank(db, list(scopes), query, ""):
                ids = [f"{row.id}#{row.body}.{number}" for number in shown]
                lines = "\n".join(f"{speaker}: {text}" for speaker, text in shown.values())
                content = SURROGATE.sub("\ufffd", f"[{datetime.fromisoformat(row.at).astimezone(zone).date()}] {lines}")
                if {row.id, *ids}.isdisjoint(exclude) and terms.cost(content) + 1 <= tokens:
                    tokens -= terms.cost(content) + 1
                    items.append(
                        RecallItem(
                            memoryId=row.id,
                            type=row.kind,
                            content=content,
                            at=row.at,
                            passageIds=ids,
                            scores={"total": score},
                        )
                    )
        return items, False

    def search(self, scope: Scope, query: str, *, limit: int, any_workspace: bool) -> list[Hit]:
        typed = re.search(r"[a-z0-9]{2,}$", query[-100:].lower())
        with self._database.reading() as db:
            ranked = self._rank(
                db, records.scope_ids(db, scope, any_workspace=any_workspace), query, typed[0] if typed else ""
            )
            return [
                Hit(
                    record=records.record(db, row),
                    passage=" ".join(text for _, text in shown.values()),
                    scores={"total": score},
                )
                for row, score, shown in ranked[:limit]
            ]
