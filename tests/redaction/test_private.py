import pytest

from sidecar.redaction import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <private>b</private> c", "a [private] c"),
        ("a <PRIVATE>b\nc\n</Private > d", "a [private] d"),
        ("<private>a</private> b <private>c</private>", "[private] b [private]"),
        ("a <private>b <private>c</private> d</private> e", "a [private] e"),
        ("a <private>b\nand all the rest", "a [private]"),
        ("a <private>b <private>c</private> d", "a [private]"),
        ("记住<private>我的病历</private>这件事", "记住[private]这件事"),
        ("`<private>b</private>` c", "`[private]` c"),
        ("```\n<private>\nb\n```", "```\n[private]"),
        ("Use `<private>` like so: <private>b</private>.", "Use `<private>` like so: [private]."),
        ("<private>it ends at `</private>`, b</private> c", "[private] c"),
        ("<private>it opens with `<private>`</private> c", "[private] c"),
        ("`a`<private>`b`</private> c", "`a`[private] c"),
        ("the password is <private>b</private>.", "the password is [private]."),
        ("<private>a</private> password=hunter2", "[private] password=[redacted]"),
    ],
)
def test_private_spans_are_removed(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "How does the `<private>` tag work? Tell me more.",
        "Put it between `<private>` and `</private>`.",
        "a stray </private> hides nothing",
        "ssh -i <private key> host",
        "<privateKeyPath>id</privateKeyPath>",
    ],
)
def test_a_mention_hides_nothing(text):
    assert redact(text) == text
