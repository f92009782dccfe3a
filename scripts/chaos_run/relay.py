"""A `bridgeCommand`: the real engine behind a loopback relay that cuts or delays replies on order.

Usage: `relay.py ORDERS PYTHON [ENGINE FLAG...]`. An order is an empty file named `OPERATION ACTION SECONDS NUMBER`.
It applies to the next reply to that operation, when the engine has already done the work, and is then removed.
It runs by path with only the standard library, since it starts anew with every bridge.
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

_REQUEST_LINE = re.compile(rb"(?:GET|POST) \S*/([\w-]+) HTTP")


class Relayed:
    """One connection, on which requests and replies take turns."""

    def __init__(self, daemon: socket.socket, engine_port: int, orders: Path) -> None:
        self._daemon, self._orders = daemon, orders
        self._engine = socket.create_connection(("127.0.0.1", engine_port))
        self._operation = ""
        for end, forward in ((self._daemon, self._requests), (self._engine, self._replies)):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=forward, daemon=True).start()

    def _requests(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._daemon.recv(1 << 16):
                if line := _REQUEST_LINE.match(data):
                    self._operation = line[1].decode()
                self._engine.sendall(data)
        self._hang_up()

    def _replies(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._engine.recv(1 << 16):
                action, seconds, number = self._take_order()
                time.sleep(seconds)
                if action == "cut":
                    # Nothing at all, or all but the end.
                    self._daemon.sendall(data[:-5] if number % 2 else b"")
                    break
                self._daemon.sendall(data)
        self._hang_up()

    def _take_order(self) -> tuple[str, float, int]:
        for order in self._orders.glob(f"{self._operation} *"):
            with contextlib.suppress(FileNotFoundError):
                order.unlink()
                _, action, seconds, number = order.name.split()
                return action, float(seconds), int(number)
        return "pass", 0, 0

    def _hang_up(self) -> None:
        for end in (self._daemon, self._engine):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, engine_port: int, orders: Path) -> None:
    while True:
        with contextlib.suppress(OSError):
            Relayed(listener.accept()[0], engine_port, orders)


def main() -> None:
    orders, python, *flags = sys.argv[1:]
    engine = subprocess.Popen([python, "-P", "-m", "sidecar.engine", *flags], stdout=subprocess.PIPE)
    assert engine.stdout
    if line := engine.stdout.readline():
        ready, listener = json.loads(line), socket.create_server(("127.0.0.1", 0))
        engine_port = int(ready["url"].rpartition(":")[2])
        threading.Thread(target=_accept, args=[listener, engine_port, Path(orders)], daemon=True).start()
        print(json.dumps(ready | {"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
    code = engine.wait()
    os._exit(128 - code if code < 0 else code)


if __name__ == "__main__":
    main()
