"""Seeded properties of redact()."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecar.redaction import redact, rules
from tests.redaction.labelled_samples import ALPHANUMERIC, build, load

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)

SAMPLES = [sample.text for name in ("tuning-secrets", "tuning-ordinary") for sample in load(name)]
ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=30)  # with NULs and lone surrogates
MARKS = st.sampled_from(
    [
        "<private>",
        "</private>",
        "<Private>",
        "</Private>",
        "[redacted]",
        "[private]",
        "password",
        "密码",
        *" \n\"'`=:|\\",
    ]
)
SCRAPS = st.builds(
    lambda text, start, length: text[start : start + length],
    st.sampled_from(SAMPLES),
    st.integers(0, 30),
    st.integers(1, 200),
)
SPLICED = st.lists(st.one_of(SCRAPS, MARKS, ANY_TEXT), max_size=8).map("".join)
TOKENS = st.builds(
    lambda template, seed: build(template, seed).text,
    st.sampled_from(["sk-‹h32›", "mk_‹a32›", "ghp_‹a36›", "AKIA‹A16›", "‹jwt›"]),
    st.integers(0, 10_000),
)


@seeded
@given(SPLICED)
def test_redacting_twice_changes_nothing_more(text):
    once = redact(text)
    assert redact(once) == once


@seeded
@given(SPLICED)
def test_what_is_kept_is_the_original_in_order(text):
    at = 0
    for piece in re.split(r"\[redacted\]|\[private\]", redact(text)):
        at = text.find(piece, at)
        assert at >= 0
        at += len(piece)


@seeded
@given(SPLICED, st.sampled_from([*' \n"(=是İ😀\0', "\\n", "%20", "\x1b[31m"]), TOKENS, st.sampled_from(' "了'), SPLICED)
def test_a_provider_token_goes_wherever_it_stands(before, left, token, right, after):
    assert token[-12:] not in redact(before + left + token + right + after)


@seeded
@given(st.text(st.characters(min_codepoint=0x80, exclude_categories=(), exclude_characters="密口授私金令凭秘")))
def test_text_without_a_credential_word_is_untouched(text):
    assert redact(text) == text


@seeded
@given(st.integers(60, 400), st.sampled_from(["\n", "\r\n", "\\n", "\\\\n", " "]))
def test_a_key_block_cut_anywhere_leaves_at_most_a_word(cut, line_end):
    block = build(line_end.join(["‹BEGIN RSA›", *["‹b64›"] * 6])).text[:cut]
    assert re.fullmatch(r"see \[redacted\](?:[\s\\n]+[A-Za-z]{0,8})?", redact(f"see {block}"))


@pytest.mark.parametrize(
    "form", ["DB_PASSWORD={}\n", "password: {}\n", '"password": "{}"', "the password is {} now", "密码是{}。"]
)
def test_98_percent_of_generated_passwords_go(form):
    rng = random.Random(form)
    passwords = ["".join(rng.choices(ALPHANUMERIC + "!@#$%^&*", k=16)) for _ in range(300)]
    missed = [password for password in passwords if redact(form.format(password)) != form.format("[redacted]")]
    assert len(missed) <= 6, missed


@pytest.mark.parametrize("form", ["token={} x", 'secret: "{}"', "Authorization: Bearer {}", "the API key is {}, x"])
def test_a_very_long_credential_goes_whole(form):
    assert redact(form.format(build("‹a20000›").text)) == form.format("[redacted]")


def test_a_text_that_never_settles_is_withheld(monkeypatch):
    def first_digit(text):
        return [match.span() for match in re.finditer(r"\d", text.raw)][:1]

    monkeypatch.setattr(rules, "_FINDERS", (first_digit,))
    assert redact("a 1 2") == "a [redacted] [redacted]"
    assert redact("a " + "1 " * 20) == "[redacted]"
