"""Connecting. The URL may hold a password, and libpq's messages quote parts of it, so none is ever passed on."""

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sidecar.engine.errors import StartupError, UnavailableError

Connection = psycopg.Connection[Any]

# Unless the URL or libpq's variables say otherwise. A database that has gone away must be noticed in seconds.
_DEFAULTS = {
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "5"),
    "fallback_application_name": "dsh-memory",
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
# A frozen bridge must not keep a lock. Every query is meant for an index, even before the planner has statistics.
_SESSION = """
    SET idle_in_transaction_session_timeout = '30s'; SET lock_timeout = '40s'; SET jit = off;
    SET default_transaction_isolation = 'read committed'; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET random_page_cost = 1.1; SET work_mem = '16MB';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_SEARCH_PATH = """SELECT set_config('search_path', concat_ws(', ', 'dsh_memory',
                      (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector')), false)"""
_CAUSES = {
    "no pg_hba.conf entry": "its pg_hba.conf does not let this host and role in",
    "password": "the password is missing or wrong; give it in PGPASSWORD, in ~/.pgpass or in the URL",
    'database "': "there is no such database, or the role may not connect to it; `createdb` makes one",
    'role "': "there is no such role, or it may not log in",
    "resolve": "its host name is unknown; in a URL, a password's @, / and % are written %40, %2F and %25",
    "refused": "nothing listens at its host and port",
    "timeout": "it does not answer",
    "certificate": "its TLS certificate was not accepted; check sslmode and sslrootcert",
    "SSL": "TLS could not be agreed on; check sslmode",
    "too many": "it has too many connections; raise max_connections",
    "the database system is": "it is starting or stopping",
}


def parameters(url: str) -> dict[str, Any]:
    if url.startswith(("postgresql://", "postgres://")):
        try:
            return _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
        except (psycopg.Error, ValueError):
            pass
    raise StartupError(
        "--database is not a PostgreSQL URL; write it as postgresql://USER@HOST:PORT/DATABASE, "
        "and a password's @, / and % as %40, %2F and %25"
    )


def connect(given: dict[str, Any]) -> Connection:
    try:
        db = psycopg.connect(**given, autocommit=True, prepare_threshold=2)
    except (psycopg.Error, ValueError) as error:
        cause = next((text for sign, text in _CAUSES.items() if sign in str(error)), "check the URL, and that it runs")
        raise UnavailableError(f"cannot connect to PostgreSQL: {cause}") from None
    db.execute(_SESSION)
    find_schemas(db)
    return db


def find_schemas(db: Connection) -> None:
    """Ours, and whichever has pgvector."""
    db.execute(_SEARCH_PATH)
