"""The daemon's log: JSON lines of ids, phases and counts, never conversation text."""

import json
import logging
import logging.handlers
import sys
import traceback
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sidecar.model.errors import SidecarError
from sidecar.system.logline import readable

FILE_BYTES = 2 * 1024 * 1024
OLDER_FILES = 3

_sink = logging.getLogger("sidecar")
_sink.propagate = False


def _write(level: str, event: str, /, **fields: object) -> None:
    number = logging.getLevelNamesMapping()[level.upper()]
    if _sink.isEnabledFor(number):
        now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
        entry = fields | _without_text(fields.get("error")) | {"event": event, "level": level, "time": now}
        _sink.log(number, json.dumps(entry, default=repr))


def _without_text(error: object) -> dict[str, object]:
    """An unexpected exception may quote the text that it choked on, so only its type and place are kept."""
    if isinstance(error, SidecarError):
        return {"error": str(error)}
    if isinstance(error, BaseException):
        places = [f"{Path(f.filename).name}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
        return {"error": type(error).__name__, "at": places}
    return {}


class _Log:
    """Not structlog, whose import would be a tenth of a start that dsh waits for."""

    def __init__(self) -> None:
        self.debug, self.info = partial(_write, "debug"), partial(_write, "info")
        self.warning, self.error = partial(_write, "warning"), partial(_write, "error")


log = _Log()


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
