"""The state of the embedding model."""

from sidecar.contract import Embedding
from sidecar.engine.database import Database


class Indexer:
    def __init__(self, database: Database, model: str | None) -> None:
        self._database = database

    def status(self) -> tuple[Embedding, int]:
        return Embedding(model=None, state="off", detail=None), 0

    def wake(self) -> None:
        """Search by words needs no work behind a write."""
