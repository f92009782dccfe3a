"""Removes credentials and <private> spans from text."""

from collections.abc import Iterable

from sidecar.capture.secrets import commands, headers, keyblocks, labelled, phrases, private, tables, tokens, urls
from sidecar.capture.secrets.scan import Span, Text

__all__ = ["redact"]

REDACTED = "[redacted]"
PRIVATE = "[private]"
_FINDERS = (
    tokens.find,
    keyblocks.find,
    urls.find,
    headers.find,
    commands.find,
    labelled.find,
    phrases.find,
    tables.find,
)
_MAX_PASSES = 12


def redact(text: str) -> str:
    """Replace each credential with `[redacted]` and each private span with `[private]`. Pure and idempotent."""
    # A replacement can bring a name and a value within reach of each other, so repeat until nothing changes.
    for _ in range(_MAX_PASSES):
        public = Text(_replace(text, private.find(text), PRIVATE))
        cleaned = _replace(public.raw, (span for find in _FINDERS for span in find(public)), REDACTED)
        if cleaned == text:
            return text
        text = cleaned
    # More passes would cost quadratic time, and stopping here would leak.
    return REDACTED


def _replace(text: str, spans: Iterable[Span], mark: str) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += (text[done:start], mark)
        done = max(done, end)
    return "".join((*pieces, text[done:])) if pieces else text
