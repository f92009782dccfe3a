"""Removes credentials and <private> spans from text."""

import re
from collections.abc import Iterable

from sidecar.redaction import (
    commands,
    headers,
    keyblocks,
    labelled,
    phrases,
    private,
    tables,
    tokens,
    unnamed,
    urls,
)
from sidecar.redaction.scan import Span, Text

__all__ = ["PRIVATE", "REDACTED", "redact", "telltales", "without_private"]

REDACTED = "[redacted]"
PRIVATE = "[private]"
_FINDERS = tuple(rule.find for rule in (tokens, keyblocks, urls, headers, commands, labelled, phrases, tables, unnamed))
_MAX_PASSES = 12


def redact(text: str) -> str:
    """Replace each credential with `[redacted]` and each private span with `[private]`. Pure and idempotent."""
    # A replacement can bring a name and a value within reach of each other, so repeat until nothing changes.
    for _ in range(_MAX_PASSES):
        public = without_private(text)
        cleaned = _replace(public, _credentials(public), REDACTED)
        if cleaned == text:
            return text
        text = cleaned
    # More passes would cost quadratic time, and stopping here would leak.
    return REDACTED


def without_private(text: str) -> str:
    """The quick part of `redact`."""
    return _replace(text, private.find(text), PRIVATE)


def telltales(text: str, reach: int | None = None) -> dict[str, str]:
    """What `redact` removes here and would not know without its name or tags, each with its mark.

    A password that is a plain word is left out, or `postgres:postgres@` would blank every mention of Postgres.
    Credentials are looked for only within `reach` characters of the start.
    """
    spans = (re.sub(r"(?i)</?private\s*>", "", text[start:end]).strip() for start, end in private.find(text))
    public = without_private(text)[:reach]
    values = (public[start:end] for start, end in _credentials(public))
    found = {value: REDACTED for value in values if len(value) >= 6 and not re.fullmatch("[A-Z]?[a-z]+", value)}
    return found | {span: PRIVATE for span in spans if len(span) >= 4}


def _credentials(raw: str) -> Iterable[Span]:
    text = Text(raw)
    return (span for find in _FINDERS for span in find(text))


def _replace(text: str, spans: Iterable[Span], mark: str) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += (text[done:start], mark)
        done = max(done, end)
    return "".join((*pieces, text[done:])) if pieces else text
