"""What is shown of a thread, and its text."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from typing import Self

from sidecar.engine.storage.index import Entry
from sidecar.engine.text.brevity import clipped, cut
from sidecar.model.frame import unlabelled
from sidecar.model.record import Record
from sidecar.model.text import storable

SEPARATOR = "\n\n"

_BLANK = re.compile(r"[ \t]*\n\s*\n|[ \t]+\n|\n[-─=*_]{3,}(?=\n)")


@dataclass(frozen=True)
class Excerpt:
    """Some turns of one thread, each with the numbers of its passages that are shown. The best is `lead`'s `best`."""

    lead: Entry
    best: int
    shown: Mapping[Entry, frozenset[int]] = field(default_factory=dict)
    scores: Mapping[str, float] = field(default_factory=dict)
    # The tokens after which its text is cut, for a budget that holds no whole passage.
    cap: float | None = None

    def adding(self, turn: Entry, *numbers: int) -> Self:
        shown = {**self.shown, turn: self.shown.get(turn, frozenset()).union(numbers)}
        return replace(self, shown=shown)

    def without(self, ids: Collection[str]) -> Self:
        """Less the records and passages with these ids."""
        shown = {}
        for turn, numbers in self.shown.items():
            left = frozenset(number for number in numbers if passage_id(turn, number) not in ids)
            if turn.record.id not in ids and (left or not numbers):
                shown[turn] = left
        return replace(self, shown=shown)

    @property
    def turns(self) -> list[Entry]:
        return sorted(self.shown, key=lambda turn: turn.order)

    @property
    def lead_id(self) -> str:
        return passage_id(self.lead, self.best)

    @property
    def passage_ids(self) -> list[str]:
        return [passage_id(turn, number) for turn in self.turns for number in sorted(self.shown[turn])]

    def text(self, zone: tzinfo | None) -> str:
        lines, day = [], ""
        for turn in self.turns:
            if day != (its_day := date(turn, zone)):
                lines.append(f"[{its_day}]" if day else f"[{its_day}, id {self.lead.record.id}]")
                day = its_day
            lines += _lines(turn, self.shown[turn])
        text = "\n".join(lines)
        return storable(text if self.cap is None else cut(text, self.cap))


def passage_id(entry: Entry, number: int) -> str:
    return f"{entry.record.id}#{entry.body}.{number}"


def date(entry: Entry, zone: tzinfo | None) -> str:
    return datetime.fromisoformat(entry.record.at).astimezone(zone).date().isoformat()


def _lines(turn: Entry, numbers: frozenset[int]) -> Iterator[str]:
    asked = sorted(number for number in numbers if number < turn.first_reply)
    replied = sorted(numbers.difference(asked))
    speaker = _speaker(turn.record)
    if asked:
        yield f"{speaker}: {_joined(turn, asked, range(turn.first_reply))}"
    elif turn.first_reply:
        yield f"{speaker}: {turn.request}"
    if replied:
        replier = "Assistant" if turn.record.member is None else f"{speaker}'s assistant"
        yield f"{replier}: {_joined(turn, replied, range(turn.first_reply, len(turn.analysis.passages)))}"


def _speaker(record: Record) -> str:
    if record.member is not None:
        return f"Teammate {clipped(record.member, 16)}" + "'s note" * (record.kind == "note")
    if record.kind != "note":
        return "User"
    return "Note" if record.author == "user" else "Assistant's note"


def _joined(turn: Entry, numbers: list[int], side: range) -> str:
    rows, text = turn.analysis.passages, ""
    for number in numbers:
        gap = number - 1 not in numbers and number != side.start
        piece = turn.text[rows["start"][number] : rows["end"][number]]
        text = f"{text.rstrip()} … {piece.lstrip()}" if gap else text + piece
    text = _BLANK.sub("\n", text.strip()) + " …" * (numbers[-1] != side[-1])
    return unlabelled(text)
