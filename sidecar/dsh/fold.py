"""From a turn's events to what was said in it. The shim's posts and dsh's logs both come through here."""

from collections.abc import Iterable, Iterator, Sequence

from sidecar.dsh.events import (
    AssistantMessage,
    CommandRun,
    Event,
    Header,
    RecallPost,
    TurnEnd,
    TurnPost,
    TurnStart,
    UserMessage,
    Utterance,
)
from sidecar.dsh.noise import prompts, text_of
from sidecar.dsh.switches import is_off, switch_in, switch_of
from sidecar.model.turn import Prompt, Said

_CONTINUING = ("subagent-settled", "goal")


def fold(turn: TurnPost) -> Said | None:
    start, end = turn.events[0], turn.events[-1]
    if not isinstance(end, TurnEnd) or end.data.reason.kind != "completed":
        return None
    if is_off(turn.switches, start.time, end.time):
        return None
    inputs = [event.data for event in turn.events if isinstance(event, UserMessage)]
    said = prompts(inputs)
    openers = [message for message in inputs if (message.is_human if said else message.source.kind in _CONTINUING)]
    reply = _last_reply(turn.events)
    # A continuation may answer any earlier request, even one made off the record.
    if not said and (not (openers and reply) or any(map(switch_of, turn.switches))):
        return None
    return Said(
        session=turn.header.session,
        number=end.data.turn,
        seconds=start.time / 1000,
        user="\n\n".join(said),
        assistant=text_of(reply) if reply else "",
        message_ids=[message.id for message in (*openers, reply) if message],
    )


def prompt_of(post: RecallPost) -> Prompt | None:
    said = prompts(post.messages)
    if not said or is_off(post.switches) or any(switch_in(text) is not None for text in said):
        return None
    text = "\n\n".join(said)
    return Prompt(session=post.header.session, number=post.turn, text=text, context=post.context, recall_id=post.id)


def turns_of(header: Header, events: Iterable[Event], inherited: Sequence[Event] = ()) -> Iterator[TurnPost]:
    """Split a session's events into its ended turns, as the shim does."""
    switches, current = list(inherited), list[Event]()
    for event in events:
        if switch_of(event) is not None:
            switches.append(event)
        if isinstance(event, TurnStart):
            current = []
        if not isinstance(event, CommandRun):
            current.append(event)
        if isinstance(event, TurnEnd):
            yield TurnPost(header=header, switches=switches, events=current)
            current = []


def _last_reply(events: Sequence[Event]) -> Utterance | None:
    replies = (event.data for event in reversed(events) if isinstance(event, AssistantMessage))
    return next((reply.message for reply in replies if not reply.interrupted and text_of(reply.message)), None)
