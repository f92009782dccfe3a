"""The user's words that reach dsh by other ways than a prompt that is answered."""

import threading

from tests.end_to_end.scene import FACT, QUESTION, Workspace, pairs, recalled
from tests.support.model import Reply
from tests.support.waiting import wait_until


def test_go_on_keeps_the_cancelled_words_and_never_the_partial_reply(workspace: Workspace) -> None:
    held, session = threading.Event(), workspace.session()
    workspace.model.script(Reply("A partial reply", until=held), "Done, and the rows are still there.")
    session.send("Do NOT delete the orphan rows")
    workspace.model.wait_for_request("orphan rows")
    session.cancel()
    held.set()
    session.dsh.call("idle", session=session.id)
    session.say("go on")
    assert pairs(workspace.stored()) == [
        ("Do NOT delete the orphan rows\n\ngo on", "Done, and the rows are still there.")
    ]


def test_a_goal_gets_a_recall_and_is_stored(workspace: Workspace) -> None:
    workspace.session().say(FACT)
    held, session = threading.Event(), workspace.session()
    workspace.model.script("It is 7200.", Reply(until=held), when="<goal_round>")
    objective = f"Find out: {QUESTION}"
    assert session.command(f"/goal {objective}")["kind"] == "success"
    wait_until(lambda: sum("<goal_round>" in request.text for request in workspace.model.requests) == 2, "two rounds")
    assert recalled(workspace.model).count("bluefin") == 1
    session.command("/goal clear")
    held.set()
    session.dsh.call("idle", session=session.id)
    assert pairs(workspace.stored())[1] == (objective, "It is 7200.")
