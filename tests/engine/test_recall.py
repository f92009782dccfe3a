"""What is recalled and what is left out, with the model and by words alone."""

import re

import pytest

from sidecar.engine.text.terms import cost
from tests.engine.bridge import record

CHORES = [
    ("rename the helper in the parser", "Renamed it and updated nine callers."),
    ("the linter is failing", "Fixed two unused imports."),
    ("write a changelog entry", "Added one under Unreleased."),
    ("make the logo smaller", "It is 120 pixels wide and aligned left."),
    ("把按钮颜色调深一点", "已经调好，两个页面都生效。"),
]


@pytest.fixture(params=["words_bridge", "model_bridge"])
def memory(request):
    return request.getfixturevalue(request.param).memory()


def tell(memory, *exchanges, session=None, chores=True):
    """Stores one exchange a day from 1 March, as m0, m1 and so on, among some that are beside the point."""
    told = [
        record(
            f"m{day}",
            *([said] if isinstance(said, str) else said),
            at=f"2026-03-{day + 1:02}T10:00:00Z",
            session=session,
        )
        for day, said in enumerate(exchanges)
    ]
    memory.add(
        *told, *(record(f"chore{n}", *chore, at="2026-02-01T10:00:00Z") for n, chore in enumerate(CHORES * chores))
    )
    memory.bridge.wait_until_embedded()


def passage_ids(memory, query, **fields):
    return [
        name for item in memory.call("recall-context", query=query, **fields)["items"] for name in item["passageIds"]
    ]


def test_the_first_exchange_is_recalled_as_dated_attributed_history(memory):
    """Field case 27: another session's request comes back only as history."""
    tell(memory, ("rename the cache folder", "Renamed it to .store."), chores=False)

    assert memory.recall("what about the cache folder?", timezone="Pacific/Kiritimati") == (
        "[2026-03-02] User: rename the cache folder\nAssistant: Renamed it to .store."
    )
    assert memory.recall("how do I bake sourdough?") == ""


def test_small_talk_and_other_subjects_get_nothing_from_two_hundred_memories(memory):
    """Field case 26."""
    tables = ["orders", "users", "invoices", "events", "sessions", "payments", "coupons", "refunds", "plans", "seats"]
    memory.add(
        *(record(f"d{n}", f"Thanks! How do I index column c{n} of the {tables[n % 10]} table?", "") for n in range(200))
    )
    memory.bridge.wait_until_embedded()

    for prompt in ("thanks", "ok, go on", "好的，继续", "👍", "How do I keep a sourdough starter alive?"):
        assert memory.recall(prompt) == ""
    assert "c42 " in memory.recall("did we index c42?")


@pytest.mark.parametrize("query", ["缓存", "redis", "订单用什么缓存？"])
def test_chinese_words_are_found(memory, query):
    """Field case 29."""
    tell(memory, ("订单服务改用redis缓存", "好的。"))

    assert memory.recall(query, timezone="UTC") == "[2026-03-01] User: 订单服务改用redis缓存\nAssistant: 好的。"


@pytest.mark.parametrize(
    "query", ["loadRateTable", "load rate table", "src/tax/vat_rates.py", "vat_rates.py", "vat rates"]
)
def test_identifiers_and_paths_are_found_whole_and_split(memory, query):
    tell(memory, ("why is it flaky?", "loadRateTable in src/tax/vat_rates.py is cached."))

    assert "is cached" in memory.recall(query)


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("staging uses port 7100", "staging moved to 7200", "which port does staging use?"),
        ("the staging port is 7100", "the staging port is 7200", "what is the staging port?"),
        ("预发环境的端口是7100", "预发环境改到7200了", "预发环境的端口是多少？"),
    ],
)
def test_a_correction_comes_first_and_the_old_value_never_alone(memory, old, new, query):
    """Field case 28."""
    tell(memory, old, new)

    assert re.fullmatch(r"\[[-\d]+\] [^[]*7200[^[]*\[[-\d]+, older\] [^[]*7100[^[]*", memory.recall(query))
    for tokens in range(8, 50, 3):
        text = memory.recall(query, maxTokens=tokens)
        assert "7200" in text or "7100" not in text
    assert memory.recall(query, exclude=["m1"]) == ""
    assert memory.recall(query, exclude=[name for name in passage_ids(memory, query) if name.startswith("m1")]) == ""


def test_a_fact_that_changed_twice_leads_with_the_latest(memory):
    tell(memory, "staging uses port 7100", "staging moved to 7200", "staging moved again, to 7300")

    assert re.findall(r"7\d00", memory.recall("which port does staging use?"))[0] == "7300"


def test_a_change_of_one_word_is_no_duplicate(memory):
    tell(
        memory,
        *(f"we deploy the marketing frontend from the main branch with {host}" for host in ("vercel", "netlify")),
    )

    assert (
        re.findall("vercel|netlify", memory.recall("do we deploy the marketing frontend with vercel?"))[0] == "netlify"
    )


def test_a_like_fact_about_something_else_is_no_correction(memory):
    tell(memory, "the billing service listens on port 8001", "the search service listens on port 8002")

    text = memory.recall("which port does the billing service listen on?", exclude=["m1"])
    assert "8001" in text
    assert "older" not in text


