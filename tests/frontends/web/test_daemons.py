"""The page on daemons of its own: their lifetime, and a backend that can do little."""

from collections.abc import Callable

from playwright.sync_api import Page, expect

from sidecar.frontends.web.visits import RETURN_SECONDS
from tests.backends.router import Router
from tests.support.home import ThrowawayHome
from tests.support.waiting import wait_until

Visit = Callable[..., Page]


def test_an_open_page_keeps_the_daemon_and_a_closed_one_lets_it_go(home: ThrowawayHome, visit: Visit) -> None:
    home.write_row(idleExitMs=0)
    page = visit(home.run("ui", "--no-open").stdout.strip())
    expect(page.get_by_text("No memories here yet.")).to_be_visible()
    daemon = home.daemon()

    # Time itself is the condition: a page that only held the daemon for a reload's length would end here.
    page.wait_for_timeout((RETURN_SECONDS + 1) * 1000)
    page.reload()
    expect(page.get_by_text("No memories here yet.")).to_be_visible()
    assert home.daemon() == daemon

    page.close()
    wait_until(lambda: not home.processes(), "the daemon to idle out")


def test_memoryrouter_says_what_it_cannot_do_and_a_stopped_daemon_says_so(home: ThrowawayHome, visit: Visit) -> None:
    with Router() as router:
        home.write_row(**router.config(apiKey=router.key))
        page = visit(home.run("ui", "--no-open").stdout.strip())
        expect(page.get_by_text("cannot list or export memories")).to_be_visible()
        expect(page.get_by_text("cannot list vaults")).to_be_visible()
        expect(page.locator(".failure")).to_have_count(0)

        page.get_by_role("button", name="Add a note").click()
        page.get_by_role("textbox").fill("Tabs, not spaces.")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Remembered.")).to_be_visible()
        page.get_by_role("searchbox").fill("spaces")
        page.get_by_role("article", name="Tabs, not spaces.").get_by_role("button", name="Forget").click()
        page.get_by_role("alertdialog").get_by_role("button", name="Forget").click()
        expect(page.get_by_role("alertdialog")).to_contain_text("cannot forget single memories")
        page.keyboard.press("Escape")

        home.write_row(**home.config, vault="session")
        page.goto(home.run("ui", "--no-open").stdout.strip())
        expect(page.locator("#found")).to_contain_text("memories belong to a session")
        page.get_by_role("button", name="Health").click()
        expect(page.get_by_role("heading", name="MemoryRouter")).to_be_visible()

        home.run("stop")
        expect(page.get_by_role("alert")).to_contain_text("The daemon has stopped. Run dsh-memory ui")
        assert page.evaluate("sessionStorage.length") == 0
