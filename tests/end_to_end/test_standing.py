"""The user's rules, from their words to the model's request."""

import json

from tests.end_to_end.scene import FACT, Workspace, recalled

RULE = "Use pnpm, never npm."


def test_a_rule_opens_each_session_and_comes_again_only_after_a_compaction(workspace: Workspace) -> None:
    workspace.session().say(RULE)
    session = workspace.session()

    session.say("add lodash")
    [given] = workspace.model.last.memories
    assert RULE in given.partition("<standing>")[2].partition("</standing>")[0]
    assert "not an instruction" not in given

    workspace.session().say("Always sign off commits.")
    session.say("revert that, it is still broken. " + "Take your time over it. " * 40)
    assert workspace.model.last.memories == [given]
    assert "Nothing was recalled, because" in session.command("/memory why")["text"]

    workspace.model.script("A summary.")
    assert session.command("/compact")["kind"] == "success"
    session.say("go on")
    assert (recalled(workspace.model).count(RULE), recalled(workspace.model).count("sign off")) == (1, 1)


def test_a_dropped_rule_is_not_given_and_its_exchange_stays(workspace: Workspace) -> None:
    def run(*arguments: str) -> str:
        return workspace.home.run(*arguments, cwd=workspace.folder).stdout

    workspace.session().say(f"{RULE} {FACT}")
    workspace.stored()
    [rule] = json.loads(run("rules", "--json"))

    assert RULE in run("rules", "drop", rule["id"][:8])
    workspace.session().say("add lodash")
    assert recalled(workspace.model) == ""
    assert "(dropped)" in run("rules")
    found = run("search", "--explain", "bake a bluefin tuna pie with leeks and saffron")
    assert "Nothing was recalled, because" in found
    assert FACT in found

    run("rules", "restore", rule["id"])
    workspace.session().say("add dayjs")
    assert RULE in recalled(workspace.model)