def test_a_fact_that_replies_have_echoed_is_given_once_in_a_session(memory):
    echoes = [
        ("Which port does staging use?", "Staging uses port 7100."),
        ("remind me of the staging port", "As you told me earlier, staging runs on port 7100."),
        ("what's the port for staging again?", "It is 7100."),
    ]
    tell(memory, "staging uses port 7100", *(echoes * 3))

    query = "Which port does staging use?"
    assert memory.recall(query).count("7100") == 1
    assert memory.recall(query, exclude=passage_ids(memory, query)) == ""
    assert memory.recall("staging port?", exclude=passage_ids(memory, query)) == ""
    assert memory.recall(query, exclude=["m0"]) == ""


def test_earlier_askings_neither_bury_a_wordy_answer_nor_leave_a_bare_reply(memory):
    question = "Which port does the staging server listen on, and when is it rebooted?"
    wordy = "The staging server is rebooted on Sundays." + " Take your time over it." * 40
    tell(memory, wordy, "Which port does the staging server listen on?", question, chores=False)

    text = memory.recall(question)
    assert "Sundays" in text
    assert "] Assistant: Noted." not in text


def test_a_long_session_does_not_crowd_out_an_older_memory(memory):
    own = [record(f"own{n}", f"refund limit step {n}", "", at="2026-04-01T10:00:00Z") for n in range(70)]
    memory.add(*own)
    tell(memory, "The refund limit is 750 EUR.")

    (item,) = memory.call("recall-context", query="refund limit?", exclude=[each["id"] for each in own])["items"]
    assert item["memoryId"] == "m0"


def test_a_choice_comes_with_its_options(memory):
    options = ("how should we queue background jobs?", "1. Celery with Redis.\n2. Procrastinate on Postgres.")
    tell(memory, options, ("yes, the second one", "Done. The worker retries five times."), session="s")

    for query in ("how do we queue background jobs?", "how many times does the worker retry?"):
        assert re.search("Procrastinate.*the second one", memory.recall(query), re.DOTALL)


def test_a_continuation_comes_with_its_request(memory):
    memory.add(
        record("ask", "audit the dependencies", "A subagent is on it.", session="s"),
        record("late", "", "The package leftpad has a known flaw.", session="s", kind="continuation"),
    )

    assert re.search("audit the dependencies.*leftpad", memory.recall("leftpad flaw"), re.DOTALL)


@pytest.mark.parametrize(
    ("rule", "subject", "work", "question"),
    [
        (
            "Always sign off commits.",
            "The invoice export is in billing.",
            "speed up the invoice export",
            "where is the invoice export?",
        ),
        ("以后提交都要签名", "发票导出在账单模块里", "把发票导出做快点", "发票导出在哪？"),
    ],
)
def test_a_standing_instruction_comes_with_work_that_shares_no_word(memory, rule, subject, work, question):
    tell(memory, rule, subject)

    assert rule in memory.recall(work)
    assert rule not in memory.recall(work, exclude=passage_ids(memory, work))
    assert rule not in memory.recall(question)
    assert memory.recall("write a poem about autumn") == ""


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("what did we do yesterday?", "walrus"),
        ("昨天做了什么", "walrus"),
        ("which release did we ship last week?", "heron"),
        ("上周 ship 的 release 是哪个", "heron"),
        ("which release did we ship in January?", "otter"),
    ],
)
def test_time_words_steer_the_search(memory, query, wanted):
    days = {"otter": "01-20", "heron": "03-04", "walrus": "03-10", "badger": "03-11"}
    memory.add(*(record(name, f"ship release {name}", "", at=f"2026-{day}T02:00:00Z") for name, day in days.items()))
    memory.bridge.wait_until_embedded()

    assert wanted in memory.recall(query, referenceTime="2026-03-11T04:00:00Z", timezone="Asia/Shanghai", maxTokens=12)


def test_the_budget_is_a_ceiling_and_no_word_is_cut(memory):
    reply = " ".join(f"Turbine{n} spins at speed{n} during inspection{n}." for n in range(60))
    tell(memory, ("report on every turbine inspection", reply))

    for tokens in (1, 30, 100, 400):
        text = memory.recall("turbine inspection report", maxTokens=tokens)
        assert cost(text) <= tokens
        assert bool(text) == (tokens > 1)
        assert set(re.findall(r"\S*\d\S*", text.partition("]")[2])) <= set(reply.split())


def test_a_request_is_heard_before_or_after_a_long_paste(memory):
    tell(memory, "The staging database password rotates every 90 days.")
    paste = "\n".join(f"  at frame{n} (/lib/module{n}.js:{n})" for n in range(3000))

    assert "90 days" in memory.recall(f"when does the staging password rotate?\n```\n{paste}\n```")
    assert "90 days" in memory.recall(f"{paste}\nwhen does the staging password rotate?")
    assert "90 days" in memory.recall(f"Hi,\n\nwhen does the staging password rotate?\n{paste}\nThanks!")
    assert memory.recall(f"what does this mean?\n{paste}") == ""
