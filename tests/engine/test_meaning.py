"""Recall by meaning, with the default models."""

from tests.engine.bridge import record

FACT = record("a", "My automobile is a crimson hatchback.")
PARAPHRASE = "What colour is the car?"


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


def test_an_english_model_is_not_asked_about_chinese(model_bridge):
    memory = model_bridge.memory()
    memory.add(record("a", "订单服务改用redis缓存", "好的，已经改好。"))
    model_bridge.wait_until_embedded()

    reply = memory.call("recall-context", query="订单用什么缓存？")
    assert (reply["hasContext"], reply["routing"]["resolvedStrategy"]) == (True, "rules-only")
    assert memory.recall("今天天气怎么样") == ""
