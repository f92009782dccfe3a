"""Backends behind the real daemon, shim and commands."""

import json
import signal
import threading

from tests.backends.rig import files_with, wait_for_status
from tests.backends.router import Trouble, new_key
from tests.backends.standin import GOODMEMORY
from tests.backends.tunnel import Tunnel
from tests.support.host import Host
from tests.support.waiting import wait_until


def queue(home):
    return {item["user"]: item for item in json.loads(home.run("queue", "--json").stdout)}


def test_killing_the_daemon_leaves_no_bridge_behind(home, standin):
    """After each of five SIGKILLs one engine tree remains, its grandchild included; after stop, none."""
    standin.script(bunOutlivesLauncher=True, ignoreSigterm=True)
    home.write_row(**GOODMEMORY)
    host = Host(home).ready()
    for number in range(5):
        old = standin.tree()
        assert {role: len(processes) for role, processes in old.items()} == {"guard": 1, "launcher": 1, "bun": 1}
        if number == 3:
            old["bun"][0].send_signal(signal.SIGSTOP)
        if number == 4:
            standin.script()
        home.daemon().kill()
        wait_until(lambda: not standin.tree(), "every process of the bridge to end", timeout=5)
        assert "asked with auto" in host.turn(f"turn {number}").recalled
        wait_until(lambda: len(standin.written) > number, "the write")  # noqa: B023

    host.close()
    home.run("stop")
    assert standin.tree() == {}
    assert list(dict.fromkeys(standin.written)) == [f"turn {number}" for number in range(5)]


def test_killing_the_daemon_and_the_guard_at_once_leaves_no_bridge_behind(home, standin):
    home.write_row(**GOODMEMORY)
    with Host(home).ready():
        [guard] = standin.tree()["guard"]
    guard.suspend()
    home.daemon().kill()
    guard.kill()

    wait_until(lambda: not standin.tree(), "every process of the bridge to end", timeout=5)


def test_a_backlog_is_delivered_after_a_restart_with_no_client(home, standin):
    standin.script(holdWrites=True)
    home.write_row(**GOODMEMORY, recall=False)
    with Host(home) as host:
        host.turn("first")
        host.turn("second")
        wait_for_status(home, lambda backend: backend["pending"] == 2, "two waiting turns")
    home.kill_daemon()
    standin.script()
    home.patch_file.unlink()

    home.run("queue")
    wait_for_status(home, lambda backend: backend["kept"] == 2 and not backend["pending"], "their delivery")
    assert standin.written[-2:] == ["first", "second"]
    assert standin.asked == []


def test_turns_go_on_through_a_rebuild_and_status_says_why(home, standin):
    home.write_row(**GOODMEMORY | {"recallTimeoutMs": None, "requestTimeoutMs": 3500})
    host = Host(home).ready()
    standin.script(rebuild=True)

    first, second = host.turn("starts the rebuild"), host.turn("during the rebuild")
    assert (first.recalled, second.recalled) == ("", "")
    assert second.waited_ms < 3000 < first.waited_ms
    status = home.run("status").stdout
    assert "a request to the bridge has been open for" in status
    assert f"{home.project} uses rules-only, since an auto recall there took over 2.5 s" in status

    standin.script()
    assert wait_for_status(home, lambda backend: backend["kept"] == 2, "both writes")["restarts"] == 0
    assert "asked with rules-only" in host.turn("afterwards").recalled


def test_a_managed_bridge_is_private_in_a_hostile_environment(home, standin):
    """No proxy sees loopback traffic. A bridge that prints GBK stops no logging."""
    standin.script(babble=True)
    (home.project / "bunfig.toml").write_text('preload = ["./preload.js"]')
    (home.project / "preload.js").write_text('throw new Error("the project ran code in the bridge")')
    (home.project / ".env").write_text("GOODMEMORY_HTTP_BRIDGE_AUTH=from-the-project")
    home.write_row(**GOODMEMORY, debug=True)
    with Tunnel() as tunnel:
        home.env |= tunnel.variables | {"NODE_USE_ENV_PROXY": "1"}
        host = Host(home)
        assert "asked with auto" in host.turn("a private sentence").recalled
        status = wait_for_status(home, lambda backend: backend["kept"], "the write")

    assert tunnel.heads == []
    assert (status["restarts"], status["pid"]) == (0, standin.tree()["launcher"][0].pid)
    assert "GOODMEMORY_HTTP_BRIDGE_AUTH" not in standin.heard("start")[0]["env"]
    assert standin.database.stat().st_mode & 0o777 == 0o600
    entries = {entry["event"]: entry for entry in home.log()}
    assert "bridge output" in entries
    assert entries["delivered"].items() >= {"kept": 1, "declined": 0, "outcome": "committed"}.items()
    assert "private sentence" not in home.files.log_file.read_text()


