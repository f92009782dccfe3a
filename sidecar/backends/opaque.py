"""Leaving out what a session already has, for backends whose recall is just text."""

import re
from collections.abc import Collection

from sidecar.capture.fold import short_id
from sidecar.text import cut

_HEADING = re.compile(r"#.*|[^\n]{0,60}[:：]")


def fresh(paragraphs: list[str], exclude: Collection[str], limit: int, separator: str) -> tuple[str, list[str]]:
    """The new paragraphs that fit in `limit` characters, and their ids. Headings alone are nothing."""
    kept: list[str] = []
    ids: list[str] = []
    room = limit
    for paragraph in filter(str.strip, paragraphs):
        identity = short_id("paragraph", *paragraph.split())
        heading = bool(_HEADING.fullmatch(paragraph.strip()))
        if not heading and (identity in exclude or identity in ids):
            continue
        if room <= 0 or (ids and len(paragraph) > room):
            break
        kept.append(cut(paragraph, room))
        room -= len(paragraph) + len(separator)
        if not heading:
            ids.append(identity)
    return (separator.join(kept), ids) if ids else ("", [])
