"""Time is linear in the text. CPU time and wide margins keep these steady on a busy machine."""

import subprocess
import sys
import time

import pytest

from sidecar.redaction import labelled, redact
from tests.redaction.labelled_samples import build

# An opening, then a unit that repeats.
HOSTILE = [
    *(("", unit) for unit in ("a", " ", "\n", "-", "|", "密码", "sk-", "-eyJ", "://a:", "a:b@", "‹b76›⏎", "‹b999›")),
    *(("", unit) for unit in ("password ", "password=", 'password="', "password:“", "token is ", "<password>")),
    *(
        ("", unit)
        for unit in ("<private>", "`<private>`", "‹BEGIN›⏎", "‹END›", "mysql -p ", "Cookie: a=b; ", "Bearer ")
    ),
    ("", '{"key":"k1","token":null},'),
    ("", "| password | a |⏎"),
    ("", "token,‹l40›,"),
    ("", "‹a40› "),
    ("", "password? it's "),
    ("", "insert into t (password) values ("),
    ("insert into t (password) values ", "('a'), "),
    *(("", unit) for unit in ("<Private>", "```", "`", 'connect("a", ', "(", "xoxb-1", "s.", "create secret generic ")),
    *(("kind: Secret⏎data:⏎", unit) for unit in ("  a: b⏎", " ", "data:{", "data:{a:b}", "kind: Secret⏎")),
    ("kind: Secret⏎data: {", "a"),
    ("password", " "),
    ("password=", "‹a50›"),
    ('password="', "\\"),
    ("password: (", "("),
    ("the password for ", "a "),
    ("https://a:", "b@"),
    ("Cookie: ", "a=b; "),
    ("‹BEGIN›", " "),
    ("‹BEGIN›⏎", "‹b64›⏎"),
    ("| password |⏎|---|⏎", "|"),
]


def cpu_seconds(text: str) -> float:
    started = time.process_time()
    redact(text)
    return time.process_time() - started


@pytest.mark.parametrize(("opening", "unit"), HOSTILE)
def test_hostile_text_takes_linear_time(opening, unit):
    opening, unit = build(opening).text, build(unit).text
    small, large = (opening + unit * (size // len(unit)) for size in (1_000, 16_000))
    redact(small)  # compiles the rules
    # 16 times the text: quadratic time would take 256 times as long. A garbage collection can spoil one run.
    assert any(cpu_seconds(large) < 64 * cpu_seconds(small) + 0.02 for _ in range(2))


@pytest.mark.parametrize("unit", ["pwd: Qwe", "pw:", "密码"])
def test_a_name_in_the_same_surroundings_is_judged_once(unit, monkeypatch):
    judged = []
    monkeypatch.setattr(labelled, "_value_of", lambda text, label: judged.append(label))
    redact(unit * (99_000 // len(unit)))
    assert 0 < len(judged) < 1000


def test_a_5_mb_paste_is_redacted_to_its_end():
    filler = "The worker retried the upload, then wrote 12 rows to /var/lib/app/queue.db.\n" * 66_000
    sample = build("⟦sk-‹h32›⟧")
    started = time.process_time()
    assert redact(filler + sample.text) == filler + sample.expected
    assert time.process_time() - started < 5


def test_importing_compiles_no_rule():
    script = """
import gc, sidecar.redaction
from sidecar.redaction.scan import Pattern
rules = [item for item in gc.get_objects() if isinstance(item, Pattern)]
print(bool(rules), sum("re" in vars(rule) for rule in rules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["True", "0"]
