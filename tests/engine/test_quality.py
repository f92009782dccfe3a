"""Floors for recall on the model-labelled histories, a little under the figures in docs/recall.md."""

import json
from pathlib import Path
from statistics import mean

import pytest

from tests.engine.bridge import record


@pytest.mark.parametrize(
    ("name", "bridge", "hits", "silences"),
    [
        ("coding-en", "model_bridge", 0.88, 0.9),
        ("trails-en", "model_bridge", 0.88, 0.9),
        ("coding-en", "words_bridge", 0.72, 0.85),
        ("coding-zh", "model_bridge", 0.78, 0.9),
        ("lakehouse-en", "model_bridge", 0.8, 0.9),
        ("game-zh", "words_bridge", 0.75, 0.85),
        ("clinic-zh", "words_bridge", 0.78, 0.8),
    ],
)
def test_answers_are_recalled_and_other_prompts_get_nothing(request, name, bridge, hits, silences):
    history = json.loads((Path(__file__).parent / "histories" / f"{name}.jsonl").read_text("utf-8"))
    memory = request.getfixturevalue(bridge).memory()
    memory.add(*(record(str(number), **exchange) for number, exchange in enumerate(history["exchanges"])))
    memory.bridge.wait_until_embedded()

    answered = []
    for question in history["questions"]:
        text = memory.recall(question["query"]).lower()
        answered.append(all(key.lower() in text for key in question["keys"]))
        assert answered[-1] or not any(old.lower() in text for old in question.get("stale", []))
    assert mean(answered) >= hits
    assert mean(not memory.recall(prompt) for prompt in history["unrelated"]) >= silences
