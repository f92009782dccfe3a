"""Removes credentials and <private> spans from text."""

import re

_PRIVATE = r"(?is)<private>.*?(?:</private>|\Z)"
_TOKEN = r"(?a)\b(?:sk-|mk_|gh[pousr]_)[\w-]{20,}"


def redact(text: str) -> str:
    """Replace each credential with `[redacted]` and each private span with `[private]`."""
    return re.sub(_TOKEN, "[redacted]", re.sub(_PRIVATE, "[private]", text))
