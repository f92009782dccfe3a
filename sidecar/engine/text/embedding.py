"""Which passages get a vector, from which model, and in which index it is kept."""

from collections.abc import Mapping
from functools import cache

from sidecar.engine.arrays import Array
from sidecar.engine.models import Files, Role
from sidecar.engine.text import passages
from sidecar.engine.text.encoder import Encoder, is_wide
from sidecar.model.record import Record

# Raise it with any change to what is embedded or to how passages are numbered: every store is then embedded again.
RULES = 1
# Each index and its model. "foreign" repeats those multilingual vectors whose passages are not in English.
INDEXES: dict[str, Role] = {
    "english": "english",
    "multilingual": "multilingual",
    "foreign": "multilingual",
    "own": "own",
}

# The start of a message says what it is about. The rest is found by its words, which bounds the work for a long one.
USER_PASSAGES = 8
ASSISTANT_PASSAGES = 3


def fingerprints(models: Mapping[Role, Files]) -> dict[str, str]:
    """By index. Vectors that were made under another one cannot be compared with ours."""
    marks = {role: f"rules {RULES}, {files.fingerprint()}" for role, files in models.items()}
    return {index: marks[role] for index, role in INDEXES.items() if role in marks}


def embed(encoders: Mapping[Role, Encoder], record: Record) -> dict[str, dict[int, Array]]:
    """The vectors of a record, by index and by passage number."""
    text, numbered = record.user + record.assistant, list(enumerate(passages.split(record.user, record.assistant)))
    chosen = [each for each in numbered if each[1].by_user][:USER_PASSAGES]
    chosen += [each for each in numbered if not each[1].by_user][:ASSISTANT_PASSAGES]
    pieces = {number: text[passage.start : passage.end] for number, passage in chosen}
    if reply := next((number for number, passage in chosen if not passage.by_user), 0):
        # A reply seldom repeats the subject, so its opening is embedded together with the request's.
        pieces[reply] = f"{pieces[0]}\n{pieces[reply]}"
    encode = cache(lambda role, piece: encoders[role].encode(piece))
    return {
        index: {
            number: encode(role, piece)
            for number, piece in pieces.items()
            if encoders[role].reads(piece) and (index != "foreign" or is_wide(piece))
        }
        for index, role in INDEXES.items()
        if role in encoders
    }
