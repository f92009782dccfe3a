"""What tells a folder from another at the same path, and finds it at a new one, with nothing written into it."""

import contextlib
import ctypes
import functools
import hashlib
import os
import struct
import sys
from collections.abc import Callable
from pathlib import Path

from sidecar.model.text import storable
from sidecar.service.projects.git_config import read_text

# From statx(2).
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80


def inode_mark(folder: Path, made: int | None = None) -> str | None:
    """Outlives a rename. An inode is used again at once, so it counts only with a birth time, or else with `made`.

    The device is left out, as its number changes from one mount to the next.
    """
    with contextlib.suppress(OSError, ValueError):
        if born := birth(folder) or made:
            return f"{folder.stat().st_ino}:{born}"
    return None


def history_mark(git_dir: Path) -> str | None:
    """The first line of the reflog outlives a copy or a restore, until it expires. Its message may hold a URL."""
    line = read_text(git_dir / "logs" / "HEAD", 1000).partition("\n")[0].partition("\t")[0]
    return hashlib.sha256(storable(line).encode()).hexdigest()[:32] if line else None


def made_mark(git_dir: Path) -> int | None:
    """When `git init` ran: it writes this file and git never does again. A backup keeps the time."""
    with contextlib.suppress(OSError):
        return (git_dir / "description").stat().st_mtime_ns
    return None


def config_mark(tree: str | Path) -> int | None:
    """Changes when the remote of a plain clone does, and takes no reading."""
    with contextlib.suppress(OSError, ValueError):
        return os.stat(f"{tree}/.git/config").st_mtime_ns  # noqa: PTH116 (for every repository, at every turn)
    return None


def was_cloned(git_dir: Path) -> bool:
    return "\tclone: " in read_text(git_dir / "logs" / "HEAD", 1000).partition("\n")[0]


def birth(path: Path) -> int | None:
    """In nanoseconds, where the file system keeps it."""
    if sys.platform == "linux":
        reply, statx = ctypes.create_string_buffer(_STATX_SIZE), _statx()
        if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, reply):
            return None
        [filled], (seconds, nanoseconds) = (
            struct.unpack_from("I", reply),
            struct.unpack_from("qI", reply, _BTIME_OFFSET),
        )
        return int(seconds * 10**9 + nanoseconds) or None if filled & _STATX_BTIME else None
    with contextlib.suppress(OSError):
        status = path.stat()
        born = getattr(status, "st_birthtime", status.st_ctime if sys.platform == "win32" else 0)
        return int(born * 10**9) if born > 0 else None
    return None


def renamed_beside(path: Path, mark: str) -> Path | None:
    """The folder with this mark, if it now has another name in the same parent."""
    inode = int(mark.partition(":")[0])
    with contextlib.suppress(OSError), os.scandir(path.parent) as entries:
        return next((Path(each) for each in entries if each.inode() == inode and inode_mark(Path(each)) == mark), None)
    return None


@functools.cache
def _statx() -> Callable[..., int] | None:
    return getattr(ctypes.CDLL(None), "statx", None)
