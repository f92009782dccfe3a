"""Removes credentials, <private> spans and encoded data from text."""

from sidecar.redaction.blobs import DATA, without_data
from sidecar.redaction.rules import PRIVATE, REDACTED, redact, without_private

__all__ = ["DATA", "PRIVATE", "REDACTED", "redact", "without_data", "without_private"]
