"""Finding and fetching embedding models. Only `fetch` uses the network."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from sidecar.model.errors import SidecarError

# A user's own model stands alone, in place of both defaults.
Role = Literal["english", "multilingual", "own"]

ENGLISH = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

TOKENIZER, SENTENCEPIECE = "tokenizer.json", "sentencepiece.bpe.model"
# In order of preference: 8-bit weights are a quarter of the size and faster.
_QUANTIZED = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx")
_WEIGHTS = (*_QUANTIZED, "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
# Our own graph lies in the model's folder of the cache, and so goes with it. Raise the number when the builder changes.
_BUILT = "dsh-memory-1"

NO_RUNTIME = "ONNX Runtime is not installed; where it has a wheel, the package's extra `meaning` adds it"


class ModelError(SidecarError):
    """A model cannot be had. The message is one line, `cause; remedy`."""


class Files(NamedTuple):
    weights: Path
    tokenizer: Path

    def fingerprint(self) -> str:
        """Tells models apart. Large files are sampled, since reading them through would delay every start."""
        digest = hashlib.sha256()
        for path in self:
            with path.open("rb") as file:
                for offset in range(0, size := path.stat().st_size, max(size // 32, 1 << 16)):
                    file.seek(offset)
                    digest.update(b"%d:%b" % (size, file.read(1 << 16)))
        return digest.hexdigest()


def wanted(setting: str | None) -> dict[Role, str]:
    """The models that a value of `embeddingModel` asks for, the most urgent first."""
    if setting == "none":
        return {}
    return {"own": setting} if setting else {"english": ENGLISH, "multilingual": MULTILINGUAL}


def has_runtime() -> bool:
    return all(map(find_spec, ("onnxruntime", "tokenizers", "sentencepiece")))


def cache(variables: Mapping[str, str] = os.environ) -> Path:
    """Where the hub's own tools would look, given these variables. A relative path starts at the user's home."""
    home = variables.get("HF_HOME") or Path(variables.get("XDG_CACHE_HOME") or ".cache", "huggingface")
    folder = variables.get("HF_HUB_CACHE") or variables.get("HUGGINGFACE_HUB_CACHE") or Path(home, "hub")
    return Path.home() / Path(os.path.expandvars(folder)).expanduser()


def locate(model: str, variables: Mapping[str, str] = os.environ) -> Files | None:
    """The model's files, if all of them are on this machine."""
    tokenizer, weights = _names(model)
    if is_folder(model):
        places = [(Path(model).expanduser(), weights)]
    else:
        repository = _repository(model, variables)
        places = [(repository / _BUILT, ("model.onnx",))]
        with suppress(OSError):
            places.append((repository / "snapshots" / (repository / "refs" / "main").read_text().strip(), weights))
    found = (Files(folder / name, folder / tokenizer) for folder, names in places for name in names)
    return next((files for files in found if all(map(os.path.isfile, files))), None)


def fetch(model: str, variables: Mapping[str, str] = os.environ) -> Files:
    """Downloads the publisher's ONNX file, or else builds one, unless either is there. A terminal shows progress."""
    if files := locate(model, variables):
        return files
    if is_folder(model):
        raise ModelError(f"{model} is not a model folder; it needs {TOKENIZER} and model.onnx or onnx/model.onnx")

    from filelock import FileLock
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    hub = {"endpoint": variables.get("HF_ENDPOINT") or None, "token": variables.get("HF_TOKEN") or None}
    download = partial(hf_hub_download, model, cache_dir=cache(variables), **hub)
    (tokenizer_name, weights), repository = _names(model), _repository(model, variables)
    try:
        tokenizer = Path(download(tokenizer_name))
        for name in weights:
            # A mirror may refuse a file that it does not have, rather than say so.
            with suppress(EntryNotFoundError, HfHubHTTPError):
                return Files(Path(download(name)), tokenizer)
        with FileLock(repository / f"{_BUILT}.lock"):
            if not locate(model, variables):
                _build(model, download, tokenizer, repository / _BUILT)
    except ModelError:
        raise
    except Exception as error:  # The hub passes on its HTTP client's errors, whose types vary with its version.
        raise ModelError(
            f"cannot download {model} ({getattr(error, 'strerror', None) or type(error).__name__}); "
            "check the name, the network and the free space, or set HF_ENDPOINT to a mirror"
        ) from error
    return Files(repository / _BUILT / "model.onnx", repository / _BUILT / tokenizer_name)


def _build(model: str, download: Callable[..., str], tokenizer: Path, target: Path) -> None:
    """The folder appears whole or not at all. The original weights, four times its size, are not kept."""
    from sidecar.engine import graph

    work = target.with_suffix(".partial")
    if not (config := graph.read_config(Path(download("config.json")))):
        raise ModelError(f"{model} has no ONNX weights and is not a BERT model; choose another, such as {ENGLISH}")
    graph.build(config, Path(download("model.safetensors", local_dir=work / "source")), work)
    shutil.rmtree(work / "source")
    shutil.copyfile(tokenizer, work / tokenizer.name)
    shutil.rmtree(target, ignore_errors=True)
    work.rename(target)


def _names(model: str) -> tuple[str, tuple[str, ...]]:
    """The multilingual model's `tokenizer.json` and its 32-bit weights would each take over 300 MB of memory."""
    return (SENTENCEPIECE, _QUANTIZED) if model == MULTILINGUAL else (TOKENIZER, _WEIGHTS)


def is_folder(model: str) -> bool:
    return model.startswith((".", "~")) or Path(model).is_absolute() or Path(model).is_dir()


def _repository(model: str, variables: Mapping[str, str]) -> Path:
    return cache(variables) / f"models--{model.replace('/', '--')}"
