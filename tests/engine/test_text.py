"""Seeded properties of cutting, indexing and searching arbitrary text, and the reading of dates."""

import random
from datetime import UTC, datetime

import pytest

from sidecar.engine.text import passages, timewords, turns
from sidecar.engine.text.terms import cost, terms
from tests.engine.bridge import record

PIECES = [
    "word",
    "Port",
    "7100",
    " ",
    " ",
    "\n",
    ". ",
    "。",
    "缓存",
    "改成",
    "😀",
    "\0",
    "\ud800",
    "a/b_c.d",
    "```",
    "always ",
    "上周",
    "ﷺ",
    "é",
]


def noise(chance, longest):
    return "".join(chance.choices(PIECES, k=chance.randrange(longest)))


def test_passages_are_small_and_lose_nothing_but_space():
    chance = random.Random(2)
    for _ in range(100):
        user, assistant = noise(chance, 300), noise(chance, 300)
        found = passages.split(user, assistant)
        for side, by_user in ((user, True), (assistant, False)):
            pieces = [(user + assistant)[each.start : each.end] for each in found if each.by_user == by_user]
            assert "".join("".join(pieces).split()) == "".join(side.split())
            assert all(cost(piece.strip()) <= 2 * passages.PASSAGE_TOKENS for piece in pieces)


@pytest.mark.parametrize("bridge", ["words_bridge", "model_bridge"])
def test_any_history_and_any_prompt_stay_within_the_budget(request, bridge):
    chance = random.Random(3)
    for _ in range(8):
        memory, names = request.getfixturevalue(bridge).memory(), []
        for number in range(8):
            sides = (noise(chance, chance.choice([1, 3, 40])) for _ in range(2))
            memory.add(record(str(number), *sides, session=chance.choice([None, "s", "s"])))
            prompt, tokens = noise(chance, chance.choice([3, 20, 500])) + "?", chance.choice([5, 60, 1024])
            excluded = chance.sample(names, len(names) // 3)
            reply = memory.call("recall-context", query=prompt, maxTokens=tokens, exclude=excluded)
            given = [name for item in reply["items"] for name in (item["memoryId"], *item["passageIds"])]
            names += given
            assert cost(reply["contextText"]) <= tokens
            assert set(given).isdisjoint(excluded)
            assert len(memory.search(prompt[:-1] + "wo", limit=3)) <= 3


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("the day before yesterday", "2026-03-09 2026-03-10"),
        ("last week", "2026-03-02 2026-03-09"),
        ("上上周", "2026-02-23 2026-03-02"),
        ("Three months ago", "2025-12-01 2026-01-01"),
        ("3 天前", "2026-03-08 2026-03-09"),
        ("on Wednesday", "2026-03-04 2026-03-05"),
        ("back in November", "2025-11-01 2025-12-01"),
        ("on 7th May, 2023", "2023-05-07 2023-05-08"),
        ("十二月", "2025-12-01 2026-01-01"),
        ("去年", "2025-01-01 2026-01-01"),
        ("on February 31", None),
        ("it may fail", None),
    ],
)
def test_time_words(text, span):
    found, _ = timewords.find(text, datetime(2026, 3, 11, 12, tzinfo=UTC), UTC)

    assert (found and " ".join(str(datetime.fromtimestamp(end, UTC).date()) for end in found)) == span


@pytest.mark.parametrize(
    ("text", "same_as"),
    [("किताबें", "किताब"), ("резервные копии", "резервная копия"), ("ＲＥＤＩＳ", "redis"), ("l'école", "école")],
)
def test_forms_of_a_word_share_its_term(text, same_as):
    assert terms(text) == terms(same_as)
    assert len(terms(text)) == len(text.split())


def test_a_chinese_word_keeps_a_character_that_is_also_a_filler():
    assert {"哈希", "目的", "其他"} <= set(terms("哈哈，哈希的目的和其他"))


@pytest.mark.parametrize(
    ("prompt", "inquires"),
    [
        ("when does the password rotate", True),
        ("For staging, which port is open?", True),
        ("I want to know why we dropped Redis. Was it the cost?", True),
        ("When I save a draft, the page reloads", False),
        ("Shorten the list, which is too long", False),
        ("Check the importer. Why is it slow?", False),
    ],
)
def test_a_question_is_told_from_a_request_with_a_question_word(prompt, inquires):
    assert turns.inquires(prompt) == inquires
