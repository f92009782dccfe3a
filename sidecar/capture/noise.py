"""What was said, without what the harness wrapped around it, and without credentials."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sidecar.capture.frame import CLOSING, OPENING
from sidecar.capture.secrets import redact
from sidecar.text import storable

Message = Mapping[str, Any]

_ENVELOPES = (("<system-reminder>", "</system-reminder>"), (OPENING, CLOSING))
_BARE_COMMAND = re.compile(r"/[A-Za-z][\w:-]*")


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
    return redact(storable(text))


def _without(text: str, opening: str, closing: str) -> str:
    # A lazy pattern would be quadratic in the openings that never close.
    kept, position = [], 0
    while (start := text.find(opening, position)) >= 0 and (end := text.find(closing, start)) >= 0:
        kept.append(text[position:start])
        position = end + len(closing)
    return "".join(kept) + text[position:]
