"""The work behind the writes: rebuilding an outdated index, loading the model and embedding records."""

import threading
import time
from pathlib import Path

from sidecar.engine import models
from sidecar.engine.arrays import Array
from sidecar.engine.errors import report
from sidecar.engine.storage.protocol import Store
from sidecar.engine.text import passages
from sidecar.engine.text.encoder import Encoder
from sidecar.model.contract import Embedding
from sidecar.model.record import Record

# The start of a message says what it is about. The rest is found by its words, which bounds the work for a long one.
USER_PASSAGES = 8
ASSISTANT_PASSAGES = 3
BATCH, REINDEX_BATCH = 8, 100
RETRY_SECONDS = 10
LOAD_WAIT_SECONDS = 1.0


def embed(encoder: Encoder, record: Record) -> dict[int, Array]:
    """The vectors of a body, by passage number."""
    text, numbered = record.user + record.assistant, list(enumerate(passages.split(record.user, record.assistant)))
    chosen = [each for each in numbered if each[1].by_user][:USER_PASSAGES]
    chosen += [each for each in numbered if not each[1].by_user][:ASSISTANT_PASSAGES]
    pieces = {number: text[passage.start : passage.end] for number, passage in chosen}
    if reply := next((number for number, passage in chosen if not passage.by_user), 0):
        # A reply seldom repeats the subject, so its opening is embedded together with the request's.
        pieces[reply] = f"{pieces[0]}\n{pieces[reply]}"
    return {number: encoder.encode(piece) for number, piece in pieces.items() if encoder.reads(piece)}


class Indexer:
    def __init__(self, store: Store, model: str | None) -> None:
        self._store = store
        self._model = model or models.DEFAULT_MODEL
        self._status = Embedding(model=None, state="off", detail=None)
        self._encoder: Encoder | None = None
        self._start_lock, self._work, self._settled = threading.Lock(), threading.Event(), threading.Event()
        self._wait_until = 0.0
        if model != "none":
            detail = "searching by words only; `dsh-memory install` fetches the model"
            self._status = Embedding(model=self._model, state="missing", detail=detail)
        self._start_if_fetched()
        threading.Thread(target=self._reindex, daemon=True).start()

    def status(self) -> tuple[Embedding, int]:
        """The model's state, and how many records are still to be indexed or embedded."""
        self._start_if_fetched()
        return self._status, self._store.backlog(embedding=self._status.state in ("loading", "ready"))

    def is_loading(self) -> bool:
        return self._status.state == "loading"

    def wake(self) -> None:
        self._start_if_fetched()
        self._work.set()

    def encoder(self) -> Encoder | None:
        """Waits for a model that is loading, but only in the first moments of that."""
        self._start_if_fetched()
        self._settled.wait(max(0.0, self._wait_until - time.monotonic()))
        return self._encoder

    def _start_if_fetched(self) -> None:
        with self._start_lock:
            if self._status.state == "missing" and (folder := models.locate(self._model)):
                self._status = Embedding(model=self._model, state="loading", detail=None)
                self._wait_until = time.monotonic() + LOAD_WAIT_SECONDS
                threading.Thread(target=self._run, args=(folder,), daemon=True).start()

    def _run(self, folder: Path) -> None:
        try:
            encoder = Encoder(folder)
        except Exception as error:
            detail = f"{report('loading the model', error)}; remove {folder} and fetch it again, or choose another"
            self._status = Embedding(model=self._model, state="failed", detail=detail)
            self._settled.set()
            return
        while True:
            self._work.clear()
            try:
                self._catch_up(encoder)
            except Exception as error:
                self._status = Embedding(model=self._model, state="failed", detail=report("embedding", error))
                time.sleep(RETRY_SECONDS)
            self._work.wait()

    def _catch_up(self, encoder: Encoder) -> None:
        if self._encoder is None:
            self._store.adopt(encoder.fingerprint)
        self._encoder, self._status = encoder, Embedding(model=self._model, state="ready", detail=None)
        self._settled.set()
        while batch := self._store.unembedded(BATCH):
            self._store.embedded({body: embed(encoder, record) for body, record in batch.items()})

    def _reindex(self) -> None:
        while True:
            try:
                if not self._store.reindex(REINDEX_BATCH):
                    return
            except Exception as error:
                report("reindexing", error)
                time.sleep(RETRY_SECONDS)
