"""What was once removed is found again from its keyed hashes."""

import time

import pytest

from sidecar.redaction import redact
from sidecar.redaction.repeats import fingerprints, without_repeats
from tests.redaction.labelled_samples import build

KEY = b"k" * 32


def later(earlier, text):
    return without_repeats(redact(text), KEY, fingerprints(earlier, KEY))


@pytest.mark.parametrize("password", ["Zq8vLm2xTr9", "p@ss/w0rd+x!y", "swordfish", "48213907"])
@pytest.mark.parametrize(
    "form",
    ["I logged in with {}.", "'{}', then \"{}\"", "`{}`", "https://db.test/a/{}?b=1", "我用{}登录了。", "a\\n{}", "{}"],
)
def test_a_password_goes_wherever_it_is_repeated(password, form):
    assert later(f"The db password is {password}", form.replace("{}", password)) == form.replace("{}", "[redacted]")


@pytest.mark.parametrize(
    ("earlier", "text", "expected"),
    [
        ("The db password is Zq8vLm2xTr9", "run tool -xZq8vLm2xTr9now", "run tool -x[redacted]now"),
        ("DB_PASSWORD=p@ss/w0rd", "open /in?as=p%40ss%2Fw0rd", "open /in?as=[redacted]"),
        ("postgres://me:p%40ssw0rd@db/a", "That decodes to p@ssw0rd.", "That decodes to [redacted]."),
        ("The PIN is 4821", "Type 4821, not 148210.", "Type [redacted], not 148210."),
        ("Ask <private>Mark</private>", "Mark's Markdown, by McMark", "[private]'s Markdown, by McMark"),
        ("<private>我的病历</private>", "关于我的病历的事", "关于[private]的事"),
        ("<private>bob, Zq8vLm2xTr9, 13912345678</private>", "Call 13912345678 first", "Call [private] first"),
        ("<private>pay with password=hunter2 today</private>", "I pay with password=hunter2 today", "I [private]"),
        (
            "<private>the red barn</private> <private>barn door key</private>",
            "at the red barn door key.",
            "at [private].",
        ),
        ("<private>private</private>", "a [private] and private", "a [private] and [private]"),
    ],
)
def test_a_repeat_goes_and_its_neighbours_stay(earlier, text, expected):
    assert later(earlier, text) == expected


@pytest.mark.parametrize(
    "earlier", ["postgres://postgres:postgres@db/a", "DB_PASSWORD=postgres", "amqp://orders:orders@mq"]
)
def test_a_password_that_is_also_a_subject_stays_elsewhere(earlier):
    assert redact(earlier) != earlier
    assert later(earlier, "postgres holds the orders") == "postgres holds the orders"


def test_a_fingerprint_means_nothing_without_its_key():
    text = "The db password is Zq8vLm2xTr9"
    [ours], [theirs] = fingerprints(text, KEY), fingerprints(text, b"another key")
    assert ours.digest != theirs.digest
    assert ours.anchor != theirs.anchor
    assert "Zq8v" not in repr(ours)
    assert without_repeats("Zq8vLm2xTr9", b"another key", {ours}) == "Zq8vLm2xTr9"


def test_reach_covers_both_ends():
    text = "\n".join(["password=first111", "a " * 500, "password=middle222", "a " * 500, "password=last333"])
    known = fingerprints(text, KEY, reach=100)
    assert without_repeats("first111 middle222 last333", KEY, known) == "[redacted] middle222 [redacted]"


def test_hundreds_of_fingerprints_cost_little_more_than_one():
    secrets = [build(f"‹a{12 + number % 200}›", number).text for number in range(500)]
    known = fingerprints("\n".join(f"password={secret}" for secret in secrets), KEY)
    text = build("‹a9› " * 10_000).text

    def seconds(known):
        started = time.process_time()
        assert without_repeats(text, KEY, known) == text
        return time.process_time() - started

    assert len(known) == 500
    assert seconds(known) < 4 * seconds({min(known)})
    assert without_repeats(" ".join(secrets), KEY, known) == " ".join(["[redacted]"] * 500)
