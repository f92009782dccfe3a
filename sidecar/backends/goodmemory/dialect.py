"""Storing and recalling with GoodMemory, and what its receipts mean."""

from collections import Counter
from collections.abc import Sequence

from sidecar.backends.goodmemory.fragment import unseen_entries
from sidecar.backends.goodmemory.library import GoodMemoryLibrary
from sidecar.backends.protocol import BackendError, Capabilities, Library, Question, Recalled, Receipt, RefusedError
from sidecar.backends.wire import Bridge, RecallReply
from sidecar.model.scope import Scope
from sidecar.model.turn import Turn

# Each try is a paid model call, and stores another episode.
EXTRACTION_TRIES = 3
# Unforced, GoodMemory drops plain statements; of a user's message it keeps only what its patterns match.
_FORCED = {
    "annotations": [{"messageIndex": 0, "remember": "always", "kindHint": "fact"}],
    "extractionStrategy": "rules-only",
}


class GoodMemoryDialect:
    capabilities = Capabilities(
        no_global_notes="GoodMemory has no notes for every workspace; remember it in each, or use the built-in engine",
    )
    can_be_slow = True

    def __init__(self) -> None:
        self._failed_extractions = Counter[str]()

    async def store(self, bridge: Bridge, scope: Scope, turns: Sequence[Turn]) -> Receipt:
        [turn] = turns
        if turn.record.kind == "continuation":
            return Receipt(0, 0, outcome="skipped")
        is_note = turn.record.kind == "note"
        result = await bridge.remember(scope, turn, _FORCED if is_note else {}, as_system=is_note)
        if result.outcome == "failed":
            raise self._extraction_failed(turn.record.id)
        del self._failed_extractions[turn.record.id]
        return Receipt(int(bool(result.accepted)), int(not result.accepted), result.ids, result.outcome)

    def recall_fields(self, question: Question, tokens: int | None) -> dict[str, object]:
        return {"maxTokens": tokens or 256}

    def recalled(self, reply: RecallReply, question: Question, *, demoted: bool) -> Recalled:
        # With `rules-only`, GoodMemory adds episodes whatever the query, which nobody chose to put up with.
        return unseen_entries(reply, question, episodes=not demoted)

    def library(self, bridge: Bridge) -> Library:
        return GoodMemoryLibrary(bridge)

    def _extraction_failed(self, identity: str) -> BackendError:
        """GoodMemory has stored what its rules found, if anything, but not what its assisted extractor would have."""
        cause = "GoodMemory's assisted extractor failed; check its GOODMEMORY_ASSISTED_EXTRACTOR_ variables"
        self._failed_extractions[identity] += 1
        if self._failed_extractions[identity] < EXTRACTION_TRIES:
            return BackendError(cause)
        del self._failed_extractions[identity]
        return RefusedError(f"{cause}, then run `dsh-memory queue retry`")
