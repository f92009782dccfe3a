"""Telling what somebody wrote from the code, logs and documents that they pasted."""

import re
from collections.abc import Iterator

from sidecar.engine.text import terms

Span = tuple[int, int]

_LINE = re.compile(r"[^\n]+")
_FENCE = re.compile(r"\s*(```|~~~)")
_INLINE = re.compile(r"`[^`\n]+`|https?://[!-~]+|@[!-~]+")
_MACHINE_LINE = re.compile(
    r"""^(?:\ {4}|\t|\s*(?:[>|$+<{}\[\]]|//|/\*|\*/|--|@@|\#!|at\ \S+\ \(|File\ "|Traceback\b|diff\ --git))
    |^\s*\W{0,3}(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|[\w.]*(?:Error|Exception|Warning):
        |(?:INFO|WARN\w*|ERROR|DEBUG|FAIL\w*)\b)
    |^\s*(?:(?:error|warning|hint|note|fatal)(?:\[\w+\])?:\ .*[`'"]|npm\ (?:ERR|WARN|error|warn)|[\w.\[\]]+\ ?:?=\ ?\S)
    |^\s*(?:def\ \w+\(|class\ \w+[(:]|from\ \S+\ import\ |import\ \S+$)|[;{}]\s*$""",
    re.VERBOSE,
)
_UNBROKEN = re.compile(r"(?<![!-~])[!-~]{200}")
_SYMBOL = re.compile(r"[=<>{}\[\]()|\\/_$%^&~;]")
# What only a document or a program's output has: a heading, a rule, a table, bold labels, a template's tags or gaps.
_LAYOUT = re.compile(r"\s*(?:#{1,6} |[-=_*─━]{3,}\s*$|\||(?:[-*] |\d+\. )?\*\*[^*]+\*\*|</?[\w-]+>|.*\{\{.*\}\})")
_INTRODUCES = re.compile(
    r"\b(?:below|following|here(?:'s| is| are)|past(?:e|ed|ing)|says?|said|wrote|reads|"
    r"(?:review|summari[sz]e|translate|explain|read|check|fix|address|proofread|at|got|get|about|of|from)"
    r" th(?:is|ese))\b"
    r"|如下|以下|下面|这[段份篇封]|报错|写[着道]|说",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)(?<!\.\.)[.!?]+(?=\s|$)|[。！？]+|$")
# People type less than this at once. Past it, only the opening and the closing paragraph are taken for their own.
TYPED_TOKENS = 300


def lines(text: str) -> Iterator[tuple[Span, bool]]:
    """Each line, and whether it reads as language rather than as code or a program's output."""
    fenced = False
    for line in _LINE.finditer(text):
        if _FENCE.match(line[0]) or line[0].rstrip().endswith("```"):
            fenced ^= (line[0].count("```") + line[0].count("~~~")) % 2 == 1
            yield line.span(), False
        elif line[0].strip():
            yield line.span(), not fenced and _is_language(line[0][:2000])


def _is_language(line: str) -> bool:
    bare = _INLINE.sub("x", line)
    if _UNBROKEN.search(bare):
        return False
    return not _MACHINE_LINE.search(bare) and len(_SYMBOL.findall(bare)) <= max(4, terms.cost(bare) / 5)


def own(text: str) -> list[Span]:
    """The lines that the user surely typed. A paste has no marked end, so in doubt a line is left out."""
    paragraphs = _paragraphs(text)
    kept: list[list[Span]] = []
    size = 0.0
    for paragraph in paragraphs:
        typed = _typed_opening(text, paragraph)
        size += sum(terms.cost(text[start:end]) for start, end in typed)
        if size > TYPED_TOKENS and kept:
            kept = kept[:1]
            break
        kept.append(typed)
        if len(typed) < len(paragraph) or (typed and _introduces(text[slice(*typed[-1])])):
            break
    spans = [span for paragraph in kept for span in paragraph]
    # A remark after a block of code or output is the user's again. After a document, only a question surely is.
    if len(kept) < len(paragraphs) > 1 and not paragraphs[-2][-1][1] and len(paragraphs[-1]) <= 2:
        spans += _typed_opening(text, paragraphs[-1])
    if paragraphs and (last := paragraphs[-1][-1])[1] and last[0] not in spans and text.rstrip().endswith(("?", "？")):
        spans.append(last[0])
    return spans


def _paragraphs(text: str) -> list[list[tuple[Span, bool]]]:
    paragraphs: list[list[tuple[Span, bool]]] = []
    end, closed = 0, False
    for span, is_language in lines(text):
        if not paragraphs or text.count("\n", end, span[0]) > 1 or (closed and is_language):
            paragraphs.append([])
        paragraphs[-1].append((span, is_language))
        end, closed = span[1], text[slice(*span)].strip() == "```"
    return paragraphs


def _typed_opening(text: str, paragraph: list[tuple[Span, bool]]) -> list[Span]:
    typed = []
    for span, is_language in paragraph:
        line = text[slice(*span)]
        if not is_language or _LAYOUT.match(line[:500]) or terms.cost(line) > 2 * TYPED_TOKENS:
            break
        typed.append(span)
        if _introduces(line):
            break
    return typed


def _introduces(line: str) -> bool:
    ending = line.rstrip()[-120:]
    return bool(_INTRODUCES.search(ending)) and (ending.endswith((":", "：")) or "below" in ending or len(ending) < 30)


def sentences(text: str, span: Span) -> Iterator[Span]:
    start = span[0]
    for end in _SENTENCE_END.finditer(text, *span):
        piece = text[start : end.end()]
        if piece.strip():
            yield start + len(piece) - len(piece.lstrip()), end.end()
        start = end.end()


def own_text(text: str) -> str:
    return "\n".join(text[start:end] for start, end in own(text))
