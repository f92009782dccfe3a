"""Spans that the writer marked with <private>…</private>."""

from collections.abc import Iterator

from sidecar.redaction.scan import Pattern, Span

_TAG = Pattern(r"<(?i:(/?)private)[ \t]*+>")


def find(text: str) -> Iterator[Span]:
    if "<" not in text:
        return
    depth = start = 0
    mention: int | None = None
    for tag in _TAG.re.finditer(text):
        closes = bool(tag[1])
        if text.endswith("`", 0, tag.start()) and text.startswith("`", tag.end()):
            if not depth and not closes:
                mention = tag.start()
        elif not closes:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
        elif mention is not None:
            # A real closing tag shows that the backticks belonged to the neighbours: `a`<private>`b`</private>.
            yield mention, tag.end()
            mention = None
    if depth:
        yield start, len(text)
