"""The SQLite file: recognising it, its migrations, and transactions."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sidecar.engine.errors import ErasureError, StartupError
from sidecar.model.contract import APPLICATION_ID, DATABASE_VARIABLE, is_builtin
from sidecar.model.errors import StorageError

LOCK_WAIT_SECONDS = 2

# Migration N is entry N - 1; `user_version` counts those applied.
MIGRATIONS = [
    """
    -- An absent agent or workspace is ''. `generation` changes when vectors leave or join other than by appending.
    CREATE TABLE scopes (
        id INTEGER PRIMARY KEY, owner TEXT NOT NULL, agent TEXT NOT NULL, workspace TEXT NOT NULL,
        generation INTEGER NOT NULL DEFAULT 0, UNIQUE (owner, agent, workspace));
    -- Rows are only appended or zeroed in place. Deleting or resizing one would let SQLite rebalance pages, which
    -- leaves copies of the neighbours' text where even secure_delete does not reach.
    CREATE TABLE bodies (id INTEGER PRIMARY KEY, text BLOB NOT NULL);
    -- The body holds the user's text, then from character `reply_start` the assistant's.
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, scope INTEGER NOT NULL, id TEXT NOT NULL, kind TEXT NOT NULL,
        at TEXT NOT NULL, micros INTEGER NOT NULL, session TEXT, body INTEGER NOT NULL UNIQUE,
        reply_start INTEGER NOT NULL, embedded INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX records_by_id ON records (id);
    CREATE INDEX records_by_time ON records (scope, micros);
    CREATE INDEX records_by_session ON records (scope, session, micros);
    CREATE INDEX records_to_embed ON records (body) WHERE NOT embedded;
    CREATE TABLE ledger (owner TEXT, id TEXT, PRIMARY KEY (owner, id)) WITHOUT ROWID;
    CREATE TABLE segments (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scope INTEGER NOT NULL, passages INTEGER NOT NULL,
        first_body INTEGER NOT NULL, last_body INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX segments_by_scope ON segments (scope, passages, first_body, last_body);
    CREATE TABLE vectors (body INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE sketches (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scope INTEGER NOT NULL, body INTEGER NOT NULL UNIQUE, bits BLOB NOT NULL);
    CREATE INDEX sketches_by_scope ON sketches (scope);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)
    """,
    """
    -- The bodies that another analysis indexed. Their old entries answer until they are replaced.
    CREATE TABLE stale (body INTEGER PRIMARY KEY);
    -- Vectors are kept in named indexes, as there is more than one model. A sketch is the signs of a row of vectors.
    DROP TABLE vectors;
    DROP TABLE sketches;
    DELETE FROM settings WHERE name = 'model';
    CREATE TABLE vectors (body INTEGER NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (body, name));
    CREATE TABLE sketches (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scope INTEGER NOT NULL, body INTEGER NOT NULL, name TEXT NOT NULL,
        bits BLOB NOT NULL, UNIQUE (body, name));
    CREATE INDEX sketches_by_scope ON sketches (scope, name)
    """,
]


class Database:
    """One writer and one reader, so that a recall never waits for a write."""

    def __init__(self, path: Path, prepare: Callable[[sqlite3.Connection], None]) -> None:
        self._write_lock, self._read_lock = threading.Lock(), threading.Lock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _check_header(path)
            self._writer = _connect(path)
            self._migrate(path)
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._reader = _connect(path)
            with self.writing() as db:
                prepare(db)
        except OSError as error:
            raise StartupError(f"cannot open {path}: {error.strerror}; check the path and its permissions") from error
        except (sqlite3.OperationalError, StorageError) as error:
            raise StartupError(f"cannot open {path}: {error}; check free space, permissions and other users") from error
        except sqlite3.DatabaseError as error:
            raise StartupError(f"{path} is damaged; restore a backup, or move it aside to start empty") from error

    def _migrate(self, path: Path) -> None:
        if self._version(path) < len(MIGRATIONS):
            with self.writing() as db:
                for script in MIGRATIONS[self._version(path) :]:
                    for statement in script.split(";\n"):
                        db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        # Finds most damage without reading a large file through.
        for (table,) in self._writer.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            self._writer.execute(f"SELECT * FROM {table} LIMIT 1").fetchall()
        # Finishes an erasure that a crash interrupted.
        self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _version(self, path: Path) -> int:
        version: int = self._writer.execute("PRAGMA user_version").fetchone()[0]
        _check_version(path, version)
        return version

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Its lock also guards the caches of the indexes."""
        with self._read_lock, _transaction(self._reader, "BEGIN"):
            yield self._reader

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on the disk when the block ends."""
        with self._write_lock, _transaction(self._writer, "BEGIN IMMEDIATE"):
            yield self._writer

    @contextmanager
    def erasing(self) -> Iterator[sqlite3.Connection]:
        """A transaction after which no older version of a page is left in the write-ahead log or the file."""
        with self.writing() as db:
            yield db
        with self._write_lock:
            busy = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if busy:
            raise ErasureError("Another program is reading the database; close it and retry.")

    def close(self) -> None:
        """Waits for open transactions and admits no more."""
        self._read_lock.acquire()
        self._write_lock.acquire()
        self._reader.close()
        self._writer.close()


@contextmanager
def _transaction(db: sqlite3.Connection, begin: str) -> Iterator[None]:
    try:
        with db:
            db.execute(begin)
            yield
    except sqlite3.OperationalError as error:
        raise StorageError(error.sqlite_errorname) from error


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    for pragma in ("synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY", "journal_size_limit = 8388608"):
        db.execute(f"PRAGMA {pragma}")
    return db


def _check_header(path: Path) -> None:
    """Refuses a file before SQLite opens it, since even opening may write."""
    if not path.exists() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        header = file.read(100)
    if len(header) < 100 or not header.startswith(b"SQLite format 3\0"):
        raise StartupError(f"{path} is damaged or not a database; restore a backup, or move it aside to start empty")
    if not is_builtin(header):
        raise StartupError(
            f"{path} belongs to another program, such as GoodMemory; "
            f"give the built-in engine its own file with databasePath or {DATABASE_VARIABLE}"
        )
    _check_version(path, int.from_bytes(header[60:64]))


def _check_version(path: Path, version: int) -> None:
    if version > len(MIGRATIONS):
        raise StartupError(f"{path} was written by a newer version (format {version}); upgrade dsh-memory-sidecar")
