"""A throwaway PostgreSQL with pgvector on a loopback port, which asks for a password."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg

from scripts.environment import prepare_postgres
from sidecar.engine.storage.postgres import members, schema
from sidecar.engine.storage.postgres.connection import Connection, connect, parameters
from tests.support.waiting import PATIENCE_SECONDS, wait_until

PASSWORD = "s3cret-of-the-database"


class NoPostgresError(Exception):
    pass


class Postgres:
    def __init__(self, **settings: object) -> None:
        if not (programs := prepare_postgres()):
            raise NoPostgresError("PostgreSQL comes from conda-forge, which takes micromamba, mamba or conda on PATH")
        self.programs, self.folder = programs, Path(tempfile.mkdtemp(prefix="dsh-memory-postgres-"))
        self._how: dict[str, Any] = {"cwd": self.folder, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        options = ["--no-sync", "--encoding=UTF8", "--username=admin", "--auth=scram-sha-256", "--pwfile=password"]
        subprocess.run([programs / "initdb", *options, "data"], stdout=subprocess.DEVNULL, check=True, **self._how)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self._settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self.start()

    def url(self, database: str = "postgres", user: str = "admin") -> str:
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def database(self, like: str = "/template1") -> str:
        """The URL of a new one: empty, or a copy of the one at that URL."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    def start(self) -> None:
        def answers() -> bool:
            if self.process.poll() is not None:
                raise ChildProcessError((self.folder / "log").read_text())
            with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
                return True
            return False

        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with (self.folder / "log").open("ab") as log:
            command = [self.programs / "postgres", "-D", "data", *settings]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **self._how)
        wait_until(answers, "PostgreSQL to start")

    def stop(self, *, crash: bool = False) -> None:
        """After a crash it has to recover from its write-ahead log."""
        if self.process.poll() is None:
            children = psutil.Process(self.process.pid).children()
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(PATIENCE_SECONDS)
            psutil.wait_procs(children, PATIENCE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)


def opened(database: str) -> Connection:
    """With our tables in its search path."""
    return connect(parameters(database))


def add_member(database: str, name: str) -> str:
    with connect(schema.prepare(database)) as db:
        return members.add(db, name)
