"""Every shape in provider_keys.tsv is found, from keys that are made up here."""

import random
import re
from pathlib import Path
from re import _parser

import pytest

from sidecar.redaction import providers, redact
from sidecar.redaction.scan import Text

TABLE = Path(providers.__file__).with_name("provider_keys.tsv").read_text(encoding="utf-8")
RULES = [line.split("\t") for line in TABLE.splitlines() if not line.startswith("#")]


def made_up(parsed, rng):
    def part(operation, argument):
        match operation.name:
            case "LITERAL":
                return chr(argument)
            case "SUBPATTERN":
                return made_up(argument[-1], rng)
            case "BRANCH":
                return made_up(argument[1][0], rng)
            case "MAX_REPEAT":
                return "".join(made_up(argument[2], rng) for _ in range(min(argument[1], argument[0] + 9)))
            case "IN":
                ranges = [range(item[0], item[1] + 1) for kind, item in argument if kind.name == "RANGE"]
                named = {"CATEGORY_DIGIT": b"0123456789", "CATEGORY_WORD": b"bdfgkqvzBDFGKQVZ0123"}
                ranges += [named[item.name] for kind, item in argument if kind.name == "CATEGORY"]
                return chr(rng.choice([code for codes in ranges for code in codes] or [argument[0][1]]))
        return "." if operation.name == "ANY" else ""

    return "".join(part(*item) for item in parsed)


def test_every_shape_is_found_in_prose():
    missed = []
    for name, _, pattern in RULES:
        key = made_up(_parser.parse(pattern), random.Random(name))
        assert re.fullmatch(pattern, key), name
        for before, after in (("It rejects ", ", why?"), ("用", "试试"), ("a\\n", "")):
            if (len(before), len(before + key)) not in providers.find(Text(before + key + after)):
                missed.append((name, key))
    assert len(RULES) > 100
    assert not missed


@pytest.mark.parametrize(
    "text",
    [
        "return s.handleIncomingConnection, nil",
        "https://github.com/sourcegraph/zoekt/commit/" + "0123456789abcdef0123456789abcdef01234567",
        "pnu_" + "x" * 36,
    ],
)
def test_a_look_alike_stays(text):
    assert redact(text) == text


def test_the_table_keeps_its_licence():
    assert "Permission is hereby granted" in TABLE
