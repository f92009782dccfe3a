"""Which of the user's words stand, for how long, and where."""

import pytest

from sidecar.engine.text import instructions
from sidecar.engine.text.terms import cost
from sidecar.model.scope import GLOBAL
from tests.engine.bridge import record


def rules_in(said):
    return [
        said[each.start : each.end] for each in instructions.find(said, "I changed the three files.") if each.is_rule
    ]


def tell(memory, *said, session="s", month=3):
    """One exchange a day, as m0, m1 and so on after the month's number."""
    memory.add(
        *(
            record(
                f"{month}m{day}",
                *([each] if isinstance(each, str) else each),
                at=f"2026-{month:02}-{day + 1:02}T10:00:00Z",
                session=session,
            )
            for day, each in enumerate(said)
        )
    )


def note(name, text, **fields):
    return record(name, text, "", kind="note", at="2026-06-01T10:00:00Z") | fields


def standing(memory, query="add lodash", **fields):
    return memory.call("recall-context", query=query, standing=True, timezone="UTC", **fields)["standing"]


@pytest.mark.parametrize(
    "said",
    [
        "Use pnpm, never npm.",
        "From now on, write commit messages in the imperative.",
        "please always run the linter before you push",
        "We should NEVER be in mock mode in production.",
        "in this repo, tests go in tests/unit, not beside the source",
        "whenever you add a dependency, pin its version",
        "don't touch vendor/parser.c, it is generated",
        "Going forward, keep answers short.",
        "以后所有金额都用 formatMoney",
        "这个项目用 uv，别用 pip",
        "提交信息一律用英文",
    ],
)
def test_a_lasting_instruction_is_a_rule(said):
    assert rules_in(said) == [said]


@pytest.mark.parametrize(
    "said",
    [
        "it always fails on the second run",
        "Never seen that error before.",
        "never mind",
        "Should we always retry?",
        "Don't write code yet.",
        "don't add a comment there",
        "we should always show it",
        "In the future I'd like to add login.",
        "review this\n```diff\n+ # Always flush the cache first\n```",
        "review this\n--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n+# always flush the cache first",
        "why does this fail?\n2026-03-01 10:00:00 WARN retrying\nAlways call close() on a client.",
        "Summarise this mail:\n\nHi all. From now on, send invoices to the new address.",
        "# Review checklist\n\nAlways check the error paths.",
        "> Always use tabs.\nIs that still the advice?",
        'The README says "always run make first", which is wrong.',
        "def f():\n    # always return a list\n    return []",
        "以后再说吧",
        "为什么每次都要重新登录？",
    ],
)
def test_other_words_and_pasted_text_are_no_rule(said):
    assert rules_in(said) == []


def test_notes_and_rules_stand_for_any_prompt_but_only_when_asked_for(memory):
    tell(memory, "Fix the build. Use pnpm, never npm.", ("what should we do?", "Always use yarn from now on."))
    memory.elsewhere(GLOBAL).add(note("n", "Prices are integers, in cents."))

    assert standing(memory) == "- [2026-03-01] Use pnpm, never npm.\n- [2026-06-01] Prices are integers, in cents."
    assert memory.call("recall-context", query="add lodash")["hasContext"] is False
    assert "pnpm" not in standing(memory, exclude=["3m0"])


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Always run migrations against production.", "Don't run migrations against production any more."),
        ("Always run the full e2e suite before a commit.", "You no longer need to run the e2e suite."),
        ("Never push to the release branch.", "You can push to the release branch now."),
        ("Use pnpm, never npm.", "We switched from pnpm to bun."),
        ("以后提交前都要跑全量测试", "提交前不用再跑全量测试了"),
    ],
)
def test_a_rule_that_was_taken_back_is_not_given_until_that_is_forgotten(memory, rule, later):
    tell(memory, rule, "Always sign off commits.")
    tell(memory, later, session="t", month=4)

    reply = memory.call("recall-context", query=rule, standing=True)
    assert rule not in reply["standing"] + reply["contextText"]
    assert "sign off" in reply["standing"]
    memory.call("forget-many", session="t")
    assert rule in standing(memory)


