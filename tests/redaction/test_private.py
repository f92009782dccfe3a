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


@pytest.mark.parametrize(
    "text",
    [
        "Change load_key to return PKey<Private> and keep rotation at 45 days.",
        "Rsa::<Private>::generate(2048) gives an Rsa<Private>, and the JSX ends in </Private>.",
        "Wrap the route in <Private> and keep rotation at 45 days.",
        "Use `<Private>a page</Private>` there.",
        "It opens with `<Private>` and ends with </Private>.",
        "```jsx\n<Private>\n  Members only\n</Private>\n```\nRotation stays at 45 days.",
        "~~~\n<Private>Members only</Private>\n~~~",
        '<Route path="/a" element={<Private>Members only</Private>} />',
        "<Private>\n  <Dashboard user={user} />\n</Private>",
        "<Private>{children}</Private>",
    ],
)
def test_a_type_or_component_named_private_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <Private>b</Private> c", "a [private] c"),
        ("a <Private>b</private> c", "a [private] c"),
        ("记住<Private>我的病历</Private>这件事", "记住[private]这件事"),
        ('> <Private>{"salary": 1}</Private> c', "> [private] c"),
        ("`a` <Private>b</Private> `c`", "`a` [private] `c`"),
        ("`a`<Private>`b`</Private> c", "`a`[private] c"),
        ("```\na\n```\n<Private>b</Private>\n```\nc\n```", "```\na\n```\n[private]\n```\nc\n```"),
        ("PKey<private> b", "PKey[private]"),
        ("PKey<PRIVATE> b", "PKey[private]"),
        ("a <Private > b", "a [private]"),
        ("```\n<PRIVATE>b</PRIVATE>\n```", "```\n[private]\n```"),
        ("PKey<Private> a <private>b</private> c", "PKey<Private> a [private] c"),
        ("<Private> a <Private>b</Private> c", "<Private> a [private] c"),
        ("<private>a PKey<Private> b</private> c", "[private] c"),
        ("<Private>a PKey<Private> b</Private> c", "[private] c"),
        ("<private>a `<Private>b</Private>` c</private> d", "[private] d"),
        ("<private>a <Private>b</private> c</private> d", "[private] d"),
        ("<Private>a `<Private>b</Private>` c</Private> d", "[private] d"),
    ],
)
def test_every_other_use_of_the_tag_hides(text, expected):
    assert redact(text) == expected
