"""Recall by meaning, with the default models."""

import pytest

from tests.engine.bridge import record

FACT = record("a", "My automobile is a crimson hatchback.")
PARAPHRASE = "What colour is the car?"
OTHER_LANGUAGES = {
    "Russian": (
        [
            "Резервные копии хранятся в Хельсинки.",
            "Как и раньше, тесты запускаются ночью.",
            "Мы выбрали Postgres, потому что он надёжнее.",
            "Релиз выходит по четвергам.",
        ],
        "Где хранится резервная копия?",
        "Как приготовить суп?",
    ),
    "Hindi": (
        ["डेटाबेस का बैकअप हर रात होता है।", "सर्वर मुंबई में है।", "परीक्षण सोमवार को चलते हैं।"],
        "डेटाबेस का बैकअप कब होता है?",
        "दाल कैसे बनाते हैं?",
    ),
    "German": (
        ["Die Sicherung der Datenbank liegt in Helsinki.", "Die Tests laufen nachts.", "Wir nehmen den neuen Server."],
        "Wo liegt die Sicherung der Datenbank?",
        "Wie koche ich eine Suppe?",
    ),
    "Thai": (["ฐานข้อมูลสำรองทุกคืน", "เซิร์ฟเวอร์อยู่ที่กรุงเทพ"], "ฐานข้อมูลสำรองเมื่อไหร่", "ทำต้มยำอย่างไร"),
    "Tamil, which no model reads": (
        ["தரவுத்தள காப்பு இரவில் நடக்கிறது.", "சேவையகம் சென்னையில் உள்ளது.", "சோதனைகள் திங்கள் அன்று ஓடும்."],
        "தரவுத்தள காப்பு எப்போது நடக்கிறது?",
        "சாம்பார் எப்படி செய்வது?",
    ),
}


def test_vectors_follow_a_move_an_edit_and_a_forget(model_bridge):
    memory = model_bridge.memory()
    other = memory.elsewhere("x")
    memory.add(FACT)
    model_bridge.wait_until_embedded()
    other.add(record("b", "The parser is slow."))
    model_bridge.wait_until_embedded()
    assert other.recall(PARAPHRASE) == ""

    memory.call("move", to="x")
    assert "crimson" in other.recall(PARAPHRASE)
    other.call("edit", memoryId="a", user="My puppy is a beagle.")
    model_bridge.wait_until_embedded()
    assert (other.recall(PARAPHRASE), other.search("dog breed")) == ("", ["a"])
    other.call("forget", memoryId="a")
    assert other.search("dog breed") == []


def test_a_question_is_answered_across_languages(model_bridge):
    memory = model_bridge.memory()
    memory.add(record("a", "数据库每天凌晨三点备份。"), FACT | {"id": "b"}, record("c", "Релиз выходит по четвергам."))
    model_bridge.wait_until_embedded()

    assert "三点" in memory.recall("When is the database backed up?")
    assert "crimson" in memory.recall("我的车是什么颜色？")
    assert "четвергам" in memory.recall("On which day does the release come out?")
    assert memory.recall("明天天气怎么样") == ""


@pytest.mark.parametrize("bridge", ["words_bridge", "model_bridge"])
@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_other_languages_get_their_answer_and_nothing_for_an_unrelated_prompt(request, bridge, language):
    facts, question, unrelated = OTHER_LANGUAGES[language]
    memory = request.getfixturevalue(bridge).memory()
    memory.add(*(record(str(number), fact, "") for number, fact in enumerate(facts)))
    memory.bridge.wait_until_embedded()

    assert facts[0] in memory.recall(question)
    assert memory.recall(unrelated) == ""
