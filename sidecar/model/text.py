"""Making any text safe to keep, cut and show."""

import math
import re
import unicodedata

CUT_MARK = " […cut]"

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_JOINER = "\u200d"


def storable(text: str) -> str:
    """Backends refuse NULs and halves of surrogate pairs."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Show control characters as escapes, so that stored text cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def cut(text: str, limit: int) -> str:
    """At most `limit` characters, the mark included, and no emoji or accented letter in halves."""
    if len(text) <= limit:
        return text
    mark = CUT_MARK if limit > 2 * len(CUT_MARK) else "…"
    end = limit - len(mark)
    earliest = max(0, end - 32)
    while end > earliest and (_attaches(text[end]) or text[end - 1] == _JOINER):
        end -= 1
    return text[:end] + mark


def cut_middle(text: str, limit: int) -> str:
    """As `cut`, but with both ends kept: the point of a long message often comes after what was pasted."""
    if len(text) <= limit or limit < 8 * len(CUT_MARK):
        return cut(text, limit)
    start = len(text) - limit // 2 + 1
    latest = start + 32
    while start < latest and (_attaches(text[start]) or text[start - 1] == _JOINER):
        start += 1
    return f"{cut(text, limit - limit // 2)} {text[start:]}"


def estimated_tokens(text: str) -> int:
    """One for a wide character, as in Chinese, and a quarter for any other."""
    return math.ceil(sum(1 if unicodedata.east_asian_width(char) in "WF" else 0.25 for char in text))


def _attaches(char: str) -> bool:
    return char == _JOINER or unicodedata.category(char) in ("Mn", "Me") or "\U0001f3fb" <= char <= "\U0001f3ff"
