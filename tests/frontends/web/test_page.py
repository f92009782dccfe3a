"""The page in a browser, on one daemon whose bridge is behind a proxy. Each test has a workspace of its own."""

import json
import re
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect

from tests.frontends.web.browser import Client
from tests.support.bridge import Bridge
from tests.support.home import ThrowawayHome
from tests.support.host import Host
from tests.support.proxy import Fault, Proxy
from tests.support.waiting import wait_until

Visit = Callable[..., Page]

HOSTILE = (
    '<img src="/ui/static/hostile" onerror="window.ran = 1"><script>window.ran = 1</script></div></textarea> '
    "<style>* { display: none }</style> [link](javascript:alert(1)) &amp; `code` $& \u202eexe.txt payload"
)


@dataclass
class Scene:
    home: ThrowawayHome
    proxy: Proxy
    client: Client

    def project(self, name: str, *records: dict) -> Path:
        folder = self.home.folder(f"{uuid.uuid4().hex}/{name}")
        self.client.store(folder, [{"id": uuid.uuid4().hex, "at": "2026-03-02T10:00:00.000Z", **r} for r in records])
        return folder


@pytest.fixture(scope="module")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Scene]:
    with ThrowawayHome(tmp_path_factory.mktemp("page")) as home, Proxy(Bridge(home).url) as proxy:
        home.write_row(mode="external", baseUrl=proxy.url, requestTimeoutMs=60_000)
        with closing(Client(home)) as client:
            yield Scene(home, proxy, client)


@pytest.fixture
def scene(shared: Scene) -> Iterator[Scene]:
    yield shared
    shared.proxy.heal()


def test_it_opens_on_this_folder_and_pages_back_through_time(scene: Scene, visit: Visit) -> None:
    steps = [{"at": f"2026-03-0{1 + n // 20}T10:{n:02}:00.000Z", "user": f"step {n}."} for n in range(45)]
    scene.project("blog", {"user": "About the blog."})
    page = visit(scene.client.link(scene.project("shop", *steps)))

    expect(page.get_by_role("radio", name="shop 45")).to_be_checked()
    expect(page.get_by_role("article")).to_have_count(30)
    page.get_by_role("button", name="Show older").click()
    expect(page.locator("article .text")).to_have_text([step["user"] for step in reversed(steps)])
    expect(page.get_by_role("article", name="step 14.")).to_be_focused()
    expect(page.get_by_role("heading", level=3)).to_contain_text(["March 3", "March 2", "March 1"])
    expect(page.get_by_role("button", name="Show older")).to_be_hidden()

    page.get_by_role("radio", name="blog 1").check()
    expect(page.locator("article .text")).to_have_text(["About the blog."])
    page.get_by_role("radio", name="All workspaces").check()
    page.get_by_role("searchbox").fill("blog")
    expect(page.get_by_role("article", name="About the blog.").locator(".chip")).to_have_text("blog")


def test_search_follows_the_typing_and_a_slow_answer_does_not_win(scene: Scene, visit: Visit) -> None:
    log = "Nothing of interest on this line.\n" * 300 + "The invoice numbers restart each year.\n" + "The end.\n" * 50
    page = visit(scene.client.link(scene.project("search", {"user": "Postgres holds orders."}, {"assistant": log})))
    expect(page.get_by_role("article")).to_have_count(2)
    release = threading.Event()
    scene.proxy.inject("search", Fault(until=release), times=1)
    searches = len(scene.proxy.calls_to("search"))

    page.get_by_role("searchbox").fill("postgres")
    wait_until(lambda: scene.proxy.calls_to("search")[searches:], "the first search")
    for typed in ("inv", "invoi"):
        with page.expect_request(lambda request, typed=typed: f'"{typed}"' in (request.post_data or "")):
            page.get_by_role("searchbox").fill(typed)
    assert len(scene.proxy.calls_to("search")) == searches + 1
    release.set()

    expect(page.locator("mark")).to_have_text(["invoi"])
    expect(page.get_by_role("article")).to_have_count(1)
    assert len(page.locator("article .text").inner_text()) < 500
    page.get_by_role("button", name="Show all").click()
    assert page.locator("article .text").text_content() == log
    page.get_by_role("searchbox").fill("(zebra[")
    expect(page.get_by_text("Nothing found.")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("article")).to_have_count(2)


