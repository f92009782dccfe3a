"""What was said, without what the harness wrapped around it."""

import re
from collections.abc import Iterable

from sidecar.dsh.events import Utterance
from sidecar.model.frame import CLOSING, OPENING

_ENVELOPES = (("<system-reminder>", "</system-reminder>"), (OPENING, CLOSING))
_BARE_COMMAND = re.compile(r"/[A-Za-z][\w:-]*|/memory\s+(?:on|status|why)")


def text_of(message: Utterance) -> str:
    text = "\n".join(block.text for block in message.content if block.type == "text")
    for opening, closing in _ENVELOPES:
        text = _without(text, opening, closing)
    return text.strip()


def prompts(messages: Iterable[Utterance]) -> list[str]:
    texts = (text_of(message) for message in messages if message.is_human)
    return [text for text in texts if text and not _BARE_COMMAND.fullmatch(text)]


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
