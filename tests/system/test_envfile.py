"""The commands read `.env` as dsh does."""

import json
import random
import subprocess

import pytest

from sidecar.model.errors import SettingsError
from sidecar.system.envfile import parse_env, read_env
from tests.support.node import NODE

NAMES = ["A", "B", "export C", "  D ", "# E", "  # F"]
VALUES = [
    "",
    " ",
    "a",
    "abc#def",
    "a # b",
    "`a b`",
    r'"C:\new\tools"',
    r"'C:\new'",
    r"C:\new",
    '"a\nb" c',
    '"a',
    " 'a' ",
    "a=b",
    "$A",
]
PARSE = "console.log(JSON.stringify(JSON.parse(fs.readFileSync(0)).map((text) => util.parseEnv(text))))"


def test_it_agrees_with_node():
    rng = random.Random(0)
    lines = ["", "  ", "# a note", "a stray line", *(f"{name}={value}" for name in NAMES for value in VALUES)]
    texts = [rng.choice(["\n", "\r\n", "\n\n"]).join(rng.choices(lines, k=rng.randint(1, 6))) for _ in range(3000)]
    expected = json.loads(subprocess.check_output([NODE, "-e", PARSE], input=json.dumps(texts).encode()))
    assert [(text, theirs) for text, theirs in zip(texts, expected, strict=True) if parse_env(text) != theirs] == []


def test_a_bom_and_a_comment_in_another_encoding_change_nothing(tmp_path):
    (file := tmp_path / ".env").write_bytes(b"\xef\xbb\xbfA=1\r\n# " + "密钥".encode("gbk") + b"\r\nB=2")
    assert read_env(file) == {"A": "1", "B": "2"}


def test_line_ends_that_dsh_does_not_know_are_named(tmp_path):
    (file := tmp_path / ".env").write_bytes(b"A=1\rB=2\r")
    with pytest.raises(SettingsError, match="ends its lines with CR alone"):
        read_env(file)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_what_powershell_writes_is_named(tmp_path, encoding):
    (file := tmp_path / ".env").write_text("A=1\n", encoding)
    with pytest.raises(SettingsError, match=r"is UTF-16 or not text, so dsh cannot read it; save it as UTF-8$"):
        read_env(file)
