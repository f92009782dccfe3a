"""A team's server as its operator runs it, and members who join it as the docs say."""

import json
from pathlib import Path

from sidecar.model.contract import MODEL_VARIABLE, TOKEN_VARIABLE
from tests.support.child import Child
from tests.support.home import PATIENT, ThrowawayHome


class Server:
    """Its bridges end with the operator's home."""

    def __init__(self, home: ThrowawayHome, database: str, embedding_model: str = "none") -> None:
        self.home, self.database, self._model = home, database, embedding_model

    def bridge(self, *options: str) -> tuple[Child, str]:
        """A new one, and its URL."""
        command: list[str | Path] = [self.home.program, "bridge", "--database", self.database, *options]
        child = self.home.spawn(command, env={MODEL_VARIABLE: self._model})
        child.wait_for(lambda: "\n" in child.stdout, "the bridge's ready line")
        return child, json.loads(child.stdout.partition("\n")[0])["url"]

    def team(self, *arguments: str) -> str:
        return self.home.run("team", *arguments, "--database", self.database).stdout


def join(home: ThrowawayHome, url: str, token: str) -> None:
    (home.path / ".env").write_text(f"{TOKEN_VARIABLE}={token}")
    home.run("install", "--set=mode=external", f"--set=baseUrl={url}", *(f"--set={k}={v}" for k, v in PATIENT.items()))
