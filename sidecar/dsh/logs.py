"""Reading dsh's own session logs."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

import zstandard
from pydantic import TypeAdapter

from sidecar.dsh.events import EVENT_TYPES, Event, Header, TurnPost
from sidecar.dsh.fold import turns_of
from sidecar.dsh.switches import switch_of
from sidecar.model.errors import SidecarError
from sidecar.system.home import Home

FORMATS = (0, 3, 4)

_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")
_CHUNK = 16384
_EVENT = TypeAdapter[Event](Event, config={"defer_build": True})


class LogError(SidecarError):
    """The log is torn, or of a format that we do not know. The turns before the fault have been given."""


def find_logs(home: Home) -> list[Path]:
    """Each session's log. An upgrade of dsh leaves the older format beside the newer, which has it all."""
    newest: dict[Path, tuple[int, Path]] = {}
    for path in home.sessions.glob("*/*/session*.jsonl*"):
        if match := _NAME.fullmatch(path.name):
            found = (int(match[1] or 0), path)
            newest[path.parent] = max(found, newest.get(path.parent, found))
    return sorted(path for _, path in newest.values())


def logs_of(home: Home, session: str) -> Iterator[tuple[Path, Header]]:
    """SDK clients choose their own ids, so one may stand in several projects, and escaped in the folder's name."""
    for path in sorted(find_logs(home), key=lambda path: path.parent.name != session):
        with contextlib.suppress(LogError):
            header = read_header(path)
            if header.id == session:
                yield path, header


def read_header(path: Path) -> Header:
    with _named_faults(path):
        first = json.loads(next(_lines(path), b""))
        if first["type"] != "session":
            raise ValueError
        if first["version"] not in FORMATS:
            raise LogError(f"{path} has log format {first['version']}, which this version cannot read")
        return Header.model_validate(first)


def read_turns(home: Home, path: Path) -> Iterator[TurnPost]:
    header = read_header(path)
    with _named_faults(path):
        yield from turns_of(header, _events(path), _parent_switches(home, header))


def off_record_ids(home: Home) -> set[str]:
    return set(home.off_record.read_text("utf-8").split()) if home.off_record.exists() else set()


def _parent_switches(home: Home, header: Header) -> list[Event]:
    if header.session.is_subagent:
        for path, parent in logs_of(home, header.parent_session or ""):
            if parent.cwd == header.cwd and parent.created_at < header.created_at:
                return _parent_switches(home, parent) + [e for e in _events(path) if switch_of(e) is not None]
    return []


def _events(path: Path) -> Iterator[Event]:
    rows = (json.loads(line) for line in _lines(path) if line.strip())
    return (_EVENT.validate_python(row) for row in rows if row["type"] in EVENT_TYPES)


def _lines(path: Path) -> Iterator[bytes]:
    partial: list[bytes] = []
    for chunk in _chunks(path):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*partial, end])
            partial = []
        partial.append(rest)
    yield b"".join(partial)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_CHUNK), b"")
        yield from _decompressed(chunks) if path.suffix == ".zstd" else chunks


def _decompressed(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Frame by frame, because the library's stream reader ends silently at a torn one."""
    decompressor, frame = zstandard.ZstdDecompressor(), None
    for chunk in chunks:
        while chunk:
            frame = frame or decompressor.decompressobj()
            yield frame.decompress(chunk)
            chunk, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise ValueError


@contextlib.contextmanager
def _named_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LogError(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, zstandard.ZstdError):
        raise LogError(f"{path} is torn or is not a session log") from None
