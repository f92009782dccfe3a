"""Writes to a bridge, and what its receipts mean."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sidecar.backends.bridge.wire import Bridge
from sidecar.backends.protocol import BackendError, Receipt, RefusedError
from sidecar.dsh.fold import Exchange
from sidecar.service.workspaces import Scope

# Each try is a paid model call, and stores another episode.
EXTRACTION_TRIES = 3


class Writer:
    def __init__(self) -> None:
        self._failed_extractions = Counter[str]()

    async def store(self, bridge: Bridge, scope: Scope, exchanges: Sequence[Exchange]) -> Receipt:
        if len(exchanges) > 1:
            await bridge.call("remember-many", scope, {"records": [exchange.record for exchange in exchanges]})
            return Receipt(len(exchanges), 0)
        [exchange] = exchanges
        record = exchange.record
        if record["kind"] == "continuation" and not bridge.extended:
            return Receipt(0, 0, outcome="skipped")
        reply = await bridge.call("remember", scope, _fields(exchange, bridge.extended), session=record["session"])
        if not isinstance(result := reply.get("result"), dict):
            raise BackendError("the bridge gave no receipt for a write; check that it is a memory bridge")
        if result.get("outcome") == "failed":
            raise self._extraction_failed(record["id"])
        del self._failed_extractions[record["id"]]
        kept = bridge.extended or bool(result.get("accepted"))
        ids = [event["memoryId"] for event in result.get("events") or () if event.get("memoryId")]
        return Receipt(int(kept), int(not kept), ids, result.get("outcome"))

    def _extraction_failed(self, identity: str) -> BackendError:
        """GoodMemory has stored what its rules found, if anything, but not what its assisted extractor would have."""
        cause = "GoodMemory's assisted extractor failed; check its GOODMEMORY_ASSISTED_EXTRACTOR_ variables"
        self._failed_extractions[identity] += 1
        if self._failed_extractions[identity] < EXTRACTION_TRIES:
            return BackendError(cause)
        del self._failed_extractions[identity]
        return RefusedError(f"{cause}, then run `dsh-memory queue retry`")


def _fields(exchange: Exchange, extended: bool) -> dict[str, Any]:
    record = exchange.record
    texts = {"user": record["user"], "assistant": record["assistant"]}
    fields: dict[str, Any] = {"mode": "sync", "idempotencyKey": record["id"]}
    if extended:
        fields |= {"memoryId": record["id"], "kind": record["kind"]}
    elif record["kind"] == "note":
        # Unforced, GoodMemory drops plain statements; of a user's message it keeps only what its patterns match.
        texts = {"system": "\n".join(filter(None, texts.values()))}
        fields["annotations"] = [{"messageIndex": 0, "remember": "always", "kindHint": "fact"}]
        fields["extractionStrategy"] = "rules-only"
    fields["messages"] = [
        {"role": role, "content": text, "observedAt": record["at"]}
        | {"id": exchange.message_ids.get(role, f"{record['id']}-{role}")}
        for role, text in texts.items()
        if text.strip()
    ]
    return fields
