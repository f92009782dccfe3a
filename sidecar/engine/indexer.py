"""The thread that loads the model and embeds records behind their writes."""

import threading
import time
from pathlib import Path

from sidecar.engine import models, passages, records, vectors
from sidecar.engine.database import Database
from sidecar.engine.encoder import Encoder
from sidecar.engine.errors import report
from sidecar.engine.segment import Array
from sidecar.model.untyped import Embedding

# The start of a message says what it is about. The rest is found by its words, which bounds the work for a long one.
USER_PASSAGES = 8
ASSISTANT_PASSAGES = 3
BATCH = 8
RETRY_SECONDS = 10
LOAD_WAIT_SECONDS = 1.0


def embed(encoder: Encoder, text: str, reply_start: int) -> dict[int, Array]:
    """The vectors of a body, by passage number."""
    numbered = list(enumerate(passages.split(text[:reply_start], text[reply_start:])))
    chosen = [each for each in numbered if each[1].by_user][:USER_PASSAGES]
    chosen += [each for each in numbered if not each[1].by_user][:ASSISTANT_PASSAGES]
    pieces = {number: text[passage.start : passage.end] for number, passage in chosen}
    if reply := next((number for number, passage in chosen if not passage.by_user), 0):
        # A reply seldom repeats the subject, so its opening is embedded together with the request's.
        pieces[reply] = f"{pieces[0]}\n{pieces[reply]}"
    return {number: encoder.encode(piece) for number, piece in pieces.items() if encoder.reads(piece)}


class Indexer:
    def __init__(self, database: Database, model: str | None) -> None:
        self._database = database
        self._model = model or models.DEFAULT_MODEL
        self._status = Embedding(model=None, state="off", detail=None)
        self._encoder: Encoder | None = None
        self._start_lock, self._work, self._settled = threading.Lock(), threading.Event(), threading.Event()
        self._wait_until = 0.0
        if model != "none":
            detail = "searching by words only; `dsh-memory install` fetches the model"
            self._status = Embedding(model=self._model, state="missing", detail=detail)
        self._start_if_fetched()

    def status(self) -> tuple[Embedding, int]:
        """The model's state, and how many records are still to be embedded."""
        self._start_if_fetched()
        status = self._status
        if status["state"] not in ("loading", "ready"):
            return status, 0
        with self._database.reading() as db:
            return status, db.execute("SELECT count(*) FROM records WHERE NOT embedded").fetchone()[0]

    def is_loading(self) -> bool:
        return self._status["state"] == "loading"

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
            if self._status["state"] == "missing" and (folder := models.locate(self._model)):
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
            with self._database.writing() as db:
                vectors.adopt(db, encoder.fingerprint)
        self._encoder, self._status = encoder, Embedding(model=self._model, state="ready", detail=None)
        self._settled.set()
        while batch := self._next_batch():
            embedded = {body: embed(encoder, text, reply_start) for body, text, reply_start in batch}
            with self._database.writing() as db:
                for body, by_passage in embedded.items():
                    vectors.save(db, body, by_passage)

    def _next_batch(self) -> list[tuple[int, str, int]]:
        """The latest writes first, so that a live turn does not queue behind an import."""
        query = "SELECT body, reply_start FROM records WHERE NOT embedded ORDER BY body DESC LIMIT ?"
        with self._database.reading() as db:
            return [(body, records.text(db, body), start) for body, start in db.execute(query, (BATCH,)).fetchall()]
