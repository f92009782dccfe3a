"""What was said, without what the harness wrapped around it, and without credentials."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sidecar.model.frame import CLOSING, OPENING
from sidecar.model.text import CUT_MARK, cut, storable
from sidecar.redaction import redact, telltales, without_private

Message = Mapping[str, Any]

_ENVELOPES = (("<system-reminder>", "</system-reminder>"), (OPENING, CLOSING))
# Read beyond a cut, so that a credential that straddles it is still seen whole.
_MARGIN = 4096
_MOST_TELLTALES = 100
_BARE_COMMAND = re.compile(r"/[A-Za-z][\w:-]*|/memory\s+(?:on|status|why)")


def is_human(message: Message) -> bool:
    return kind_of(message) == "user"


def kind_of(message: Message) -> str | None:
    kind: str | None = (message.get("source") or {}).get("kind")
    return kind


def text_of(message: Message) -> str:
    text = "\n".join(block["text"] for block in message["content"] if block.get("type") == "text")
    for opening, closing in _ENVELOPES:
        text = _without(text, opening, closing)
    return text.strip()


def prompts(messages: Iterable[Message]) -> list[str]:
    texts = (text_of(message) for message in messages if is_human(message))
    return [text for text in texts if text and not _BARE_COMMAND.fullmatch(text)]


def clean(text: str) -> str:
    """The one gate for all text that is queued, sent or used as a query."""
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


def _without(text: str, opening: str, closing: str) -> str:
    # A lazy pattern would be quadratic in the openings that never close.
    kept, position, search = [], 0, 0
    while (start := text.find(opening, search)) >= 0:
        if text[start - 1 : start] == "`" and text.startswith("`", start + len(opening)):
            # Somebody speaks of the tag.
            search = start + len(opening)
        elif (end := text.find(closing, start)) < 0:
            break
        else:
            kept.append(text[position:start])
            search = position = end + len(closing)
    return "".join(kept) + text[position:]