def test_adding_editing_and_forgetting_by_keyboard_alone(scene: Scene, visit: Visit) -> None:
    folder = scene.project("keys", {"user": "Which port?", "assistant": "Port 80.\r\nOr so."})
    page = visit(scene.client.link(folder))

    def press(*keys: str) -> None:
        for key in keys:
            page.keyboard.press(key)

    expect(page.get_by_role("article")).to_have_count(1)
    press("/", "Tab", "Enter", "Control+Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Write some text first.")
    page.keyboard.insert_text("Release on Fridays. <private>Not for keeping.</private>")
    press("Control+Enter")
    expect(page.get_by_text("private part was taken out")).to_be_visible()
    expect(page.get_by_role("article")).to_have_count(2)
    expect(page.get_by_role("radio", name="keys 2")).to_be_checked()

    press("Tab", "Tab", "Tab")
    expect(page.locator(":focus")).to_have_accessible_description("Which port?")
    expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    press("Enter", "Control+a")
    page.keyboard.insert_text("Which port does it use?")
    press("Control+Enter")
    expect(page.get_by_role("article", name="Which port does it use?")).to_be_visible()

    press("Shift+Tab", "Enter")
    expect(page.get_by_role("alertdialog")).to_contain_text("own session logs still hold the text")
    press("Enter")
    expect(page.get_by_role("alertdialog")).to_be_hidden()
    assert len(scene.client.records(folder)) == 2
    press("Enter", "Tab", "Enter")
    expect(page.get_by_role("radio", name="keys 1")).to_be_checked()
    expect(page.get_by_role("article")).to_be_focused()
    [left] = scene.client.records(folder)
    assert (left["user"], left["assistant"]) == ("Which port does it use?", "Port 80.\r\nOr so.")


def test_a_note_for_every_workspace_has_a_place_of_its_own(scene: Scene, visit: Visit) -> None:
    page = visit(scene.client.link(scene.project("fresh")))
    expect(page.get_by_text("No memories here yet.")).to_be_visible()
    page.get_by_role("button", name="Add a note").click()
    page.get_by_label("Note for fresh").fill("Spell colour with a u.")
    page.get_by_label("Recall it in every workspace").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("radio", name="Global notes 1").check()
    expect(page.locator("article .text")).to_have_text(["Spell colour with a u."])


def test_stored_text_stays_text_wherever_it_shows(scene: Scene, visit: Visit) -> None:
    folder = scene.project("<img src=x onerror=alert(1)>", {"user": HOSTILE, "assistant": HOSTILE})
    with Host(scene.home) as host:
        given = host.turn("What was the payload?", cwd=folder, reason="aborted").recalled
    page = visit(scene.client.link(folder))

    def expect_no_markup() -> None:
        expect(page.locator(":is(main, dialog) :is(img, script, style, a, .text code)")).to_have_count(0)
        assert page.evaluate("window.ran") is None

    expect(page.get_by_role("heading", name=folder.name)).to_be_visible()
    expect(page.locator("article .text")).to_have_text([HOSTILE, HOSTILE])
    page.get_by_role("searchbox").fill("<script> payload")
    expect(page.locator("mark").first).to_be_visible()
    assert page.locator("article .text").all_text_contents() == [HOSTILE, HOSTILE]
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_role("textbox", name="You")).to_have_value(HOSTILE)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Forget").click()
    expect(page.get_by_role("blockquote")).to_have_text(HOSTILE)
    expect_no_markup()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Recent turns").click()
    page.locator("summary", has_text=folder.name).click()
    assert "<script>" in given
    assert page.locator(".exact").text_content() == given
    expect_no_markup()


