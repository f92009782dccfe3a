"""One turn's events to one clean exchange. The shim's posts and dsh's logs both come through here."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypedDict

from sidecar.model.text import storable
from sidecar.model.untyped import Record
from sidecar.redaction.gate import Message, clean_sides, is_human, kind_of, prompts, text_of

Event = Mapping[str, Any]
Header = Mapping[str, Any]

_CONTINUING = ("subagent-settled", "goal")
# Off errs towards privacy: whatever follows it, it counts. On must stand alone.
_SWITCH = re.compile(r"/memory\s+(?:(off)(?![a-z0-9_])|on[ \t]*(?:\r?\n|$))", re.IGNORECASE)


class Turn(TypedDict):
    """`events` run up to a `turn/end`. `switches` are the session's events that may say `/memory off` or `on`."""

    header: Header
    switches: Sequence[Event]
    events: Sequence[Event]


@dataclass(frozen=True)
class Exchange:
    """A record, with dsh's id for the message of each role and its number for the turn."""

    record: Record
    message_ids: dict[str, str]
    turn: int | None = None


def fold(turn: Turn, *, include_subagents: bool, max_chars: int) -> Exchange | None:
    header, events = turn["header"], turn["events"]
    start, end = events[0], events[-1]
    if end["data"]["reason"]["kind"] != "completed" or (is_subagent(header) and not include_subagents):
        return None
    if is_off(turn["switches"], start["time"], end["time"]):
        return None
    inputs = [event["data"] for event in events if event["type"] == "user/message"]
    said = prompts(inputs)
    openers = [message for message in inputs if (is_human(message) if said else kind_of(message) in _CONTINUING)]
    reply = _last_reply(events)
    # A continuation may answer any earlier request, even one made off the record.
    if not said and (not (openers and reply) or any(map(switch_of, turn["switches"]))):
        return None
    ids = [message["id"] for message in (*openers, reply) if message]
    user, assistant = clean_sides("\n\n".join(said), text_of(reply) if reply else "", max_chars)
    record: Record = {
        "id": short_id(*ids),
        "kind": "exchange" if said else "continuation",
        "at": instant(start["time"] / 1000),
        "workspace": None,
        "session": storable(header["id"]),
        "user": user,
        "assistant": assistant,
    }
    return Exchange(record, {"user": ids[0], "assistant": ids[-1]}, end["data"].get("turn"))


def turns_of(header: Header, events: Iterable[Event], inherited: Sequence[Event] = ()) -> Iterator[Turn]:
    """Split a session's events into its ended turns, keeping only what `fold` reads, as the shim does."""
    switches, current = list(inherited), list[Event]()
    for event in events:
        kind = event["type"]
        if switch_of(event) is not None:
            switches.append(event)
        if kind == "turn/start":
            current = [event]
        elif kind == "user/message":
            current.append({**event, "data": _slim(event["data"], with_text=is_human(event["data"]))})
        elif kind == "assistant/message":
            data = event["data"]
            current.append(
                {**event, "data": {"interrupted": data.get("interrupted"), "message": _slim(data["message"])}}
            )
        elif kind == "turn/end":
            yield {"header": header, "switches": list(switches), "events": [*current, event]}
            current = []


def is_subagent(header: Header) -> bool:
    return header.get("origin") == "subagent"


def switch_of(event: Event) -> bool | None:
    """True for `/memory off`, False for `/memory on`, whether dsh ran it as a command or passed it on as text."""
    if event["type"] == "command/run" and event["data"].get("name") == "memory":
        return switch_in(f"/memory {event['data'].get('args', '')}")
    if event["type"] == "user/message" and is_human(event["data"]):
        return switch_in(text_of(event["data"]))
    return None


def switch_in(text: str) -> bool | None:
    match = _SWITCH.match(text)
    return bool(match[1]) if match else None


def is_off(switches: Sequence[Event], start: float = float("inf"), end: float = float("inf")) -> bool:
    """Whether memory was off at any moment between two times; without times, whether it is off now.

    The state lives in dsh's own log, so it holds through restarts, forks and imports with no record of ours.
    """
    off = False
    for event in sorted(switches, key=lambda event: event["time"]):
        switch = switch_of(event)
        if switch is None or event["time"] > end:
            continue
        off = switch if event["time"] < start else off or switch
    return off


def short_id(*parts: str) -> str:
    return hashlib.sha256(storable("\n".join(parts)).encode()).hexdigest()[:16]


def instant(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _last_reply(events: Sequence[Event]) -> Message | None:
    answers = (e["data"] for e in reversed(events) if e["type"] == "assistant/message")
    return next((a["message"] for a in answers if not a.get("interrupted") and text_of(a["message"])), None)


def _slim(message: Message, *, with_text: bool = True) -> Message:
    content = [block for block in message["content"] if with_text and block.get("type") == "text"]
    return {"id": message["id"], "source": {"kind": kind_of(message)}, "content": content}
