"""A few connections for many threads. One that has broken is replaced at its next use, so no restart is waited out."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, LiteralString

import psycopg
from psycopg.errors import ProgramLimitExceeded
from psycopg.pq import TransactionStatus

from sidecar.engine.errors import UnavailableError
from sidecar.engine.storage.postgres.connection import Connection, connect
from sidecar.model.errors import InvalidRequestError

WAIT_SECONDS = 10


@contextmanager
def translated() -> Iterator[None]:
    """The database's own messages may quote what was stored."""
    try:
        yield
    except ProgramLimitExceeded:
        raise InvalidRequestError("An id, a session or a workspace has too long a name for PostgreSQL.") from None
    except psycopg.Error as error:
        if isinstance(error, psycopg.DataError) and "NUL" in str(error):
            raise InvalidRequestError("An id, a session or a workspace must have no NUL in its name.") from None
        raise UnavailableError(f"PostgreSQL failed ({type(error).__name__}); see its log") from error


class Pool:
    def __init__(self, parameters: dict[str, Any], size: int) -> None:
        self._parameters, self._free, self._idle = parameters, threading.Semaphore(size), deque[Connection]()

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view."""
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def writing(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: LiteralString) -> Iterator[Connection]:
        if not self._free.acquire(timeout=WAIT_SECONDS):
            raise UnavailableError("all connections to PostgreSQL are busy")
        try:
            with translated():
                db = self._begun(begin)
                try:
                    yield db
                    db.commit()
                finally:
                    self._put_back(db)
        finally:
            self._free.release()

    def _begun(self, begin: LiteralString) -> Connection:
        with suppress(IndexError):
            while db := self._idle.pop():
                with suppress(psycopg.Error):
                    return db.execute(begin).connection
                db.close()
        return connect(self._parameters).execute(begin).connection

    def _put_back(self, db: Connection) -> None:
        with suppress(psycopg.Error):
            db.rollback()
        if db.info.transaction_status == TransactionStatus.IDLE:
            self._idle.append(db)
        else:
            db.close()
