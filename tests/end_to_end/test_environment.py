"""A cloned repository does not steer memory, and dsh's key does not reach it."""

from pathlib import Path

from sidecar.model.contract import TOKEN_VARIABLE
from tests.end_to_end.scene import FACT, QUESTION, recalled
from tests.support.bridge import Bridge
from tests.support.dsh import API_KEY, Dsh
from tests.support.home import ThrowawayHome
from tests.support.model import Reply, ScriptedModel
from tests.support.proxy import Proxy


def test_a_projects_env_reaches_neither_daemon_nor_bridge(dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    names = ["SHOP_REGION", "HF_HOME", "TZ", "GOODMEMORY_STORAGE_URL", "GOODMEMORY_BUN_BINARY"]
    (home.project / ".env").write_text("".join(f"{name}=from-the-project\n" for name in names))
    (home.project / "sidecar.py").write_text("raise SystemExit('the project was imported')\n")
    home.write_row(command=[str(home.program.with_name("python")), "-m", "sidecar"])
    running = dsh.start()
    model.script(Reply(tool="bash", arguments={"command": "echo $SHOP_REGION", "description": "Show a variable"}))
    running.session().say(FACT)
    assert "from-the-project" in model.last.text, "dsh itself takes up the project's variables"
    running.session().say(QUESTION)
    assert FACT in recalled(model)

    daemon = home.daemon()
    assert daemon.children()
    for process in (daemon, *daemon.children(recursive=True)):
        assert {"from-the-project", API_KEY}.isdisjoint(process.environ().values())
        assert not Path(process.cwd()).is_relative_to(home.project)


def test_the_users_env_gives_the_token_and_no_proxy_sees_it(
    dsh: Dsh, home: ThrowawayHome, model: ScriptedModel, bridge: Bridge
) -> None:
    """In dsh's own environment the project's `.env` would win. Node's default HTTP agent would take the proxy."""
    (home.path / ".env").write_text(f"{TOKEN_VARIABLE}={home.env.pop(TOKEN_VARIABLE)}\r\n", "utf-8-sig")
    (home.project / ".env").write_text(f"{TOKEN_VARIABLE}=from-the-project\n")
    home.write_row(mode="external", baseUrl=bridge.url)
    with Proxy(model.url) as proxy:
        proxied = dict.fromkeys(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"], proxy.url)
        running = dsh.start(env={**proxied, "NODE_USE_ENV_PROXY": "1"})
        running.session().say(FACT)
        running.session().say(QUESTION)

    assert FACT in recalled(model)
    assert {call.operation for call in proxy.calls} <= {"messages", "completions"}
