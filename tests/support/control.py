"""The Python end of control.mjs."""

import http.client
import json
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from tests.support.home import ThrowawayHome, Variables
from tests.support.waiting import PATIENCE_SECONDS


class RemoteError(Exception):
    """The called method threw."""


class Controlled:
    """A Node process that takes calls, from any number of threads. The first call waits for it to start."""

    def __init__(
        self, home: ThrowawayHome, command: Sequence[str | Path], cwd: Path | None, env: Variables | None
    ) -> None:
        self.cwd = cwd or home.project
        self._port_file = home.scratch / f"{uuid.uuid4()}.port"
        self.child = home.spawn(command, self.cwd, {**(env or {}), "CONTROL_PORT_FILE": str(self._port_file)})

    @property
    def stderr(self) -> str:
        return self.child.stderr

    def ready(self) -> Self:
        """Wait until every plugin has been applied."""
        self.child.wait_for(self._port_file.exists, "the control port")
        return self

    def call(self, method: str, **arguments: object) -> Any:
        port = int(self.ready()._port_file.read_text())
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=2 * PATIENCE_SECONDS)) as connection:
            connection.request("POST", f"/{method}", json.dumps(arguments).encode())
            response = connection.getresponse()
            if response.status != 200:
                raise RemoteError(f"{response.read().decode()}\n{self.stderr}")
            return json.load(response)

    def close(self) -> int:
        """End it in order, which disposes of its plugins."""
        return self.child.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
