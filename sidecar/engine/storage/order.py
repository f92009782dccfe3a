"""The order of records in every store: by time, then by when they were stored."""

import re
from datetime import UTC, datetime, timedelta

from sidecar.model.errors import InvalidRequestError

Place = tuple[int, int]  # A record's time and number.


def micros(moment: datetime) -> int:
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def place_of(cursor: str | None) -> Place | None:
    place = re.fullmatch(r"(-?\d{1,18}):(\d{1,18})", cursor or "")
    if cursor is not None and not place:
        raise InvalidRequestError("cursor: must be the `next` of an earlier page")
    return (int(place[1]), int(place[2])) if place else None
