"""Text made short enough to show."""

import re

from sidecar.engine.text import prose, terms, turns
from sidecar.model.text import storable

# Of a request that is only there to say what the reply is about.
REQUEST_TOKENS = 24


def request(user: str) -> str:
    """The user's own words if they name anything, and else the end of what was pasted, where an error's message is."""
    said = prose.own_text(terms.head(user, 400))
    if said and (turns.subject_size(said) or terms.cost(user) <= REQUEST_TOKENS):
        return clipped(said, REQUEST_TOKENS)
    lines = [line for line in user.strip().splitlines() if line.strip("` ")] or [""]
    return clipped(next((line for line in lines if "Error" in line), lines[0] if not said else user), REQUEST_TOKENS)


def clipped(text: str, tokens: float) -> str:
    """On one line, and cut at a word if it is longer."""
    return storable(" ".join(cut(text.strip(), tokens).split()))


def cut(text: str, tokens: float) -> str:
    start = terms.head(text, tokens)
    return text if len(start) == len(text) else re.sub(r"(?<=\s)[!-~]{1,20}$", "", start).rstrip() + "…"
