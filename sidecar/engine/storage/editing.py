"""What every store asks of an edit."""

from sidecar.engine.errors import StaleEditError
from sidecar.model.errors import InvalidRequestError
from sidecar.model.record import Record, Sides


def checked_edit(old: Record, user: str | None, assistant: str | None, seen: Sides | None, at: str | None) -> Record:
    if seen and not seen.match(old):
        raise StaleEditError
    sides = {side: text for side, text in (("user", user), ("assistant", assistant)) if text is not None}
    record = old.edited(sides, at)
    if not (record.user + record.assistant).strip():
        raise InvalidRequestError("An edit must leave some text; forget the memory instead.")
    return record
