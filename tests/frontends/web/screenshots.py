"""Makes the README's screenshots from a made-up history: `python -m tests.frontends.web.screenshots`."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Browser, expect

from sidecar.model.scope import GLOBAL
from tests.frontends.web.browser import Client, chromium
from tests.support.home import CHECKOUT, ThrowawayHome

PROJECT = "/home/you/shop-api"
OTHERS = {"/home/you/storefront": 86, "/home/you/infra": 41, "/home/you/dotfiles": 7}
NEWEST = datetime(2026, 11, 12, 16, 42, tzinfo=UTC)
MINUTES_AGO = (0, 37, 311, 1480, 1535)

ENGLISH = [
    (
        "Why do some customers get charged twice?",
        "The payment webhook is retried after 5 s, and the handler took longer than that under load. It now stores "
        "the event id under a unique index first, so a retry finds it and returns 200 without charging again.",
    ),
    ("Prices are integers in cents everywhere. Never use floats for money.", ""),
    (
        "Let's page /orders by cursor instead of by offset.",
        "Done. The cursor is (created_at, id), so orders that arrive between two requests no longer shift the pages. "
        "The old ?page= parameter keeps working until v3.",
    ),
    (
        "The checkout tests fail on CI, but only around midnight.",
        "The coupon's expiry was compared in local time. Both sides are UTC now, and the tests freeze the clock.",
    ),
    ("Which queue did we pick for sending receipts?", "A table in Postgres, read with SKIP LOCKED."),
]
CHINESE = [
    (
        "为什么有些顾客会被重复扣款？",
        "支付回调在 5 秒后会重试，而高峰期处理时间超过了 5 秒。现在先把事件 ID 写入带唯一索引的表，"
        "重试时发现已存在就直接返回 200，不会再次扣款。",
    ),
    ("金额一律用整数表示，单位是分，不要用浮点数。", ""),
    (
        "把 /orders 的分页从 offset 改成游标吧。",
        "已改好。游标是 (created_at, id)，两次请求之间新增的订单不会再让分页错位。旧的 ?page= 参数会保留到 v3。",
    ),
    (
        "结算的测试在 CI 上会失败，但只在午夜前后。",
        "优惠券的过期时间是按本地时间比较的。现在两边都用 UTC，测试里也固定了时钟。",
    ),
    ("发送收据用的是哪种队列？", "Postgres 里的一张表，用 SKIP LOCKED 读取。"),
]


def at(minutes_ago: int) -> str:
    return (NEWEST - timedelta(minutes=minutes_ago)).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def fill(client: Client, history: list[tuple[str, str]]) -> None:
    shown = [
        {"id": f"shown-{age}", "at": at(age), "kind": "exchange" if reply else "note", "user": said, "assistant": reply}
        for age, (said, reply) in zip(MINUTES_AGO, history, strict=True)
    ]
    client.store(PROJECT, shown)
    for place, (folder, count) in enumerate({PROJECT: 209, **OTHERS}.items(), 2):
        client.store(folder, [{"id": f"{place}-{n}", "at": at(1440 * place + n), "user": "…"} for n in range(count)])
    notes = [{"id": f"note-{n}", "at": at(9000), "kind": "note", "user": "…"} for n in range(3)]
    client.store(PROJECT, [note | {"workspace": GLOBAL} for note in notes])


def photograph(browser: Browser, history: list[tuple[str, str]], locale: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder, ThrowawayHome(Path(folder)) as home:
        home.write_row()
        client = Client(home)
        fill(client, history)
        size = {"width": 1160, "height": 734}
        with browser.new_page(viewport=size, device_scale_factor=1.5, locale=locale, timezone_id="UTC") as page:
            page.goto(client.link(PROJECT))
            expect(page.get_by_role("radio")).to_have_count(len(OTHERS) + 3)
            expect(page.get_by_text(history[0][0])).to_be_visible()
            page.screenshot(path=CHECKOUT / "docs" / "images" / name, animations="disabled")
        client.close()


if __name__ == "__main__":
    with chromium() as browser:
        photograph(browser, ENGLISH, "en-US", "ui.png")
        photograph(browser, CHINESE, "zh-CN", "ui.zh-CN.png")