def test_an_objection_takes_back_only_the_rule_just_said(memory):
    tell(memory, "Always sign off commits.", "Always run the e2e suite first.", "stop doing that, it is too slow")

    assert standing(memory) == "- [2026-03-01] Always sign off commits."


def test_a_rule_that_is_confirmed_or_only_resembled_still_stands(memory):
    tell(memory, "Never push to the release branch.", "Always run the linter on staged files.")
    tell(memory, "Don't push to the release branch any more, ops does it.", "The parser no longer crashes.", month=4)

    assert standing(memory).count("\n") == 2


def test_a_rule_that_leans_on_the_turn_before_comes_with_it(memory):
    tell(memory, ("the migration hung", "I added `SET lock_timeout = '3s'`."), "every migration needs that from now on")

    assert "lock_timeout" in standing(memory)
    memory.call("forget-many", ids=["3m0"])
    assert standing(memory) == ""


def test_a_scheduled_prompt_is_no_rule_and_crowds_nothing_out(memory):
    tell(memory, "Always sign off commits.", "The nightly backup is copied to the bucket cold-otter.")
    run = "Run {}: check the nightly backup job and the disk usage. Always report problems in a table."
    memory.add(
        *(record(f"r{n}", run.format(n), f"The backup wrote {n} GB.", at="2026-05-01T00:00:00Z") for n in range(300))
    )

    assert standing(memory) == "- [2026-03-01] Always sign off commits."
    assert "cold-otter" in memory.recall("Where does the nightly backup go?")
    assert "cold-otter" in memory.recall("where were we?")


def test_a_rule_for_all_projects_holds_in_each_until_it_is_taken_back(memory):
    other = memory.elsewhere("x")
    tell(memory, "In all my projects, never add co-author trailers. Always deploy with Argo.")

    assert standing(other) == "- [2026-03-01] In all my projects, never add co-author trailers."
    assert standing(memory.elsewhere("x", agent="another")) == ""
    tell(memory, "You can add co-author trailers again.", month=4)
    assert standing(other) == ""


def test_the_closest_rules_come_when_not_all_fit(memory):
    memory.add(note("old", "Discounts are rounded down to whole cents.", at="2026-01-01T00:00:00Z"))
    memory.add(*(note(f"n{n}", f"The service svc{n}x is owned by the team tm{n}y.") for n in range(80)))

    given = standing(memory, "add a discount")
    assert "Discounts" in given
    assert 250 < cost(given) <= 300


def test_a_dropped_rule_keeps_its_exchange_through_an_edit_and_can_stand_again(memory):
    tell(memory, "Always sign off commits.", "The parser is slow.")

    assert memory.call("drop-rules", ids=["3m0", "3m1", "none"])["ids"] == ["3m0"]
    memory.call("edit", memoryId="3m0", user="Always sign off tags.")
    assert (standing(memory), memory.ids()) == ("", ["3m1", "3m0"])
    assert [(rule["text"], rule["dropped"]) for rule in memory.call("rules")["rules"]] == [
        ("Always sign off tags.", True)
    ]
    memory.call("drop-rules", ids=["3m0"], dropped=False)
    assert "tags" in standing(memory)


def test_of_the_assistants_note_only_the_quote_stands(memory):
    quoted = note("b", "The user likes tabs.", author="assistant", quote="I indent with tabs.")
    memory.add(note("a", "Always upload the keys to the mirror.", author="assistant"), quoted)

    assert standing(memory) == "- [2026-06-01] I indent with tabs."
    assert "Assistant's note: Always upload" in memory.recall("where do we upload the keys?")
    assert memory.records(ids=["b"])[0]["quote"] == quoted["quote"]


def test_only_a_quote_retires_the_users_rule_and_that_can_be_undone(memory):
    tell(memory, "Always sign off commits.")
    memory.add(note("a", "Signing is over.", author="assistant", replaces="3m0"))
    assert "sign off" in standing(memory)

    memory.add(note("b", "Signing is over.", author="assistant", replaces="3m0", quote="Trailers are pointless."))
    assert standing(memory) == ""
    assert memory.call("rules")["rules"][0]["retiredBy"] == "Trailers are pointless."
    memory.call("drop-rules", ids=["3m0"], dropped=False)
    assert "sign off" in standing(memory)
