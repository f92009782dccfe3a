"""Turning text into unit vectors with an ONNX sentence-embedding model."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np

from sidecar.engine import models
from sidecar.engine.request import SURROGATE
from sidecar.engine.segment import Array
from sidecar.engine.terms import CJK, cost

MAX_TOKENS = 128
_CHINESE_SAMPLE = "记忆缓存测试"
_NOT_WIDE = re.compile(f"[^{CJK}]+")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Encoder:
    def __init__(self, folder: Path) -> None:
        # ONNX Runtime's official builds report to Microsoft unless this is set before the import.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights = models.weights(folder)
        if weights is None:
            raise FileNotFoundError(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        tokenizer = Tokenizer.from_file(str(folder / models.TOKENIZER))
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._reads_chinese = _CHINESE_SAMPLE in self._tokenizer.decode(
            self._tokenizer.encode(_CHINESE_SAMPLE)
        ).replace(" ", "")
        self.dimensions = len(self.encode("probe"))
        # Vectors made under another fingerprint cannot be compared with ours.
        self.fingerprint = "".join(_digest(path) for path in (weights, folder / models.TOKENIZER))

    def reads(self, text: str) -> bool:
        """An English model maps all Chinese to much the same place, which is worse than no vector."""
        return self._reads_chinese or len(_NOT_WIDE.sub("", text)) < cost(text) / 4

    def encode(self, text: str) -> Array:
        """One text at a time: quantized models scale by the batch, so a batch would change each vector."""
        ids = np.array([self._tokenizer.encode(SURROGATE.sub(" ", text)).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        mean = tokens.reshape(-1, tokens.shape[-1]).mean(axis=0)
        unit: Array = mean / np.linalg.norm(mean)
        return unit
