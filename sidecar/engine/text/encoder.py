"""Turning text into unit vectors with an ONNX sentence-embedding model."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sidecar.engine import models
from sidecar.engine.arrays import Array
from sidecar.model.text import storable

MAX_TOKENS = 128
_CHINESE_SAMPLE = "记忆缓存测试"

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


def _tokenizer(path: Path) -> Callable[[str], list[int]]:
    if path.name == models.SENTENCEPIECE:
        from sentencepiece import SentencePieceProcessor

        pieces = SentencePieceProcessor(model_proto=path.read_bytes())
        # XLM-R numbers <s>, <pad>, </s> and <unk> first, and each other piece one higher than SentencePiece does.
        return lambda text: [0, *(piece + 1 if piece else 3 for piece in pieces.encode(text)[: MAX_TOKENS - 2]), 2]
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
    compiled = tokenizer.compile()
    return lambda text: list(compiled.encode(text).ids)


class Encoder:
    """One model. Any thread may call it."""

    def __init__(self, files: models.Files) -> None:
        # ONNX Runtime's official builds report to Microsoft: the variable stops that before the import, and the call
        # stops the events that it writes on Windows.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(files.weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._tokenize = _tokenizer(files.tokenizer)
        # A character that the model does not know is the same token as any other such.
        self.is_multilingual = len({tuple(self._tokenize(char)) for char in _CHINESE_SAMPLE}) == len(_CHINESE_SAMPLE)
        self._calibrations: dict[bool, tuple[float, float]] = {}

    def calibration(self, *, english: bool) -> tuple[float, float]:
        """What to add to its cosines, and then multiply them by, to put them on the default English model's scale."""
        if english not in self._calibrations:
            sentences = _UNRELATED_ENGLISH if english else _UNRELATED_CHINESE
            vectors = np.array([self.encode(sentence) for sentence in sentences])
            cosines = (vectors @ vectors.T)[np.triu_indices(len(sentences), 1)]
            scale = _USUAL_SPREAD / float(cosines.std())
            self._calibrations[english] = _USUAL_MEAN / scale - float(cosines.mean()), scale
        return self._calibrations[english]

    def encode(self, text: str) -> Array:
        """One text at a time: quantized models scale by the batch, so a batch would change each vector."""
        ids = np.array([self._tokenize(storable(text))], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        mean = tokens.reshape(-1, tokens.shape[-1]).mean(axis=0)
        unit: Array = mean / np.linalg.norm(mean)
        return unit
