"""Removes credentials, <private> spans and encoded data from text."""

import re

from sidecar.redaction import private
from sidecar.redaction.blobs import DATA, without_data
from sidecar.redaction.rules import PRIVATE, REDACTED, credentials, redact, without_private

__all__ = ["DATA", "PRIVATE", "REDACTED", "redact", "telltales", "without_data", "without_private"]


def telltales(text: str, reach: int | None = None) -> dict[str, str]:
    """What `redact` removes here and would not know without its name or tags, each with its mark.

    A password that is a plain word is left out, or `postgres:postgres@` would blank every mention of Postgres.
    Credentials are looked for only within `reach` characters of the start.
    """
    spans = (re.sub(r"(?i)</?private\s*>", "", text[start:end]).strip() for start, end in private.find(text))
    public = without_private(text)[:reach]
    values = (public[start:end] for start, end in credentials(public))
    found = {value: REDACTED for value in values if len(value) >= 6 and not re.fullmatch("[A-Z]?[a-z]+", value)}
    return found | {span: PRIVATE for span in spans if len(span) >= 4}
