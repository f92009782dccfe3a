"""Finding and fetching embedding models. Only `fetch` uses the network."""

from pathlib import Path

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

TOKENIZER = "tokenizer.json"
# In order of preference: quantized weights are a quarter of the size and faster.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")


class ModelError(Exception):
    """A model cannot be had. The message is one line, `cause; remedy`."""


def weights(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def locate(model: str) -> Path | None:
    """The folder that holds the whole model, if it is on this machine."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        # The hub's own look-up imports its HTTP client, which takes longer than loading the model.
        from huggingface_hub.constants import HF_HUB_CACHE

        repository = Path(HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
        revision = repository / "refs" / "main"
        if not revision.is_file():
            return None
        folder = repository / "snapshots" / revision.read_text().strip()
    return folder if weights(folder) and (folder / TOKENIZER).is_file() else None


def fetch(model: str) -> Path:
    """Downloads a model's tokenizer and one set of weights into the Hugging Face cache, unless they are there."""
    if folder := locate(model):
        return folder
    if Path(model).expanduser().is_dir() or Path(model).is_absolute() or model.startswith((".", "~")):
        raise ModelError(f"{model} is not a model folder; it needs {TOKENIZER} and model.onnx or onnx/model.onnx")

    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        folder = Path(hf_hub_download(model, TOKENIZER)).parent
        for name in _WEIGHTS:
            try:
                hf_hub_download(model, name)
            except LocalEntryNotFoundError:
                raise
            except EntryNotFoundError:
                continue
            return folder
    except Exception as error:  # The hub passes on its HTTP client's errors, whose types vary with its version.
        raise ModelError(
            f"cannot download {model} ({type(error).__name__}); "
            "check the name and the network, or set HF_ENDPOINT to a mirror"
        ) from error
    raise ModelError(f"{model} has no ONNX weights; choose a model that has, such as {DEFAULT_MODEL}")