def test_recent_turns_show_what_was_given_even_after_the_text_is_dropped(scene: Scene, visit: Visit) -> None:
    facts = [{"id": "staging", "user": "The staging host is heron."}, {"id": "heron", "user": "Staging host: reboot."}]
    folder = scene.project("turns", *facts)
    with Host(scene.home, cwd=folder) as host:
        host.turn("Which is the staging host?", reason="aborted")
        scene.proxy.inject("recall-context", Fault(status=500), times=1)
        host.turn("And now?", reason="aborted")
        host.turn("Zebras?", reason="aborted")
    scene.client.connection.call("forget", {"cwd": str(folder), "ids": ["heron"]})
    page = visit(scene.client.link(folder))

    page.get_by_role("button", name="Recent turns").click()
    rows = page.locator("details", has_text="turns turn 1")
    expect(rows).to_contain_text(["Nothing given", "Went on without memory", re.compile(r"2 memories[\d,]+ ms")])
    for row in rows.all():
        row.locator("summary").click()
    expect(rows.nth(1)).to_contain_text("HTTP 500")
    expect(rows.nth(2).locator("article .text")).to_have_text(["The staging host is heron."])
    expect(rows.nth(2)).to_contain_text("1 memory has gone since.")


def test_an_outage_leads_the_page_and_loses_nothing_typed(scene: Scene, visit: Visit) -> None:
    page = visit(scene.client.link(scene.project("outage", {"user": "Before."})))
    page.get_by_role("button", name="Edit").click()
    scene.proxy.inject("*", Fault(status=401))
    page.get_by_role("textbox", name="You").fill("After.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("refused the token")
    expect(page.get_by_role("textbox", name="You")).to_have_value("After.")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Add a note").click()
    page.get_by_label("Note for outage").fill("Written in the dark.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Queued, and not delivered yet")).to_be_visible()
    page.get_by_role("button", name="Health").click()
    expect(page.locator("#trouble p")).to_contain_text(["Last failure: ", "1 waiting, 0 parked"])
    expect(page.locator(".backend header")).to_have_text("External bridgeFailing")

    scene.proxy.heal()
    page.get_by_role("button", name="Memories").click()
    expect(page.get_by_role("article", name="Written in the dark.")).to_be_visible()
    expect(page.locator("#trouble")).to_be_empty()


def test_language_and_theme_follow_the_browser_and_a_phone_needs_no_sideways_scroll(scene: Scene, visit: Visit) -> None:
    folder = scene.project("a-long-name-" * 12, {"user": "金额一律用整数表示。", "assistant": "x" * 5000})
    page = visit(scene.client.link(folder), locale="zh-TW", color_scheme="dark", viewport={"width": 320, "height": 640})

    def brightness() -> int:
        return sum(json.loads(f"[{page.evaluate('getComputedStyle(document.body).backgroundColor')[4:-1]}]")) // 3

    page.get_by_role("searchbox", name="搜索记忆").fill("整数")
    expect(page.locator("mark")).to_have_text(["整数"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert brightness() < 64
    page.get_by_role("button", name="浅色").click()
    page.get_by_role("button", name="English").click()
    expect(page.get_by_text("1 match")).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="Forget")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("lang", "en")
    assert brightness() > 192

    words = "async (name) => Object.keys((await import(`/ui/static/${name}.js`))[name])"
    assert page.evaluate(words, "zh") == page.evaluate(words, "en")


def test_a_link_works_in_one_browser_only(scene: Scene, visit: Visit) -> None:
    folder = scene.project("once", {"user": "For the first visitor."})
    link = scene.client.link(folder)
    first = visit(link)
    expect(first.get_by_role("article")).to_be_visible()
    assert "#" not in first.url
    assert not first.context.cookies()

    second = visit(link)
    expect(second.get_by_role("alert")).to_contain_text("used already, or has expired. Run dsh-memory ui")
    expect(second.get_by_role("article")).to_have_count(0)
    second.goto(scene.client.link(folder))
    expect(second.get_by_role("article")).to_be_visible()
