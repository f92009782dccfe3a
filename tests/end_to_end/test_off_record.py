"""Keeping a conversation out of memory where commands arrive as plain text."""

from tests.end_to_end.scene import FACT, QUESTION, our_bytes, prompts, recalled
from tests.support.dsh import Dsh
from tests.support.home import ThrowawayHome
from tests.support.model import ScriptedModel


def test_off_holds_through_restarts_and_imports(dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    """One session is paused and one run has `DSH_MEMORY=off`; only the others are ever stored."""
    home.write_row()
    with dsh.start() as running:
        running.session().say(FACT)
        paused = running.session()
        paused.say("/memory off")
        paused.say("Confidential, before the restart.")
    home.run("stop")

    dsh.headless(f"Confidential, for one run: {QUESTION}", env={"DSH_MEMORY": "off"})
    assert recalled(model) == ""
    assert home.processes() == []

    with dsh.start() as running:
        running.session(paused.id, resume=True).say(f"Confidential, after the restart: {QUESTION}")
        assert recalled(model) == ""
        running.session().say(QUESTION)
        assert FACT in recalled(model)
    assert prompts(home.wait_for_prompt(QUESTION)) == [FACT, QUESTION]

    # Into an empty database, so that the import has to judge every turn of dsh's logs by itself.
    home.write_row(databasePath=str(home.files.root / "imported.sqlite"))
    home.run("import")
    assert prompts(home.wait_for_prompt(QUESTION)) == [FACT, QUESTION]
    assert b"Confidential" not in our_bytes(home)
