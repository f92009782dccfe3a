"""The labelled histories, one JSON object a line, and what counts as an answer."""

import math
import re
from pathlib import Path

from pydantic import BaseModel, Field

from sidecar.model.record import Record


class Exchange(BaseModel):
    user: str
    assistant: str
    session: str = ""
    at: str = ""

    def record(self, name: str, **changes: str) -> Record:
        return Record.parse({"id": name, "kind": "exchange", **self.model_dump(), **changes})


class Prompt(BaseModel):
    """With `before`, it is asked in mid-session."""

    query: str
    before: list[Exchange] = []


class Question(Prompt):
    """Answered by one of `phrases`, or by two thirds of `keys`. If it is `optional`, giving nothing stale is enough."""

    kind: str
    phrases: list[str] = Field([], alias="any")
    keys: list[str] = []
    stale: list[str] = []
    optional: bool = False

    def share(self, text: str) -> float:
        """How much of the answer the text has."""
        if self.phrases:
            return float(any(_has(text, phrase) for phrase in self.phrases))
        return sum(_has(text, key) for key in self.keys) / math.ceil(2 * len(self.keys) / 3)

    def is_misled(self, text: str) -> bool:
        return self.share(text) < 1 and any(_has(text, phrase) for phrase in self.stale)

    def is_hit(self, text: str) -> bool:
        return self.share(text) >= 1 or (self.optional and not self.is_misled(text))


class History(BaseModel):
    id: str
    exchanges: list[Exchange]
    questions: list[Question]
    unrelated: list[str]
    followups: list[Prompt] = []

    def records(self) -> list[Record]:
        return [exchange.record(f"{number:016x}") for number, exchange in enumerate(self.exchanges)]

    def sessions(self) -> list[list[Exchange]]:
        by_name: dict[str, list[Exchange]] = {}
        for exchange in self.exchanges:
            by_name.setdefault(exchange.session, []).append(exchange)
        return list(by_name.values())


def read(path: Path) -> list[History]:
    return [History.model_validate_json(line) for line in path.read_text("utf-8").split("\n") if line]


def _has(text: str, phrase: str) -> bool:
    """As whole words."""
    before, after = (r"(?<![a-z0-9])", r"(?![a-z0-9])")
    edges = [
        edge if char.isascii() and char.isalnum() else "" for edge, char in ((before, phrase[0]), (after, phrase[-1]))
    ]
    return re.search(f"{edges[0]}{re.escape(phrase.lower())}{edges[1]}", text.lower()) is not None
