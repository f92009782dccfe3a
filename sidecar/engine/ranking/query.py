"""A prompt, prepared for searching."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Self

from sidecar.engine.text import cues, terms, timewords
from sidecar.engine.text.encoder import Meaning

# The request in a long prompt stands before or after what was pasted, so only its two ends are read.
TEXT_TOKENS = 200
GIST_TOKENS = 32
END_LINES = 3
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def _head(text: str, tokens: int) -> str:
    start = text[: 4 * tokens]
    return start[: round(tokens * len(start) / max(terms.cost(start), 1))]


def _tail(text: str, tokens: int) -> str:
    return _head(text[-4 * tokens :][::-1], tokens)[::-1]


def _is_within(text: str, tokens: int) -> bool:
    return len(text) <= 4 * tokens and terms.cost(text) <= tokens


def _reads_as_request(line: str) -> bool:
    """Not code, a log, a greeting or a thank-you."""
    letters = sum(char.isalpha() or char == " " for char in line)
    return not line.startswith(("  ", "\t")) and letters > 0.8 * len(line) and not cues.is_small_talk(line)


def _gist(prompt: str) -> str:
    if _is_within(prompt, 2 * GIST_TOKENS):
        return prompt
    prose = _FENCED.sub("\n", prompt).strip() or prompt
    if _is_within(prose, 2 * GIST_TOKENS):
        return prose
    openings = [_head(line, GIST_TOKENS) for line in _head(prose, TEXT_TOKENS).split("\n")[:END_LINES]]
    closings = [_tail(line, GIST_TOKENS) for line in _tail(prose, TEXT_TOKENS).split("\n")[::-1][:END_LINES]]
    found = (next(filter(_reads_as_request, lines), "") for lines in (openings, closings))
    return "\n".join(found).strip() or f"{openings[0]}\n{closings[0]}"


@dataclass
class Query:
    gist: str
    # Each term, and whether it belongs to the request itself rather than to something pasted.
    terms: dict[str, bool]
    period: tuple[float, float] | None = None
    only_period: bool = False
    is_small_talk: bool = False
    prefix: str = ""
    meaning: Meaning | None = None
    index: str = ""

    @classmethod
    def of_text(cls, text: str) -> Self:
        text = text.strip()
        gist = _gist(text)
        if not _is_within(text, 2 * TEXT_TOKENS):
            text = f"{_head(text, TEXT_TOKENS)}\n{_tail(text, TEXT_TOKENS)}"
        return cls(gist, dict.fromkeys(terms.terms(text), False) | dict.fromkeys(terms.terms(gist), True))

    @classmethod
    def of_prompt(cls, prompt: str, now: datetime, zone: tzinfo | None) -> Self:
        query = cls.of_text(prompt)
        query.is_small_talk = all(query.terms.values()) and cues.is_small_talk(query.gist)
        query.period, rest = timewords.find(query.gist, now, zone)
        query.only_period = query.period is not None and cues.asks_what_happened(rest)
        # What was said yesterday does not say "yesterday" or "you told me", so they count as little as pasted words.
        query.terms |= dict.fromkeys({*terms.terms(query.gist)} - cues.substance(rest), False)
        return query

    @classmethod
    def of_typing(cls, typed: str) -> Self:
        query = cls.of_text(typed)
        if unfinished := re.search(rf"[^\W_{terms.CJK}]{{2,}}\Z", typed[-100:]):
            query.prefix = unfinished[0].casefold()
        return query
