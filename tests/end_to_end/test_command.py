"""`/memory`, through dsh's command service."""

from tests.end_to_end.scene import FACT, QUESTION, Workspace, complaints, prompts, recalled
from tests.support.dsh import Dsh, Session
from tests.support.home import ThrowawayHome
from tests.support.model import ScriptedModel

RIVAL = """
export const inject = ['commands']
export function apply(ctx) {
  ctx.commands.register({ name: 'memory', description: 'Mine', handler: () => ({ kind: 'success', text: 'rival' }) })
  ctx.provide('rival', {})
}
"""


def memory(session: Session, line: str) -> str:
    result = session.command(f"/memory {line}")
    assert result
    assert result["kind"] == "success", result
    return result["text"]


def test_see_and_correct(workspace: Workspace) -> None:
    assert memory(workspace.session(), f"remember {FACT}")
    [note] = workspace.stored()
    assert (note["kind"], note["user"]) == ("note", FACT)

    session = workspace.session()
    session.say(QUESTION)
    assert FACT in recalled(workspace.model)
    assert FACT in memory(session, "why")
    assert str(workspace.home.files.builtin_database) in memory(session, "status")
    assert note["id"] in memory(session, "search bluefin")

    memory(session, f"forget {note['id']}")
    workspace.session().say(QUESTION)
    assert FACT not in workspace.model.last.text
    assert session.command("/memory forget 0123456789abcdef")["kind"] == "error"


def test_off_and_on_hold_for_one_session(workspace: Workspace) -> None:
    workspace.session().say(FACT)
    paused = workspace.session()
    memory(paused, "off")
    paused.say(f"Between us: {QUESTION}")
    assert recalled(workspace.model) == ""
    workspace.session().say("Another session goes on.")

    memory(paused, "on")
    paused.say(QUESTION)
    assert FACT in recalled(workspace.model)
    assert prompts(workspace.stored()) == [FACT, "Another session goes on.", QUESTION]


def test_memory_works_without_a_command_service(dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    """The profile sdk-minimal has none."""
    home.write_row()
    running = dsh.start("sdk-minimal")
    running.session().say(FACT)
    running.session().say(QUESTION)

    assert not running.call("has", service="commands")
    assert FACT in recalled(model)
    assert running.stderr == ""


def test_memory_works_when_the_name_is_taken(dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    rival = home.folder("rival") / "index.mjs"
    rival.write_text(RIVAL)
    home.write_row()
    rival_loads_first = {"id": "memory-sidecar", "inject": ["rival"]}
    running = dsh.start(rows=[{"insert": [{"id": "rival", "name": str(rival)}]}, rival_loads_first])
    running.session().say(FACT)
    session = running.session()
    session.say(QUESTION)

    assert FACT in recalled(model)
    assert memory(session, "status") == "rival"
    [line] = complaints(running.stderr)
    assert "/memory" in line
