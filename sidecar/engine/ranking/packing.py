"""Filling the budget: passages with their corrections and context, nothing twice, the newest first."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import tzinfo

from sidecar.engine.ranking.corrections import Correction, Corrections
from sidecar.engine.ranking.exchange import Place, Shelf
from sidecar.engine.ranking.repeats import Repeats
from sidecar.engine.text import cues, terms

SEPARATOR = "\n\n"
# After this many exchanges did not fit, the budget counts as full: what would still fit is short rather than good.
MAX_MISSES = 3


@dataclass
class Had:
    """What the reader has already: whole entries, which are its own conversation, and passages that it was given."""

    entries: Set[int] = frozenset()
    places: Set[Place] = frozenset()

    def __contains__(self, place: Place) -> bool:
        return place[0] in self.entries or place in self.places


@dataclass
class Packer:
    shelf: Shelf
    room: float
    zone: tzinfo | None
    had: Had
    repeats: Repeats
    corrections: Corrections
    # For an entry such as "the second one", the passage that it answers.
    answers: Mapping[int, Place]
    shown: dict[int, set[int]] = field(default_factory=dict)
    _costs: dict[int, float] = field(default_factory=dict)
    _misses: int = 0

    def offer(self, place: Place) -> None:
        """Takes the passage if it is news and fits, with whatever must come with it."""
        entry, number = place
        opens = entry not in self.shown
        if place in self.had or number in self.shown.get(entry, ()) or (opens and self._misses >= MAX_MISSES):
            return
        if self.shelf[entry].cost(number) > self.room:
            self._misses += opens
            return
        if self.repeats.has(self.shelf[entry], number) or (opens and self._is_idle(place)):
            return
        corrections = self._corrections_of(entry)
        if any(each.certain and each.places[0] in self.had for each in corrections):
            return
        newer = [each for correction in corrections for each in correction.places if each not in self.had]
        context = [each for each in self._context(entry) if each not in self.had]
        if not self._take([place, *newer, *context]) and opens:
            self._misses += 1
            # Short of room, the newer value goes alone. A first passage goes without its context.
            self._take(newer or ([] if self.shown else [place]))

    def texts(self) -> dict[int, str]:
        """By entry, the newest first, except that an answer follows what it answers."""

        def position(entry: int) -> tuple[int, int, bool]:
            lead = self.answers[entry][0] if entry in self.answers and self.answers[entry][0] in self.shown else entry
            return *self.shelf[lead].order, lead == entry

        return {
            entry: self._render(entry, self.shown[entry]) for entry in sorted(self.shown, key=position, reverse=True)
        }

    def _is_idle(self, place: Place) -> bool:
        """A bare "Noted.", or a request whose short reply only repeated what the reader has."""
        exchange, number = self.shelf[place[0]], place[1]
        reply = exchange.first_reply
        if number >= reply:
            return self.repeats.says_nothing(exchange, number)
        states = exchange.passages["cues"][number] and not cues.is_question(exchange.text(number))
        return reply == exchange.size - 1 and not states and self.repeats.has(exchange, reply)

    def _corrections_of(self, entry: int) -> list[Correction]:
        found = list(self.corrections.of(entry))
        for correction in found:
            found += [later for later in self.corrections.of(correction.places[0][0]) if later not in found]
        return found

    def _context(self, entry: int) -> list[Place]:
        """A choice makes no sense without the options, nor do the options without the choice."""
        pairs = [(offer, (answer, 0)) for answer, offer in self.answers.items() if entry in (answer, offer[0])]
        return [place for pair in pairs for place in pair]

    def _take(self, places: list[Place]) -> bool:
        shown = {entry: set(self.shown.get(entry, ())) for entry, _ in places}
        for entry, number in places:
            shown[entry].add(number)
        costs = {entry: terms.cost(self._render(entry, numbers) + SEPARATOR) for entry, numbers in shown.items()}
        extra = sum(cost - self._costs.get(entry, 0) for entry, cost in costs.items())
        if extra > self.room:
            return False
        self.room -= extra
        self.shown |= shown
        self._costs |= costs
        for entry, number in places:
            self.repeats.note(self.shelf[entry], number)
        return True

    def _render(self, entry: int, numbers: set[int]) -> str:
        corrected = any(correction.certain for correction in self.corrections.of(entry))
        return self.shelf[entry].render(numbers, self.zone, corrected=corrected)
