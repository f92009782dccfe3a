"""Fetching a model, picking it up, changing it, and doing without it."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from huggingface_hub import hf_hub_download

from sidecar.engine import models
from sidecar.engine.text.encoder import Encoder
from tests.engine.bridge import environment, record, until

FACT = record("a", "My automobile is a crimson hatchback.")
PARAPHRASE = "What colour is the car?"


class Hub(SimpleHTTPRequestHandler):
    """Serves a folder with the headers that the hub's client asks for."""

    def end_headers(self):
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", sha256(self.path.encode()).hexdigest())
        if not Path(self.translate_path(self.path)).exists():
            self.send_header("X-Error-Code", "EntryNotFound")
        super().end_headers()

    def log_message(self, *arguments):
        self.server.requests.append(self.path)


@pytest.fixture
def hub(tmp_path, model_files):
    """A mirror with the English model, and the variables that lead to it and to an empty cache."""
    served = tmp_path / "hub" / models.ENGLISH / "resolve" / "main"
    (served / "onnx").mkdir(parents=True)
    shutil.copy(model_files["english"].tokenizer, served)
    shutil.copy(model_files["english"].weights, served / "onnx" / "model.onnx")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=tmp_path / "hub")) as server:
        server.requests = []
        server.variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HOME": str(tmp_path / "hf"),
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def fetch(hub, model):
    code = "import sys; from sidecar.engine import models; models.fetch(sys.argv[1])"
    return subprocess.run(
        [sys.executable, "-c", code, model], env=os.environ | hub.variables, capture_output=True, text=True
    )


def test_the_engine_downloads_nothing_and_picks_up_a_model_that_is_fetched_while_it_runs(start, database, hub):
    bridge = start(env=environment(database, "") | hub.variables)
    memory = bridge.memory()
    memory.add(FACT)
    assert (bridge.health()["embedding"]["state"], bridge.health()["indexBacklog"]) == ("missing", 0)
    assert (memory.recall(PARAPHRASE), hub.requests) == ("", [])
    assert "crimson" in memory.recall("which automobile?")

    assert fetch(hub, models.ENGLISH).returncode == 0
    bridge.wait_until_embedded()
    assert f"for want of {models.MULTILINGUAL} in " in bridge.health()["embedding"]["detail"]
    assert "crimson" in memory.recall(PARAPHRASE)
    assert memory.recall(PARAPHRASE, strategy="rules-only") == ""


def test_a_model_without_onnx_weights_is_built_once_and_gives_the_same_vectors(hub, tmp_path, model_files):
    served = tmp_path / "hub" / "some" / "bert" / "resolve" / "main"
    served.mkdir(parents=True)
    for name in ("config.json", "model.safetensors", models.TOKENIZER):
        shutil.copy(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name), served)

    with ThreadPoolExecutor() as pool:
        assert [done.returncode for done in pool.map(fetch, [hub] * 2, ["some/bert"] * 2)] == [0, 0]
    requests = len(hub.requests)
    built, published = Encoder(models.fetch("some/bert", hub.variables)), Encoder(model_files["english"])

    assert len(hub.requests) == requests
    assert list((tmp_path / "cache").rglob("*.safetensors")) == []
    for text in (FACT["user"], "x", "long " * 500):
        assert built.encode(text) @ published.encode(text) > 0.97


def test_a_model_that_cannot_be_had_is_one_line(hub, tmp_path):
    assert "ModelError: cannot download nobody/nothing" in fetch(hub, "nobody/nothing").stderr.splitlines()[-1]
    for folder in (tmp_path, tmp_path / "absent"):
        assert models.locate(str(folder)) is None
        with pytest.raises(models.ModelError, match="is not a model folder"):
            models.fetch(str(folder))


def test_a_broken_model_leaves_search_by_words(start, tmp_path):
    for name in (models.TOKENIZER, "model.onnx"):
        (tmp_path / name).write_text("broken")
    bridge = start(str(tmp_path))
    memory = bridge.memory()
    memory.add(FACT)

    assert "crimson" in memory.recall("which automobile?")
    until(lambda: bridge.health()["embedding"]["state"] == "failed")
    assert bridge.health()["indexBacklog"] == 0


def test_another_model_embeds_everything_again(start, database, model_folder, tmp_path):
    bridge = start(str(model_folder))
    bridge.memory("u").add(FACT)
    bridge.wait_until_embedded()
    bridge.stop()
    other = tmp_path / "other"
    other.mkdir()
    shutil.copy(models.locate(str(model_folder)).weights, other / "model.onnx")
    # The same weights under a shuffled vocabulary are another model: old vectors would mean nothing to it.
    vocabulary = (model_folder / models.TOKENIZER).read_text("utf-8")
    for word, swapped in (("automobile", "banana"), ("hatchback", "lemon"), ("car", "fruit")):
        vocabulary = (
            vocabulary.replace(f'"{word}":', '"\0":')
            .replace(f'"{swapped}":', f'"{word}":')
            .replace('"\0":', f'"{swapped}":')
        )
    (other / models.TOKENIZER).write_text(vocabulary, "utf-8")

    bridge = start(str(other))
    bridge.wait_until_embedded()
    assert "crimson" in bridge.memory("u").recall(PARAPHRASE)


@pytest.mark.skipif(not psutil.LINUX, reason="the runtime keeps its telemetry under these variables on Linux")
def test_the_runtime_keeps_no_telemetry(start, database, model_folder, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    kept = {
        name: value
        for name, value in environment(database, str(model_folder)).items()
        if name.startswith(("GOOD", "DSH"))
    }
    bridge = start(env=kept | {"HOME": str(home), "XDG_CACHE_HOME": str(home)})
    bridge.wait_until_embedded()

    assert bridge.health()["embedding"]["state"] == "ready"
    assert list(home.iterdir()) == []
