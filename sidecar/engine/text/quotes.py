"""Whether a quote is the user's own words: whole sentences, in a row, outside what they pasted."""

from collections.abc import Iterable

from sidecar.engine.text import prose

_STRAIGHT = str.maketrans("‘’“”", "''\"\"")


def find(quote: str, messages: Iterable[str]) -> str | None:
    """The quote as the user wrote it. A part of a sentence is not enough: "never" may be the part left out."""
    wanted = _plain(quote)
    for text in messages if wanted else ():
        if wanted not in _plain(text):
            continue
        spans = [span for line in prose.own(text) for span in prose.sentences(text, line)]
        for first in range(len(spans)):
            said = ""
            for start, end in spans[first:]:
                said = f"{said} {text[start:end]}".lstrip()
                if _plain(said) == wanted:
                    return said
                if not wanted.startswith(_plain(said)):
                    break
    return None


def _plain(text: str) -> str:
    """Models change spacing, case, quotation marks and the last full stop when they copy."""
    return "".join(text.translate(_STRAIGHT).casefold().split()).rstrip(".!。！").lstrip("-*•")
