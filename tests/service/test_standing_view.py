"""What the page shows of the standing block is what a session gets."""

from contextlib import closing

from tests.frontends.web.browser import Client
from tests.support.host import Host


def test_it_has_the_sessions_budget_and_time_zone(home):
    home.write_row(maxRecallTokens=60)
    notes = [
        {
            "id": f"n{day}",
            "kind": "note",
            "at": f"2026-03-0{day}T20:00:00.000Z",
            "user": f"Keep table {day} sorted by id.",
        }
        for day in range(1, 7)
    ]
    with closing(Client(home)) as client:
        client.store(home.project, notes)
        shown = client.connection.call("rules", {"cwd": str(home.project), "timezone": "Asia/Shanghai"})

    assert shown["given"] == Host(home, env={"TZ": "Asia/Shanghai"}).turn("Zebras?").recalled
    assert "2026-03-07" in shown["given"]
    assert 0 < shown["tokens"] <= shown["budget"] == 30
