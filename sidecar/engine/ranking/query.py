"""A prompt, prepared for searching."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Self

from sidecar.engine.storage.index import ALWAYS, KeyRange, Period
from sidecar.engine.text import language, prose, terms, timewords, turns
from sidecar.engine.text.embedding import Meaning, Space

# The request in a long prompt stands before or after what was pasted, so only its two ends are read.
END_TOKENS = 200
GIST_TOKENS = 64
# What a pasted term counts for, beside one of the user's own.
PASTED = 0.3


# None if no loaded model reads the text for that space.
Embed = Callable[[Space, str], Meaning | None]


@dataclass(frozen=True)
class Query:
    # What the user typed, without what they pasted.
    said: str
    # The part that is embedded.
    gist: str
    weights: dict[str, float]
    has_paste: bool
    # The period that the prompt names, which is preferred, and the one outside which nothing counts.
    period: Period | None = None
    within: Period = ALWAYS
    prefix: str = ""

    @classmethod
    def of_text(cls, text: str) -> Self:
        text = text.strip()
        if len(terms.head(text, 2 * END_TOKENS)) < len(text):
            text = f"{terms.head(text, END_TOKENS)}\n\n{terms.tail(text, END_TOKENS)}"
        said = prose.own_text(text)
        own = terms.terms(said)
        has_paste = terms.cost(text) - terms.cost(said) > GIST_TOKENS / 4
        # With next to nothing said, the paste is the subject. An error's message is at one of its ends.
        gist = _ends(said if turns.subject_size(said) >= 3 or turns.only_asks(said) else text)
        weights = dict.fromkeys(terms.terms(text), PASTED) | dict.fromkeys([*own, *terms.terms(gist)], 1.0)
        return cls(said, gist, weights, has_paste)

    @classmethod
    def of_prompt(cls, prompt: str, now: datetime, zone: tzinfo | None) -> Self:
        query = cls.of_text(prompt)
        seconds, rest = timewords.find(query.said, now, zone)
        # What was said yesterday does not say "yesterday" or "last time".
        framing = {*terms.terms(query.said)} - {*terms.terms(turns.without_looking_back(rest))}
        period = (int(seconds[0] * 1e6), int(seconds[1] * 1e6)) if seconds else None
        return replace(query, weights=query.weights | dict.fromkeys(framing, PASTED), period=period)

    @classmethod
    def of_typing(cls, typed: str) -> Self:
        unfinished = re.search(rf"[^\W_{terms.CJK}]{{2,}}\Z", typed[-100:])
        return replace(cls.of_text(typed), prefix=unfinished[0].casefold() if unfinished else "")

    def limited(self, since: str | None, until: str | None) -> Self:
        first, last = (
            round(datetime.fromisoformat(at).timestamp() * 1e6) if at else edge
            for at, edge in zip((since, until), ALWAYS, strict=True)
        )
        return self if (first, last) == ALWAYS else replace(self, period=(first, last), within=(first, last))

    @property
    def is_english(self) -> bool:
        return language.is_english(self.gist)

    @property
    def ranges(self) -> list[KeyRange]:
        return key_ranges(list(self.weights))


def key_ranges(found: list[str]) -> list[KeyRange]:
    return [(key, key) for key in map(terms.key, found)]


def _ends(text: str) -> str:
    if terms.cost(text) <= GIST_TOKENS:
        return text
    return f"{terms.head(text, GIST_TOKENS / 2)}\n{terms.tail(text, GIST_TOKENS / 2)}"
