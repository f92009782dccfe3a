"""A team's server to do harm to: PostgreSQL, two bridges that are started again when killed, and a balancer."""

import contextlib
import itertools
import socket
import threading
import time
from pathlib import Path
from typing import Self

import psutil

from scripts.chaos_run.relay import Relayed
from tests.support.home import ThrowawayHome
from tests.support.postgres import Postgres, opened
from tests.support.team import Server
from tests.support.waiting import wait_until

BRIDGES = 2
# One member does the talking of many.
RATE_LIMIT = 1_000_000


class Cluster:
    def __init__(self, folder: Path, orders: Path) -> None:
        self._stack, self._closed = contextlib.ExitStack(), threading.Event()
        self.postgres = self._stack.enter_context(Postgres())
        self._server = Server(self._stack.enter_context(ThrowawayHome(folder)), self.postgres.database())
        self.token = self._server.team("add", "chaos").strip()
        self._serving: dict[int, psutil.Process] = {}
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=self._balance, args=(listener, orders), daemon=True).start()
        for _ in range(BRIDGES):
            threading.Thread(target=self._keep_bridge, daemon=True).start()

    def bridges(self) -> list[psutil.Process]:
        """Those in service, the oldest first."""
        return list(self._serving.values())

    def restart_database(self, seconds: float, *, crash: bool) -> None:
        self.postgres.stop(crash=crash)
        time.sleep(seconds)
        self.postgres.start()

    def arrived(self) -> list[str]:
        """The records' ids, in the order of storing."""
        with opened(self._server.database) as db:
            return [name for (name,) in db.execute("SELECT id FROM records ORDER BY seq")]

    def miscounted(self) -> int:
        """Terms and parts whose counts differ from what is stored."""
        terms = "SELECT part, term, count(*) n FROM postings GROUP BY 1, 2) s FULL JOIN terms USING (part, term)"
        parts = "SELECT part id, count(*) n FROM records GROUP BY 1) s FULL JOIN parts USING (id)"
        with opened(self._server.database) as db:
            return sum(
                db.execute(f"SELECT FROM ({each} WHERE n IS DISTINCT FROM records").rowcount for each in (terms, parts)
            )

    def _keep_bridge(self) -> None:
        while not self._closed.is_set():
            # It does not start while the database is down.
            with contextlib.suppress(ChildProcessError):
                child, url = self._server.bridge(f"--rate-limit={RATE_LIMIT}")
                self._serving[port := int(url.rpartition(":")[2])] = psutil.Process(child.pid)
                child.process.wait()
                del self._serving[port]

    def _balance(self, listener: socket.socket, orders: Path) -> None:
        for turn in itertools.takewhile(lambda _: not self._closed.is_set(), itertools.count()):
            with contextlib.suppress(OSError, ZeroDivisionError):
                client, ports = listener.accept()[0], list(self._serving)
                with contextlib.ExitStack() as unserved:
                    unserved.callback(client.close)
                    Relayed(client, ports[turn % len(ports)], orders)
                    unserved.pop_all()

    def __enter__(self) -> Self:
        wait_until(self._whole, "the bridges")
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            wait_until(self._whole, "the bridges")
            self._closed.set()

    def _whole(self) -> bool:
        return len(self._serving) == BRIDGES
