"""Reads the model-labelled samples. Run it to print recall and false positives for each batch.

One sample a line. ⟦…⟧ marks a credential, ⏎ a line break, and ‹…› a part that is made up here, so that the
repository holds nothing shaped like a token: ‹h32› is 32 characters of the alphabet "h".
"""

import base64
import json
import random
import re
import string
import uuid
from pathlib import Path
from typing import NamedTuple

from sidecar.redaction import redact

FOLDER = Path(__file__).parent / "samples"
BATCHES = sorted(path.name.removesuffix("-secrets.txt") for path in FOLDER.glob("*-secrets.txt"))
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "a": ALPHANUMERIC,
    "A": string.ascii_uppercase + string.digits,
    "b": ALPHANUMERIC + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "u": ALPHANUMERIC + "-_",
    "z": string.ascii_lowercase,
}
MARKED = re.compile("⟦(.*?)⟧", re.DOTALL)


class Sample(NamedTuple):
    text: str
    expected: str
    secrets: list[str]


def made_up(part: str, rng: random.Random) -> str:
    if part == "uuid":
        return str(uuid.UUID(int=rng.getrandbits(128)))
    if part == "jwt":
        segments = [json.dumps(claims).encode() for claims in ({"alg": "HS256"}, {"sub": rng.random()})]
        return ".".join(base64.urlsafe_b64encode(raw).decode().rstrip("=") for raw in [*segments, rng.randbytes(32)])
    if part.startswith(("BEGIN", "END")):
        return f"-----{part} PRIVATE KEY-----"
    return "".join(rng.choices(ALPHABETS[part[0]], k=int(part[1:])))


def build(template: str, seed: int = 0) -> Sample:
    rng = random.Random(f"{seed} {template}")
    marked = re.sub("‹(.*?)›", lambda part: made_up(part[1], rng), template).replace("⏎", "\n")
    return Sample(MARKED.sub(r"\1", marked), MARKED.sub("[redacted]", marked), MARKED.findall(marked))


def load(name: str, seed: int = 0) -> list[Sample]:
    lines = (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [build(line, seed) for line in lines if not line.startswith("# ")]


def leaks(sample: Sample) -> bool:
    """Whether any four characters in a row of a credential are left."""
    result = redact(sample.text)
    pieces = (secret[at : at + 4] for secret in sample.secrets for at in range(max(1, len(secret) - 3)))
    return any(result.count(piece) > sample.expected.count(piece) for piece in pieces)


def is_exact(sample: Sample) -> bool:
    return redact(sample.text) == sample.expected


if __name__ == "__main__":
    for batch in BATCHES:
        secrets, ordinary = load(f"{batch}-secrets"), load(f"{batch}-ordinary")
        print(
            f"{batch}: removed {sum(not leaks(sample) for sample in secrets)}/{len(secrets)},",
            f"exactly {sum(map(is_exact, secrets))}/{len(secrets)},",
            f"false positives {sum(not is_exact(sample) for sample in ordinary)}/{len(ordinary)}",
        )
