"""The test's end of launcher/, which takes GoodMemory's place on PATH."""

import json
from pathlib import Path

import psutil

from sidecar.system.home import write_private
from tests.support.home import Json, ThrowawayHome
from tests.support.node import path_with_node

GOODMEMORY: Json = {"engine": "goodmemory", "startupTimeoutMs": 60_000, "requestTimeoutMs": 60_000}


class StandIn:
    def __init__(self, home: ThrowawayHome, database: Path | None = None) -> None:
        self.home = home
        self.database = database or (home.path / "goodmemory" / "memory.sqlite")
        self.database.parent.mkdir(parents=True, exist_ok=True)
        self.program = home.folder("bin") / "goodmemory-http-bridge"
        if not self.program.exists():
            self.program.symlink_to(Path(__file__).with_name("launcher") / "launcher.mjs")
            home.env["PATH"] = f"{self.program.parent}:{path_with_node(home.env['PATH'])}"
        self._journal = Path(f"{self.database}.journal")
        self._journal.touch()
        self.script()

    def script(self, **behaviour: object) -> None:
        """Replaces the script, which a running bridge follows at once."""
        write_private(Path(f"{self.database}.script"), json.dumps(behaviour).encode())

    def heard(self, operation: str) -> list[Json]:
        entries = map(json.loads, self._journal.read_text("utf-8").split("\n")[:-1])
        return [entry for entry in entries if entry["operation"] == operation]

    @property
    def written(self) -> list[str]:
        return [entry["body"]["messages"][0]["content"] for entry in self.heard("remember")]

    @property
    def asked(self) -> list[Json]:
        """Recalls, without those of the activation check."""
        return [entry["body"] for entry in self.heard("recall-context") if entry["body"]["query"] != "probe"]

    def tree(self) -> dict[str, list[psutil.Process]]:
        """The live processes of this home's bridges, by the script that each runs."""
        found: dict[str, list[psutil.Process]] = {}
        roles = {"guard.py": "guard", self.program.name: "launcher", "server.mjs": "bun"}
        for process in psutil.process_iter(["cwd", "cmdline"]):
            if process.info["cwd"] and Path(process.info["cwd"]).is_relative_to(self.home.root):
                names = [Path(word).name for word in process.info["cmdline"] or ()]
                if role := next((roles[name] for name in names if name in roles), None):
                    found.setdefault(role, []).append(process)
        return found
