"""`/memory off` and `on`. The state lives in dsh's own log, so it holds through restarts, forks and imports."""

import re
from collections.abc import Sequence

from sidecar.dsh.events import CommandRun, Event, UserMessage
from sidecar.dsh.noise import text_of

# Off errs towards privacy: whatever follows it, it counts. On must stand alone.
_SWITCH = re.compile(r"/memory\s+(?:(off)(?![a-z0-9_])|on[ \t]*(?:\r?\n|$))", re.IGNORECASE)


def switch_of(event: Event) -> bool | None:
    """True for `/memory off`, False for `/memory on`, whether dsh ran it as a command or passed it on as text."""
    if isinstance(event, CommandRun) and event.data.name == "memory":
        return switch_in(f"/memory {event.data.args or ''}")
    if isinstance(event, UserMessage) and event.data.is_human:
        return switch_in(text_of(event.data))
    return None


def switch_in(text: str) -> bool | None:
    match = _SWITCH.match(text)
    return bool(match[1]) if match else None


def is_off(switches: Sequence[Event], start: float = float("inf"), end: float = float("inf")) -> bool:
    """Whether memory was off at any moment between two times; without times, whether it is off now."""
    off = False
    for event in sorted(switches, key=lambda event: event.time):
        switch = switch_of(event)
        if switch is not None and event.time <= end:
            off = switch if event.time < start else off or switch
    return off
