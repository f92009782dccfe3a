"""A history in the engine's own store and ranking, without any process. Vectors are computed once and kept."""

import hashlib
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from scripts.recall.histories import History, Prompt
from sidecar.engine import models
from sidecar.engine.arrays import Array
from sidecar.engine.ranking.excerpts import SEPARATOR
from sidecar.engine.ranking.parameters import Parameters
from sidecar.engine.ranking.query import Embed, Query
from sidecar.engine.ranking.recall import Reader, Recalled
from sidecar.engine.recall import Recaller
from sidecar.engine.storage.protocol import Filter
from sidecar.engine.storage.sqlite.store import SqliteStore
from sidecar.engine.text import embedding, language
from sidecar.engine.text.embedding import Meaning, Space
from sidecar.engine.text.encoder import Encoder
from sidecar.model.record import Record
from sidecar.model.scope import Scope

CACHE = Path(__file__).parents[2] / ".cache" / "recall"
SCOPE = Scope(user="user", workspace="project", agent="dsh")
TOKENS = 1024


class KeepingEncoder(Encoder):
    def __init__(self, name: str) -> None:
        super().__init__(models.fetch(name))
        CACHE.mkdir(parents=True, exist_ok=True)
        self._kept = sqlite3.connect(CACHE / f"{name.rpartition('/')[2]}.sqlite", timeout=60, isolation_level=None)
        self._kept.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)"""
        )

    def encode(self, text: str) -> Array:
        digest = hashlib.sha256(text.encode("utf-8", "replace")).digest()
        row = self._kept.execute("SELECT vector FROM vectors WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            row = (super().encode(text).astype(np.float16).tobytes(),)
            self._kept.execute("REPLACE INTO vectors VALUES (?, ?)", (digest, *row))
        return np.frombuffer(row[0], np.float16).astype(np.float32)


@cache
def encoders() -> dict[models.Role, Encoder]:
    return {role: KeepingEncoder(name) for role, name in models.wanted(None).items()}


def by_meaning(space: Space, text: str) -> Meaning | None:
    role = embedding.SPACES[space]
    return embedding.meaning(role, encoders()[role], text)


def query(prompt: str) -> Query:
    return Query.of_prompt(prompt, datetime.now(UTC), UTC)


class Given(NamedTuple):
    standing: str
    threads: str
    recalled: Recalled
    ids: list[str]


class Memory:
    def __init__(self, file: Path, history: History) -> None:
        self.history, self.store = history, SqliteStore(file)
        # A history that only gets English prompts needs no multilingual vectors.
        english = not history.unrelated and all(language.is_english(each.query) for each in history.questions)
        self._encoders = {role: each for role, each in encoders().items() if role == "english" or not english}

    @classmethod
    def kept(cls, history: History) -> Self:
        """With the whole history in it. The file is used again until the code that reads text changes."""
        sources = (path.read_bytes() for path in sorted(Path(embedding.__file__).parent.glob("*.py")))
        text, code = (
            hashlib.sha256(each).hexdigest()[:12] for each in (history.model_dump_json().encode(), b"".join(sources))
        )
        for outdated in set(CACHE.glob(f"{text}-*")) - set(CACHE.glob(f"{text}-{code}.*")):
            outdated.unlink()
        memory = cls(CACHE / f"{text}-{code}.sqlite", history)
        memory.store.forget(Filter(SCOPE, session="probe"))
        memory.add(history.records())
        return memory

    def add(self, records: Sequence[Record]) -> None:
        self.store.add(SCOPE, records)
        while batch := self.store.unembedded(500):
            self.store.embedded({body: embedding.embed(self._encoders, record) for body, record in batch.items()})

    def give(
        self, prompt: str, session: str, has: Sequence[str], parameters: Parameters, embed: Embed, *, first: bool
    ) -> Given:
        reader = Reader(TOKENS, UTC, session, not first, frozenset(has))
        lines, recalled = Recaller(self.store, parameters).recall(
            SCOPE, query(prompt), embed, reader, with_standing=first
        )
        threads = sorted(recalled.excerpts, key=lambda each: each.turns[-1].order)
        ids = [name for each in threads for name in each.passage_ids]
        return Given("\n".join(lines.values()), SEPARATOR.join(each.text(UTC) for each in threads), recalled, ids)

    def converse(self, prompt: Prompt, parameters: Parameters, embed: Embed) -> list[Given]:
        """What each turn of a new session is given, the prompt's last. The session is forgotten afterwards."""
        given, has = list[Given](), list[str]()
        for exchange in prompt.before:
            given.append(self.give(exchange.user, "probe", has, parameters, embed, first=not given))
            now = datetime.now(UTC).isoformat()
            self.add([exchange.record(now, session="probe", at=now)])
            has += [now, *given[-1].ids]
        given.append(self.give(prompt.query, "probe", has, parameters, embed, first=not given))
        if prompt.before:
            self.store.forget(Filter(SCOPE, session="probe"))
        return given
