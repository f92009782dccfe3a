"""A stored exchange, opened for reading its passages."""

import re
from collections.abc import Collection
from datetime import datetime, tzinfo

import numpy as np

from sidecar.engine.storage.corpus import Corpus
from sidecar.engine.storage.protocol import Snapshot
from sidecar.engine.text import terms

Place = tuple[int, int]  # An entry, and the number of one of its passages.
PASSAGE_ID = re.compile(r"#([0-9]{1,15})\.([0-9]{1,9})$")


class Exchange:
    def __init__(self, snapshot: Snapshot, corpus: Corpus, entry: int) -> None:
        self.entry = entry
        self.body = int(corpus.bodies[entry])
        self.size = int(corpus.sizes[entry])
        self.first_reply = int(corpus.user_sizes[entry])
        self.passages = corpus.passages_of(entry)
        self.record, self.order = snapshot.load(self.body)
        self._text = self.record.user + self.record.assistant
        self._terms: dict[int, set[str]] = {}

    def text(self, first: int, last: int | None = None) -> str:
        """A passage, or a run of them."""
        return self._text[self.passages["start"][first] : self.passages["end"][first if last is None else last]].strip()

    def cost(self, number: int) -> float:
        return terms.cost(self.text(number))

    def terms(self, number: int) -> set[str]:
        if number not in self._terms:
            self._terms[number] = set(terms.terms(self.text(number)))
        return self._terms[number]

    def marked(self, cue: int) -> list[int]:
        return [int(number) for number in np.flatnonzero(self.passages["cues"] & cue)]

    def passage_id(self, number: int) -> str:
        """An edit gives the record another body, and so other passage ids."""
        return f"{self.record.id}#{self.body}.{number}"

    def excerpt(self, numbers: Collection[int]) -> str:
        """These passages under their speakers' names, with a mark for what lies between them."""
        lines = []
        sides = (
            ("Note" if self.record.kind == "note" else "User", 0, self.first_reply),
            ("Assistant", self.first_reply, self.size),
        )
        for speaker, start, end in sides:
            shown = sorted(number for number in numbers if start <= number < end)
            firsts = [number for number in shown if number - 1 not in shown]
            lasts = [number for number in shown if number + 1 not in shown]
            if shown:
                runs = " … ".join(self.text(first, last) for first, last in zip(firsts, lasts, strict=True))
                lines.append(f"{speaker}: {'… ' * (shown[0] > start)}{runs}{' …' * (shown[-1] < end - 1)}")
        # Half of a surrogate pair would make the request to the model invalid.
        return re.sub("[\ud800-\udfff]", "\ufffd", "\n".join(lines))

    def render(self, numbers: Collection[int], zone: tzinfo | None, *, corrected: bool) -> str:
        day = datetime.fromisoformat(self.record.at).astimezone(zone).date()
        return f"[{day}{', older' * corrected}] {self.excerpt(numbers)}"


class Shelf(dict[int, Exchange]):
    """Exchanges by entry, opened when first asked for."""

    def __init__(self, snapshot: Snapshot, corpus: Corpus) -> None:
        self.snapshot, self.corpus = snapshot, corpus

    def __missing__(self, entry: int) -> Exchange:
        self[entry] = Exchange(self.snapshot, self.corpus, entry)
        return self[entry]
