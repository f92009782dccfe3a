"""Whose memory."""

import json
from dataclasses import dataclass
from typing import Self

# The workspace of global notes, which are recalled in all workspaces of their user and agent.
GLOBAL = "*"


@dataclass(frozen=True)
class Scope:
    """For MemoryRouter only `workspace` counts: it names the vault, and None is the core one."""

    user: str
    workspace: str | None
    agent: str | None

    @property
    def is_vault(self) -> bool:
        return not self.user

    @property
    def key(self) -> str:
        return json.dumps([self.user, self.workspace, self.agent])

    @classmethod
    def from_key(cls, key: str) -> Self:
        return cls(*json.loads(key))
