"""The web profile, which applies a row again whenever its file is edited."""

import threading

from tests.dsh.scene import FACT, QUESTION, prompts, recalled
from tests.support.dsh import NEW, Dsh
from tests.support.home import ThrowawayHome
from tests.support.model import Reply, ScriptedModel
from tests.support.waiting import wait_until


def activations(home: ThrowawayHome) -> set[str]:
    """Each activation is a client of its own, for which the daemon leaves a proof."""
    return {path.stem for path in home.files.clients.glob("*.proof")}


def test_editing_the_row_loses_and_doubles_no_turn(dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    home.write_row()
    running = dsh.start("web")
    session = running.session()
    said = [FACT, "This turn spans a reload."]
    session.say(FACT)

    release = threading.Event()
    model.script(Reply(until=release))
    session.send(said[-1])
    model.wait_for_request(said[-1])
    before = activations(home)
    home.write_row(recall=False)
    wait_until(lambda: activations(home) - before, "the reload")
    release.set()
    session.finish()
    said.append(QUESTION)
    running.session().say(QUESTION)
    assert recalled(model) == ""

    def say_and_see_unloaded() -> bool:
        said.append(f"Turn {len(said)} races with a reload.")
        session.say(said[-1])
        return not activations(home)

    # With the daemon frozen the old activation lingers, so turns end while nobody listens and nothing is acknowledged.
    daemon = home.daemon()
    daemon.suspend()
    try:
        say_and_see_unloaded()
        home.write_row()
        wait_until(say_and_see_unloaded, "the second reload")
    finally:
        daemon.resume()
    said.append(QUESTION)
    running.session().say(QUESTION)
    assert FACT in recalled(model)

    # The PyPI build of 0.1.5 cannot fork. A fork's log begins with its parent's turns, which are already stored.
    said.append("The last turn.")
    (session.fork() if dsh.version == NEW else session).say(said[-1])
    home.wait_for_prompt(said[-1])
    assert prompts(home.wait_for_records(len(said))) == said
