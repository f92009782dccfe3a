"""What the tests with the real dsh have in common."""

from dataclasses import dataclass
from pathlib import Path

from tests.support.dsh import RunningDsh, Session
from tests.support.home import Json, ThrowawayHome
from tests.support.model import ScriptedModel

FACT = "The staging server bluefin listens on port 7200."
QUESTION = "Which port does the staging server listen on?"


def pairs(records: list[Json]) -> list[tuple[str, str]]:
    return [(record["user"], record["assistant"]) for record in sorted(records, key=lambda record: record["at"])]


def prompts(records: list[Json]) -> list[str]:
    return [user for user, _ in pairs(records)]


def recalled(model: ScriptedModel) -> str:
    """All the memory in the model's latest request."""
    return "\n".join(model.last.memories)


def our_bytes(home: ThrowawayHome) -> bytes:
    """The databases, their journals, the log and whatever else is in our folder."""
    return b"".join(path.read_bytes() for path in home.files.root.iterdir() if path.is_file())


def complaints(stderr: str) -> list[str]:
    return [line for line in stderr.splitlines() if line.startswith("dsh-memory: ")]


@dataclass(frozen=True)
class Workspace:
    home: ThrowawayHome
    dsh: RunningDsh
    model: ScriptedModel
    folder: Path

    def session(self) -> Session:
        return self.dsh.session(cwd=self.folder)

    def stored(self) -> list[Json]:
        """What is kept here. Turns are stored in order, so once a last one is there, nothing is still on its way."""
        last = "That is all for today."
        self.session().say(last)
        records = self.home.wait_for_prompt(last, cwd=self.folder)
        return [record for record in records if record["user"] != last]
