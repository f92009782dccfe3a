"""Waiting on a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Long enough for a loaded machine; a passing test never waits it out.
PATIENCE_SECONDS = 60.0


def wait_until(condition: Callable[[], T | None], what: str = "a condition", timeout: float = PATIENCE_SECONDS) -> T:
    """Return the first true value of `condition`. Polls slow down, since some conditions run a command."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)
    return value
