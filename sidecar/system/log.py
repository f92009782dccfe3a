"""The daemon's log: JSON lines of ids, phases and counts, never conversation text."""

import json
import logging
import logging.handlers
import sys
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, WrappedLogger

from sidecar.model.errors import SidecarError
from sidecar.system.logline import readable

FILE_BYTES = 2 * 1024 * 1024
OLDER_FILES = 3

_sink = logging.getLogger("sidecar")
_sink.propagate = False


def _without_text(_logger: WrappedLogger, _level: str, event: EventDict) -> EventDict:
    """An unexpected exception may quote the text that it choked on, so only its type and place are kept."""
    error = event.get("error")
    if isinstance(error, SidecarError):
        event["error"] = str(error)
    elif isinstance(error, BaseException):
        event["error"] = type(error).__name__
        event["at"] = [f"{Path(f.filename).name}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
    return event


log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    _sink,
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        _without_text,
        structlog.processors.JSONRenderer(),
    ],
).bind()


class _Readable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return readable(json.loads(record.getMessage()))


def start_logging(file: Path, *, console: bool) -> None:
    # A full disk must not turn each line into a traceback.
    logging.raiseExceptions = False
    _sink.addHandler(logging.handlers.RotatingFileHandler(file, "a", FILE_BYTES, OLDER_FILES, "utf-8", delay=True))
    if console:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Readable())
        _sink.addHandler(handler)
    set_debug(False)


def set_debug(debug: bool) -> None:
    _sink.setLevel(logging.DEBUG if debug else logging.INFO)
