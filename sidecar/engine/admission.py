"""Who may ask. A bridge has either one token, whose holder names the user, or the members of `team.py`."""

import hmac
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from sidecar.engine.errors import RequestError


class Gate(Protocol):
    def admit(self, token: str, operation: str, size: int) -> AbstractAsyncContextManager[str | None]:
        """Lasts as long as the request. Gives the member, or None if the request itself says whose it is."""


def wrong_token() -> RequestError:
    return RequestError(401, "caller_required", "The bearer token is missing or wrong.")


@dataclass(frozen=True)
class OneToken:
    token: str = field(repr=False)

    @asynccontextmanager
    async def admit(self, token: str, operation: str, size: int) -> AsyncIterator[None]:
        # Headers are read as Latin-1.
        if not hmac.compare_digest(token.encode("latin-1"), self.token.encode()):
            raise wrong_token()
        yield
