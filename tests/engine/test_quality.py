"""Floors for recall on the model-labelled histories, a little under the figures in docs/recall.md."""

import uuid
from collections import defaultdict
from pathlib import Path
from statistics import mean

import pytest

from scripts.recall import histories
from tests.engine.bridge import record


def given(memory, prompt):
    """The standing block and the threads of each turn of a new session, which is forgotten afterwards."""
    session, turns, has = memory.in_session("probe"), [], []
    for exchange in (*prompt.before, None):
        query = exchange.user if exchange else prompt.query
        reply = session.call("recall-context", query=query, standing=not turns, midSession=bool(turns), exclude=has)
        turns.append((reply["standing"], reply["contextText"]))
        if exchange:
            has.append(uuid.uuid4().hex)
            memory.add(record(has[-1], exchange.user, exchange.assistant, at="2030-01-01T00:00:00Z", session="probe"))
    if prompt.before:
        memory.call("forget-many", session="probe")
    return turns


@pytest.mark.parametrize(
    ("name", "bridge", "hit", "misled", "quiet"),
    [
        ("threads", "model_bridge", 0.93, 0.08, 0.8),
        ("threads", "words_bridge", 0.8, 0.15, 0.8),
        ("coding-en", "model_bridge", 0.69, 0.2, 0.85),
        ("coding-zh", "model_bridge", 0.72, 0.2, 0.8),
        ("lakehouse-en", "model_bridge", 0.68, 0.2, 0.85),
        ("game-zh", "model_bridge", 0.75, 0.2, 0.7),
        ("trails-en", "words_bridge", 0.7, 0.2, 0.7),
        ("clinic-zh", "words_bridge", 0.55, 0.35, 0.6),
    ],
)
def test_answers_are_given_and_other_prompts_get_nothing(request, name, bridge, hit, misled, quiet):
    marks = defaultdict(list)
    for history in histories.read(Path(__file__).parent / "histories" / f"{name}.jsonl"):
        memory = request.getfixturevalue(bridge).memory()
        memory.add(*(each.wire() for each in history.records()))
        memory.bridge.wait_until_embedded()
        for question in history.questions:
            text = "\n".join(part for turn in given(memory, question) for part in turn)
            marks["hit"].append(question.is_hit(text))
            marks["misled"] += [question.is_misled(text)] if question.stale else []
        marks["quiet"] += [not memory.recall(prompt) for prompt in history.unrelated]
        assert [each.query for each in history.followups if given(memory, each)[-1][1]] == []

    assert mean(marks["hit"]) >= hit
    assert mean(marks["misled"]) <= misled
    assert mean(marks["quiet"]) >= quiet
