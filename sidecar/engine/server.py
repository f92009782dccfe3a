"""The bridge process: start-up, HTTP and shutdown. Nothing heavy is imported before the ready line."""

import hmac
import json
import os
import signal
import socket
import socketserver
import sqlite3
import sys
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidecar.engine.database import Database
from sidecar.engine.errors import RequestError, StartupError, report
from sidecar.engine.request import Request
from sidecar.model.contract import (
    CONTRACT_VERSION,
    DATABASE_VARIABLE,
    MAX_REQUEST_BYTES,
    MODEL_VARIABLE,
    TOKEN_VARIABLE,
)

if TYPE_CHECKING:
    from sidecar.engine.operations import Operations


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = os.name != "nt"  # On Windows it would allow binding a port that is in use.
    daemon_threads = True
    request_queue_size = 128
    operations: "Operations"

    def __init__(self, host: str, port: int, token: str) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.authorization = f"Bearer {token}".encode()
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            raise StartupError(f"cannot listen on {host}:{port}: {error}; choose another with --port") from error
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"

    def handle_error(self, request: object, client_address: object) -> None:
        """Only a lost connection gets here, and a client may hang up whenever it likes."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 64 * 1024
    server: _Server

    def do_GET(self) -> None:
        self.unread = 0
        try:
            self._send(200, self._answer())
        except RequestError as error:
            self._refuse(error.status, error.code, str(error))
        except ConnectionError:
            raise
        except Exception as error:
            status = 503 if isinstance(error, sqlite3.OperationalError) else 500
            self._refuse(status, "bridge_operation_failed", report("a request", error))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _answer(self) -> Mapping[str, object]:
        self.unread = self._length()
        path = self.path.partition("?")[0]
        if path == "/healthz" and self.command == "GET":
            return self.server.operations.health()
        name = path.removeprefix("/memory/")
        operation = self.server.operations.by_name.get(name)
        if operation is None:
            raise RequestError(404, "not_found", "There is no such route.")
        if self.command != "POST":
            raise RequestError(405, "method_not_allowed", "Operations take POST.")
        if self.unread > MAX_REQUEST_BYTES:
            raise RequestError(413, "request_too_large", f"A request may have at most {MAX_REQUEST_BYTES} bytes.")
        if not hmac.compare_digest(self.headers.get("authorization", "").encode("latin-1"), self.server.authorization):
            raise RequestError(401, "caller_required", "The bearer token is missing or wrong.")
        body, self.unread = self.rfile.read(self.unread), 0
        request = Request(body)
        request.authorize(name, self.headers)
        return {"ok": True, "contractVersion": CONTRACT_VERSION, "operation": name, **operation(request)}

    def _length(self) -> int:
        length = self.headers.get("content-length", "0")
        if "transfer-encoding" in self.headers or not length.isdecimal() or len(length) > 18:
            self.close_connection = True
            raise RequestError(411, "length_required", "A request needs a Content-Length.")
        return int(length)

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def _refuse(self, status: int, code: str, message: str) -> None:
        self._send(status, {"ok": False, "error": {"code": code, "message": message}})

    def _send(self, status: int, reply: Mapping[str, object]) -> None:
        data = json.dumps(reply).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if self.unread or self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)
        self.wfile.flush()
        # Closing on unread input would reset the connection before the client has seen the refusal.
        while self.unread and (chunk := self.rfile.read(min(self.unread, 1 << 16))):
            self.unread -= len(chunk)

    def log_message(self, *arguments: Any) -> None:
        """A request line could hold anything, so none is logged."""


def _database_path() -> Path:
    home = Path(os.environ.get("DSH_HOME") or "~/.dsh")
    return Path(os.environ.get(DATABASE_VARIABLE) or home / "memory-sidecar" / "memory.sqlite").expanduser()


def run(host: str, port: int) -> None:
    """Serves until SIGTERM or SIGINT, then ends the process."""
    os.umask(0o077)
    try:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not token:
            raise StartupError(f"the bridge has no token; set {TOKEN_VARIABLE} to a long random string")
        server = _Server(host, port, token)
        database = Database(_database_path())
    except StartupError as error:
        sys.exit(f"dsh-memory: {error}")

    def stop(*_: object) -> None:
        # Every acknowledged write is on the disk, and native threads must not see the interpreter being torn down.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            database.close()
        finally:
            os._exit(0)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    ready = {"event": "ready", "url": server.url, "contractVersion": CONTRACT_VERSION}
    print(json.dumps(ready | {"auth": "bearer", "profile": "default"}), flush=True)

    # The matrices are small, and idle worker threads spin.
    os.environ.update(OPENBLAS_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    # A recall gives up the interpreter lock hundreds of times; during an import it must get it back soon.
    sys.setswitchinterval(0.0002)
    from sidecar.engine.operations import Operations

    server.operations = Operations(database, os.environ.get(MODEL_VARIABLE))
    while True:
        server.handle_request()
