"""A child process in a session of its own."""

import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from tests.support.waiting import PATIENCE_SECONDS, wait_until

T = TypeVar("T")


class Child:
    """Output goes to files, so that it can be read at any time and a full pipe blocks nothing."""

    def __init__(self, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str], scratch: Path) -> None:
        self._output = Path(tempfile.mkdtemp(prefix="child-", dir=scratch))
        with (self._output / "stdout").open("wb") as stdout, (self._output / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, start_new_session=True
            )
        self.pid = self.process.pid

    @property
    def stdout(self) -> str:
        return (self._output / "stdout").read_text("utf-8", "replace")

    @property
    def stderr(self) -> str:
        return (self._output / "stderr").read_text("utf-8", "replace")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """Like `wait_until`, but fails as soon as the child has gone."""

        def met() -> T | None:
            running, value = self.running, condition()
            if not (value or running):
                raise ChildProcessError(f"exit {self.process.returncode} before {what}:\n{self.stderr}")
            return value

        return wait_until(met, what)

    def wait(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signal the child alone, and return its exit status."""
        self.process.send_signal(how)
        try:
            return self.wait()
        finally:
            self.process.kill()
            if self.process.stdin:
                self.process.stdin.close()
