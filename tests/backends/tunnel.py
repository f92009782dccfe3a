"""A web proxy on loopback. Whatever host it is asked for, it connects to one loopback port."""

import select
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

PROXY_VARIABLES = [f"{kind}_proxy" for kind in ("http", "https", "all")]


class Tunnel(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port: int = 0) -> None:
        self.target_port = target_port
        self.heads: list[str] = []
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.variables = dict.fromkeys((*PROXY_VARIABLES, *map(str.upper, PROXY_VARIABLES)), f"http://{self.address}")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        first = b""
        while b"\r\n\r\n" not in first and (more := request.recv(65536)):
            first += more
        self.heads.append(first.partition(b"\r\n\r\n")[0].decode())
        if not self.target_port:
            return
        method, url, rest = first.split(b" ", 2)
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.target_port)) as target:
            if method == b"CONNECT":
                request.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                target.sendall(b" ".join([method, urlsplit(url).path, rest]))
            while True:
                source = select.select([request, target], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (target if source is request else request).sendall(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
