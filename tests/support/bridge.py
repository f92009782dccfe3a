"""The built-in engine as somebody's running bridge, for external mode."""

import json
import secrets

from sidecar.model.contract import DATABASE_VARIABLE, MODEL_VARIABLE, PROVIDER_VARIABLE, TOKEN_VARIABLE
from tests.support.home import ThrowawayHome


class Bridge:
    """A real `dsh-memory bridge`. Its token joins the home's environment, and it ends with the home."""

    def __init__(self, home: ThrowawayHome, embedding_model: str = "none") -> None:
        self.token = home.env.setdefault(TOKEN_VARIABLE, secrets.token_hex(16))
        self.database = home.folder("bridge") / "memory.sqlite"
        self.child = home.spawn(
            [home.program, "bridge", "--host", "127.0.0.1", "--port", "0"],
            env={PROVIDER_VARIABLE: "sqlite", DATABASE_VARIABLE: str(self.database), MODEL_VARIABLE: embedding_model},
        )
        self.child.wait_for(lambda: "\n" in self.child.stdout, "the bridge's ready line")
        self.url: str = json.loads(self.child.stdout.partition("\n")[0])["url"]
