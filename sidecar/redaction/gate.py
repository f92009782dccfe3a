"""The one gate for all text that is queued, sent or used as a query."""

import re

from sidecar.model.text import CUT_MARK, cut, storable
from sidecar.redaction import redact, telltales, without_private

# Read beyond a cut, so that a credential that straddles it is still seen whole.
_MARGIN = 4096
_MOST_TELLTALES = 100


def clean(text: str) -> str:
    text = storable(text)
    cleaned = redact(text)
    return cleaned if cleaned == text else _without_repeats(cleaned, telltales(text))


def clean_sides(user: str, assistant: str, limit: int) -> tuple[str, str]:
    """Both sides of an exchange, each within the limit. A reply often repeats a password without naming it."""
    known = telltales(user, limit + _MARGIN)
    return _clean_start(user, limit, known), _clean_start(assistant, limit, known)


def clean_ends(text: str, length: int) -> str:
    """Only so many characters of each end of a long text."""
    public, reach = without_private(text), length + _MARGIN
    if len(public) > 2 * reach:
        known = telltales(text, reach)
        head, tail = (_without_repeats(clean(end), known) for end in (public[:reach], public[-reach:]))
        return f"{head[: -_MARGIN // 2][:length]}\n{tail[_MARGIN // 2 :][-length:]}"
    text = clean(text)
    return text if len(text) <= 2 * length else f"{text[:length]}\n{text[-length:]}"


def _clean_start(text: str, limit: int, known: dict[str, str]) -> str:
    """Little more than what can be kept is searched, so that a huge paste costs no more than a long one."""
    text = without_private(text)
    start = _without_repeats(clean(text[: limit + 2 * _MARGIN]), known)
    if len(text) > limit + 2 * _MARGIN:
        start = start[:-_MARGIN] + CUT_MARK
    return cut(start, limit)


def _without_repeats(text: str, known: dict[str, str]) -> str:
    for value in sorted(known, key=len, reverse=True)[:_MOST_TELLTALES]:
        if value in text:
            # Not inside a longer word: a private "Mark" leaves "Markdown" alone.
            before, after = (_in_word(value[0]) * "(?<![A-Za-z])", _in_word(value[-1]) * "(?![A-Za-z])")
            text = re.sub(before + re.escape(value) + after, known[value], text)
    return text


def _in_word(char: str) -> bool:
    return char.isascii() and char.isalpha()
