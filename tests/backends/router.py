"""MemoryRouter's API as its published clients and server source describe it, on loopback."""

import json
import re
import secrets
import threading
from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.home import Json
from tests.support.loopback import Exchange, LoopbackServer
from tests.support.waiting import PATIENCE_SECONDS


@dataclass(frozen=True)
class Trouble:
    """An answer in place of the usual one; without a status, only the wait."""

    status: int = 0
    body: Json | bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    until: threading.Event | None = None
    when: str = ""


@dataclass(frozen=True)
class Call:
    route: str
    key: str
    vault: str | None
    body: Json


def new_key() -> str:
    return f"mk_{secrets.token_hex(12)}"


class Router(LoopbackServer):
    def __init__(self) -> None:
        self.key = new_key()
        self.keys = {self.key}
        self.calls: list[Call] = []
        self.vaults: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        self.troubles: dict[str, Trouble] = {}
        super().__init__()

    def config(self, **settings: object) -> Json:
        return {"mode": "memoryrouter", "baseUrl": self.url, **settings}

    def calls_to(self, route: str) -> list[Call]:
        return [call for call in self.calls if call.route == route]

    def stored(self, key: str | None = None, vault: str | None = None) -> list[str]:
        """The first line of each exchange."""
        return [text.partition("\n")[0] for text in self.vaults[key or self.key, vault]]

    def answer(self, exchange: Exchange) -> None:
        key = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        route = exchange.path.partition("/v1/memory/")[2]
        call = Call(route, key, exchange.headers.get("X-Session-ID"), json.loads(exchange.body or "{}"))
        self.calls.append(call)
        trouble = self.troubles.get(route) or self.troubles.get("*") or Trouble()
        if trouble.until:
            trouble.until.wait(PATIENCE_SECONDS)
        if trouble.status and trouble.when.encode() in exchange.body:
            status, body = trouble.status, trouble.body
        elif key not in self.keys:
            status, body = 401, {"error": "Invalid or inactive memory key", "hint": f"{key} is unknown"}
        else:
            status, body = self._serve(call)
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        exchange.send_response(status)
        for name, value in {"Content-Length": str(len(raw)), **trouble.headers}.items():
            exchange.send_header(name, value)
        exchange.end_headers()
        exchange.wfile.write(raw)

    def _serve(self, call: Call) -> tuple[int, Json]:
        vault = self.vaults[call.key, call.vault]
        match call.route:
            case "ingest":
                vault.append("\n".join(message["content"] for message in call.body["messages"]))
                return 202, {"accepted": True}
            case "prepare":
                found = _matching(vault, call.body["messages"][0]["content"])[: call.body.get("context_limit")]
                entries = "\n\n".join(f"[2 hours ago]\n{text}" for text in found)
                context = f"<memory_context>\n{entries}\n</memory_context>" if found else None
                return 200, {"context": context, "memories_found": len(found)}
            case "search":
                found = _matching(vault, call.body["query"])[: call.body["limit"]]
                return 200, {"memories": [{"content": text} for text in found]}
            case "stats":
                return 200, {"key": call.key, "totalVectors": len(vault)}
        return 404, {"error": "Not found", "path": call.route}


def _matching(vault: list[str], query: str) -> list[str]:
    words = re.findall(r"[a-z]{6,}|[\u4e00-\u9fff]{2}", query.lower())
    return [text for text in vault if any(word in text.lower() for word in words)]
