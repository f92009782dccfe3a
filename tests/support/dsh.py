"""The real dsh, talking to the scripted model."""

import atexit
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

from tests.support.child import Child
from tests.support.control import Controlled
from tests.support.home import Json, ThrowawayHome, Variables
from tests.support.model import ScriptedModel
from tests.support.waiting import PATIENCE_SECONDS

if TYPE_CHECKING:
    from deepseek_harness import DeepSeekHarness  # type: ignore[import-untyped]

NEW, OLD = "0.2.1rc2", "0.1.5rc1"
PACKAGES = {NEW: Path(sysconfig.get_path("purelib")), OLD: Path(sys.prefix) / f"dsh-{OLD}"}
DRIVER = {"insert": [{"id": "test-driver", "name": str(Path(__file__).with_name("driver.mjs"))}]}
API_KEY = "scripted-model-key"

# dsh unpacks 80 MB of native libraries at its first start, and not atomically: so one folder for each Python process.
_NATIVE = tempfile.TemporaryDirectory(prefix="dsh-native-")
atexit.register(_NATIVE.cleanup)


def disabled(*row_ids: str) -> list[Json]:
    return [{"id": row_id, "disabled": True} for row_id in row_ids]


class Dsh:
    """Starts one version of dsh in a home. `rows` are patch rows laid over the home's own."""

    def __init__(self, home: ThrowawayHome, model: ScriptedModel, version: str = NEW) -> None:
        self.home = home
        self.version = version
        runtime = PACKAGES[version] / "deepseek_harness_runtime" / "runtime"
        # The executable sorts before its companions, whose names extend its own.
        self.executable = min(runtime.glob("deepseek-harness-sdk-runtime-*"))
        self.env = {"DEEPSEEK_BASE_URL": model.url, "DEEPSEEK_API_KEY": API_KEY, "PKG_NATIVE_CACHE_PATH": _NATIVE.name}

    def command(self, profile: str, *arguments: str, rows: Sequence[Json] = ()) -> list[str | Path]:
        return [self.executable, "--profile", profile, "--patch", self._patch(rows), *arguments]

    def headless(
        self,
        task: str,
        cwd: Path | None = None,
        env: Variables | None = None,
        rows: Sequence[Json] = (),
        check: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        command = self.command("headless", task, rows=rows)
        return self.home.execute(command, cwd=cwd, env={**self.env, **(env or {})}, check=check)

    def start_headless(self, task: str) -> Child:
        return self.home.spawn(self.command("headless", task), env=self.env)

    def start(
        self, profile: str = "sdk", cwd: Path | None = None, env: Variables | None = None, rows: Sequence[Json] = ()
    ) -> "RunningDsh":
        """A dsh that stays for many turns and sessions."""
        arguments = ["--no-open", "--host", "127.0.0.1", "--port", "0"] if profile == "web" else []
        command = self.command(profile, *arguments, rows=[DRIVER, *rows])
        return RunningDsh(self.home, command, cwd, {**self.env, **(env or {})})

    @contextmanager
    def python_sdk(self) -> Iterator["DeepSeekHarness"]:
        from deepseek_harness import DeepSeekHarness

        harness = DeepSeekHarness(
            dsh_bin=str(self.executable),
            dsh_home=str(self.home.path),
            cwd=str(self.home.project),
            patches=(str(self._patch(())),),
            initialize_timeout_seconds=PATIENCE_SECONDS,
        )
        # The SDK hands its own whole environment to dsh.
        with mock.patch.dict(os.environ, self.home.env | self.env, clear=True):
            harness.start()
        with harness:
            yield harness

    def _patch(self, rows: Sequence[Json]) -> Path:
        patch = self.home.scratch / f"{uuid.uuid4()}.yml"
        # Web tools would reach out, and titles cost a model request of their own.
        patch.write_text(json.dumps([*disabled("tool-web", "session-title-llm"), *rows]))
        return patch


class RunningDsh(Controlled):
    def session(self, session_id: str | None = None, cwd: Path | None = None, resume: bool = False) -> "Session":
        session = Session(self, session_id or f"session-{uuid.uuid4()}")
        self.call("open", session=session.id, cwd=str(cwd or self.cwd), resume=resume)
        return session

    def stray_output(self) -> list[str]:
        """The lines on stdout that would break the SDK's protocol."""
        return [line for line in self.child.stdout.split("\n") if line and not line.startswith('{"jsonrpc"')]


class Session:
    def __init__(self, dsh: RunningDsh, session_id: str) -> None:
        self.dsh = dsh
        self.id = session_id

    def say(self, text: str) -> None:
        """Play a turn, which must complete."""
        self.send(text)
        if (reason := self.finish())["kind"] != "completed":
            raise AssertionError(f"the turn ended with {reason}:\n{self.dsh.stderr}")

    def send(self, text: str) -> None:
        self.dsh.call("send", session=self.id, text=text, mode="followup")

    def steer(self, text: str) -> None:
        self.dsh.call("send", session=self.id, text=text, mode="steer")

    def cancel(self) -> None:
        self.dsh.call("cancel", session=self.id)

    def flush(self) -> None:
        """Have dsh write its log now, as it otherwise does within 200 ms."""
        self.dsh.call("flush", session=self.id)

    def finish(self) -> Json:
        """Wait until the agent is idle, and return why its last turn ended."""
        self.dsh.call("idle", session=self.id)
        reason: Json = self.events("turn/end")[-1]["data"]["reason"]
        return reason

    def command(self, line: str) -> Json | None:
        """Run a slash command through dsh's command service: `{kind, text}`, or None if there is no such command."""
        result: Json | None = self.dsh.call("command", session=self.id, line=line)
        return result

    def fork(self) -> "Session":
        """Only in the web profile of dsh 0.2.1."""
        return self.dsh.session(self.dsh.call("fork", session=self.id))

    def events(self, kind: str | None = None) -> list[Json]:
        return [event for event in self.dsh.call("events", session=self.id) if kind in (None, event["type"])]

    def recalls(self) -> list[Json]:
        """The messages that memory has added to this session."""
        messages = [event["data"] for event in self.events("user/message")]
        return [message for message in messages if message["source"].get("form") == "recall"]
