"""Turning text into unit vectors with an ONNX sentence-embedding model."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidecar.engine import models
from sidecar.engine.arrays import Array
from sidecar.engine.text.terms import CJK, cost
from sidecar.model.text import storable

MAX_TOKENS = 128
_CHINESE_SAMPLE = "记忆缓存测试"
_NOT_WIDE = re.compile(f"[^{CJK}]+")

# Sentences with nothing in common. How close a model puts them tells what its cosines are worth.
_UNRELATED_ENGLISH = (
    "Fix the failing login test.",
    "How do I resize an image?",
    "The backup runs every night.",
    "Write a short story about rain.",
    "Why is this query so slow?",
    "Add a button to the menu.",
    "What should I cook tonight?",
    "We renamed the main module.",
)
_UNRELATED_CHINESE = (
    "修一下登录的测试。",
    "怎么调整图片的大小？",
    "备份每天晚上运行。",
    "写一个关于下雨的小故事。",
    "这个查询为什么这么慢？",
    "在菜单里加一个按钮。",
    "今晚做什么菜？",
    "我们把主模块改名了。",
)
# The default model's mean and spread on them: the scale on which all thresholds are written.
_USUAL_MEAN, _USUAL_SPREAD = 0.045, 0.071


class Meaning(NamedTuple):
    """A query's vector, and the cosines that the model gives to unrelated text in its language."""

    vector: Array
    mean: float
    spread: float

    def on_usual_scale(self, cosines: Array) -> Array:
        return _USUAL_MEAN + (cosines - self.mean) * (_USUAL_SPREAD / self.spread)


def _is_wide(text: str) -> bool:
    return len(_NOT_WIDE.sub("", text)) >= cost(text) / 4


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
        self._english = self._chance(_UNRELATED_ENGLISH)
        self._chinese = self._chance(_UNRELATED_CHINESE) if self._reads_chinese else self._english
        # Vectors made under another fingerprint cannot be compared with ours.
        self.fingerprint = "".join(_digest(path) for path in (weights, folder / models.TOKENIZER))

    def reads(self, text: str) -> bool:
        """An English model maps all Chinese to much the same place, which is worse than no vector."""
        return self._reads_chinese or not _is_wide(text)

    def meaning(self, query: str) -> Meaning:
        return Meaning(self.encode(query), *(self._chinese if _is_wide(query) else self._english))

    def _chance(self, sentences: tuple[str, ...]) -> tuple[float, float]:
        vectors = np.array([self.encode(sentence) for sentence in sentences])
        cosines = (vectors @ vectors.T)[np.triu_indices(len(sentences), 1)]
        return float(cosines.mean()), float(cosines.std())

    def encode(self, text: str) -> Array:
        """One text at a time: quantized models scale by the batch, so a batch would change each vector."""
        ids = np.array([self._tokenizer.encode(storable(text)).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        mean = tokens.reshape(-1, tokens.shape[-1]).mean(axis=0)
        unit: Array = mean / np.linalg.norm(mean)
        return unit