def test_a_bridge_that_cannot_start_gives_one_line_and_shows_in_status(home, standin):
    standin.script(crash="the index is broken", babble=True)
    home.write_row(**GOODMEMORY)
    host = Host(home)

    assert host.child.wait() != 0
    line = host.stderr.partition("\n")[0].removeprefix("dsh-memory: ")
    assert line.startswith("the bridge exited with code 1 while starting: the index is broken; ")
    assert f"Last failure: {line}" in home.run("status").stdout


def test_a_refused_item_is_parked_listed_and_then_retried_or_dropped(home, router):
    """The second of four is refused for good; the others arrive, and it is parked and listed."""
    router.troubles["ingest"] = Trouble(400, {"error": "Bad request"}, when="refused")
    home.write_row(**router.config(recall=False))
    host = Host(home)
    for text in ("one", "two is refused", "three", "four", "five is refused", "six"):
        host.turn(text)
    wait_until(lambda: "six" in router.stored(), "the last write")

    assert router.stored() == ["one", "three", "four", "six"]
    listing = home.run("queue").stdout
    assert listing.count("  parked  ") == listing.count("refused the request (ingest: HTTP 400)") == 2
    items = queue(home)
    assert home.run("queue", "drop", items["five is refused"]["id"]).stdout == "Dropped 1 item.\n"
    assert files_with(home.files.root, "five is refused") == []

    router.troubles.clear()
    assert home.run("queue", "retry").stdout == "Trying 1 item again.\n"
    wait_for_status(home, lambda backend: backend["kept"] == 5 and not backend["parked"], "the retried item")
    assert router.stored()[4:] == ["two is refused"]
    assert router.calls_to("prepare") == []


def test_a_backlog_goes_to_a_new_key_only_when_asked_and_no_key_is_written_down(home, router):
    """Three turns meet 401; status shows it, and the new key drains them and clears it."""
    revoked = new_key()
    home.write_row(**router.config(apiKey=revoked, debug=True))
    with Host(home) as host:
        for number in range(3):
            assert host.turn(f"turn {number}").recalled == ""
        assert "MemoryRouter refused the key (HTTP 401); check apiKey" in host.stderr
    status = home.run("status").stdout
    assert "Last failure: MemoryRouter refused the key" in status
    assert "Backlog: 3 waiting, 0 parked" in status

    home.write_row(**router.config(debug=True))
    home.run("queue", "retry")
    home.run("remember", "a note")
    assert router.stored() == ["a note"]
    assert "Moved 3 items" in home.run("queue", "retry", "--to-current").stdout
    wait_for_status(home, lambda backend: backend["kept"] == 4, "the moved turns")

    assert router.stored() == ["a note", "turn 0", "turn 1", "turn 2"]
    assert [(backend["pending"], backend["lastError"]) for backend in home.status()["backends"]] == [(0, None)] * 2
    for key in (revoked, router.key):
        assert files_with(home.files.root, key) == []
        assert key not in status + host.stderr


def test_memoryrouters_bounds_and_switches(home, router):
    config = home.write_row(**router.config())
    host = Host(home)
    host.turn("staging " * 2000, "reply " * 2000)
    wait_until(router.stored, "the first write")
    host.reload(config | {"storeMaxChars": 50})
    host.turn("shorter " * 2000, "reply " * 2000)
    host.reload(config | {"store": False, "recallMaxChars": 60})
    assert 0 < host.turn("not stored, about staging").recalled.count("staging") < 8
    lengths = [[len(message["content"]) for message in call.body["messages"]] for call in router.calls_to("ingest")]
    assert lengths == [[8000, 8000], [50, 50]]

    router.troubles["prepare"] = Trouble(until=(release := threading.Event()))
    host.reload(config | {"recallTimeoutMs": 300})
    late = host.turn("about staging again")
    release.set()
    assert (late.recalled, 200 < late.waited_ms < 2400) == ("", True)
    wait_until(lambda: len(router.stored()) == 3, "the last write")
    assert router.stored()[2] == "about staging again"


def test_without_a_key_memoryrouter_warns_once_and_does_nothing(home, router):
    del home.env["MEMORYROUTER_API_KEY"]
    home.write_row(**router.config())
    with Host(home) as host:
        assert [host.turn(text).recalled for text in ("one", "two")] == ["", ""]

    [warning] = host.stderr.splitlines()
    assert warning.startswith("dsh-memory: memory is off, since MemoryRouter has no key; set MEMORYROUTER_API_KEY")
    assert router.calls == []
