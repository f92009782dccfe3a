"""A bridge that answers as GoodMemory 0.6.0 did in goodmemory-wire.jsonl."""

import json
import ssl
from pathlib import Path

from tests.support.home import Json
from tests.support.loopback import Exchange, LoopbackServer

TOKEN = "made-up-bridge-token"
RECORDED: dict[str, Json] = {
    pair["name"]: pair
    for pair in map(json.loads, Path(__file__).with_name("goodmemory-wire.jsonl").read_text("utf-8").splitlines())
}


def response(name: str, **changes: object) -> Json:
    recorded = RECORDED[name]["response"]
    return {"status": recorded["status"], "body": recorded["body"] | changes}


class Replay(LoopbackServer):
    """`responses` are by operation; `requests` have the shape of the recorded ones."""

    def __init__(self, prefix: str = "", tls: ssl.SSLContext | None = None) -> None:
        self.prefix, self.tls = prefix, tls
        self.requests: list[Json] = []
        self.responses = {
            "healthz": response("healthz"),
            "recall-context": response("recall_hit_other_session"),
            "remember": response("remember_sync_fact"),
            "export": response("export_one_fact"),
            "forget": response("forget"),
            "revise": response("revise"),
        }
        super().__init__()

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    def to(self, operation: str) -> list[Json]:
        return [request for request in self.requests if request["path"].endswith(f"/{operation}")]

    def answer(self, exchange: Exchange) -> None:
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        body = json.loads(exchange.body or "null")
        self.requests.append({"method": exchange.command, "path": exchange.path, "headers": headers, "body": body})
        operation = exchange.path.removeprefix(f"{self.prefix}/").removeprefix("memory/")
        answer = self.responses.get(operation, response("unknown_path"))
        if operation != "healthz" and headers["authorization"] != f"Bearer {TOKEN}":
            answer = response("auth_wrong_token")
        raw = json.dumps(answer["body"]).encode()
        exchange.send_response(answer["status"])
        for name, value in {"Content-Length": str(len(raw)), **answer.get("headers", {})}.items():
            exchange.send_header(name, value)
        exchange.end_headers()
        exchange.wfile.write(raw)
