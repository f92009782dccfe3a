"""Credentials that no name stands beside, and the look-alikes that must stay."""

import pytest

from sidecar.redaction import redact
from tests.redaction.labelled_samples import build, is_exact


@pytest.mark.parametrize("key", ["‹a32›", "‹u43›", "‹b40›", "‹b43›=", "acme_live_‹a40›"])
def test_97_percent_of_long_random_strings_go(key):
    assert sum(is_exact(build(f"It still rejects ⟦{key}⟧.", seed)) for seed in range(200)) >= 194


@pytest.mark.parametrize(
    "template",
    [
        "⟦hunter2024⟧",
        "try ⟦Winter2024!⟧ instead",
        "试试 ⟦Abc@13579⟧",
        "I forgot to give you the password. It's ⟦Hunter551⟧",
        "密码我刚才改了，现在是 ⟦abc69282⟧",
        "this api key doesn't work: ⟦‹h32›⟧",
        "api_keys:⏎  - ⟦‹a32›⟧⏎  - ⟦‹a32›⟧",
        "API_KEYS=⟦‹a32›,‹a32›⟧",
        "INSERT INTO users (id, password, seen) VALUES (1, '⟦opensesame⟧', now()), (2, '⟦b0bsPass⟧', NULL);",
    ],
)
def test_the_credential_goes_and_the_rest_stays(template):
    sample = build(template)
    assert redact(sample.text) == sample.expected


@pytest.mark.parametrize(
    "template",
    [
        "the folder id is ‹a33›",
        "文件的哈希是 ‹b43›=",
        "layout: ‹a40›",
        "‹b64›⏎‹b64›⏎‹a40›",
        "SGVsbG8gd29ybGQsIHRoaXMgaXMgYSB0ZXN0IG1lc3NhZ2U=",
        "missing _ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE5c_strEv",
        "DeepSeek-R1-Distill-Qwen-32B-IQ4_XS-i1-GGUF",
        "issue1234",
        "Issue#5900",
        "User@1b6d3586",
        "Outer$Inner1",
        "getURLsByID",
        "The password is wrong and the user is test123",
        "token check failed, trace: ‹h32›",
        "INSERT INTO users (name, password) VALUES ('bob', crypt(:pw, gen_salt('bf')))",
    ],
)
def test_a_look_alike_stays(template):
    text = build(template).text
    assert redact(text) == text
