"""Telling a passage that says something new from one that repeats what the reader has."""

from collections.abc import Set
from dataclasses import dataclass, field

from sidecar.engine.ranking.exchange import Exchange
from sidecar.engine.text import cues

# The share of a passage's terms that makes it a repeat. Less is enough for a reply that has the very same values.
SAME, SAME_WITH_VALUES = 0.75, 0.5
TERSE = 3


@dataclass
class _Said:
    exchange: Exchange
    terms: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)


class Repeats:
    def __init__(self, asked: Set[str]) -> None:
        self._asked = asked
        self._said: dict[int, _Said] = {}

    def note(self, exchange: Exchange, number: int) -> None:
        said = self._said.setdefault(exchange.entry, _Said(exchange))
        said.terms |= exchange.terms(number)
        said.values |= cues.values(exchange.text(number))

    def says_nothing(self, exchange: Exchange, number: int) -> bool:
        words = exchange.terms(number)
        return len(words) < TERSE and words.isdisjoint(self._asked) and not cues.values(exchange.text(number))

    def has(self, exchange: Exchange, number: int) -> bool:
        text, by_user = exchange.text(number), number < exchange.first_reply
        words, values = exchange.terms(number) if by_user else cues.substance(text), cues.values(text)
        if values and not by_user and len(words) < TERSE:
            words = words | exchange.terms(0)  # "It is 7100" means nothing without its question.
        allowed = (1 - (SAME_WITH_VALUES if values and not by_user else SAME)) * len(words)
        for said in self._said.values():
            new = words - said.terms
            if len(words) < 2 or len(new) > allowed or said.exchange is exchange or not values <= said.values:
                continue
            # One other word may be the news, if it was asked about or the user said it later.
            if not (new & self._asked or (new and by_user and exchange.order > said.exchange.order)):
                return True
        return False
