"""Which passages get a vector, and from which model. Vectors are compared only within one space."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from sidecar.engine.arrays import Array
from sidecar.engine.models import Files, Role
from sidecar.engine.text import language, passages
from sidecar.engine.text.encoder import Encoder
from sidecar.model.record import Record

# Raise it with any change to what is embedded or to how passages are numbered: every store is then embedded again.
RULES = 3

# English passages are in the first two, the second being for prompts in other languages. Other passages are in "other".
Space = Literal["english", "translated", "other", "own"]
SPACES: dict[Space, Role] = {"english": "english", "translated": "multilingual", "other": "multilingual", "own": "own"}

# The rest of a long message is found by its words, which bounds the work for it.
USER_PASSAGES = 6
ASSISTANT_PASSAGES = 20


class Meaning(NamedTuple):
    """A prompt's vector, and how its model's cosines are put on the English model's scale."""

    vector: Array
    shift: float = 0.0
    scale: float = 1.0

    def cosines(self, unit: Array) -> Array:
        scaled: Array = (unit @ self.vector + self.shift) * self.scale
        return scaled


def fingerprints(models: Mapping[Role, Files]) -> dict[str, str]:
    """By space. Vectors that were made under another one cannot be compared with ours."""
    marks = {role: f"rules {RULES}, {files.fingerprint()}" for role, files in models.items()}
    return {space: marks[role] for space, role in SPACES.items() if role in marks}


def embed(encoders: Mapping[Role, Encoder], record: Record) -> dict[str, dict[int, Array]]:
    """The vectors of a record, by space and by passage number."""
    text, numbered = record.user + record.assistant, list(enumerate(passages.split(record.user, record.assistant)))
    asked = [each for each in numbered if each[1].by_user]
    # What the user wants of a long paste often stands after it.
    chosen = [*asked[: USER_PASSAGES - 1], *asked[-1:], *numbered[len(asked) :][:ASSISTANT_PASSAGES]]
    pieces = {number: text[passage.start : passage.end].strip() for number, passage in chosen}
    return {
        space: {
            number: encoders[role].encode(piece)
            for number, piece in pieces.items()
            if space in ("own", *(("english", "translated") if language.is_english(piece) else ("other",)))
            and _reads(encoders[role], piece)
        }
        for space, role in SPACES.items()
        if role in encoders
    }


def to_search(prompt: str) -> tuple[Space, ...]:
    return "english" if language.is_english(prompt) else "translated", "other", "own"


def meaning(role: Role, encoder: Encoder, prompt: str) -> Meaning | None:
    if not _reads(encoder, prompt):
        return None
    if role == "english":
        return Meaning(encoder.encode(prompt))
    if role == "multilingual":
        return Meaning(encoder.encode(prompt), -0.08, 0.9)
    return Meaning(encoder.encode(prompt), *encoder.calibration(english=language.is_english(prompt)))


def _reads(encoder: Encoder, text: str) -> bool:
    """A model maps all text that it cannot read to much the same place, which is worse than no vector."""
    return language.is_english(text) or (encoder.is_multilingual and language.is_widely_modelled(text))
