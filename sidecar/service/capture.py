"""From what a turn said to the outbox."""

import asyncio
from collections.abc import Sequence

from sidecar.model.record import Record, instant, short_id
from sidecar.model.scope import Scope
from sidecar.model.settings import Settings
from sidecar.model.turn import Said, Turn
from sidecar.redaction.gate import clean_sides
from sidecar.service.caller import Service
from sidecar.system.log import log

# Above this many characters, cleaning text could hold up other clients' recalls.
LONG_TEXT = 10_000


async def accept(service: Service, backend: str, settings: Settings, said: Said) -> Scope | None:
    """The scope, if something was queued. It is on disk by then."""
    where = {"phase": "capture", "session": said.session.id, "turn": said.number}
    for scope, turn in await cleaned(service, settings, [said]) if settings.writeback else ():
        if service.outbox.unseen(backend, [turn.record.id]):
            service.outbox.add(backend, [(scope, turn)], live=True)
            service.given.carry({turn.message_ids["user"]: [turn.record.id]})
            log.info("queued", id=turn.record.id, **where)
            return scope
    log.debug("nothing to queue", **where)
    return None


async def cleaned(service: Service, settings: Settings, batch: Sequence[Said]) -> list[tuple[Scope, Turn]]:
    """Those that the settings keep, redacted."""
    wanted = [said for said in batch if settings.include_subagents or not said.session.is_subagent]

    def clean_all() -> list[Turn]:
        return [turn_of(said, settings.store_limit) for said in wanted]

    long = sum(len(said.user) + len(said.assistant) for said in wanted) > LONG_TEXT
    turns = await asyncio.to_thread(clean_all) if long else clean_all()
    scopes = (service.workspaces.scope(settings, said.session.cwd, said.session.id) for said in wanted)
    return list(zip(scopes, turns, strict=True))


def turn_of(said: Said, limit: int) -> Turn:
    user, assistant = clean_sides(said.user, said.assistant, limit)
    record = Record(
        id=short_id(*said.message_ids),
        kind="exchange" if said.user else "continuation",
        at=instant(said.seconds),
        session=said.session.id,
        user=user,
        assistant=assistant,
    )
    return Turn(record, {"user": said.message_ids[0], "assistant": said.message_ids[-1]}, said.number)
