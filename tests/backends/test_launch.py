"""What a managed bridge is started with, who may share it, and what is said when it cannot start."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from sidecar.backends.protocol import StartError
from sidecar.delivery import pool
from sidecar.model.contract import APPLICATION_ID, MODEL_VARIABLE
from sidecar.model.errors import SettingsError
from tests.backends.rig import Rig, files_with
from tests.backends.standin import GOODMEMORY, StandIn
from tests.support.home import BUILTIN, ThrowawayHome
from tests.support.node import NODE, TOOLS

ALTERNATIVE = "or use the built-in engine: dsh-memory install --engine builtin$"
PROVIDER = {"GOODMEMORY_EMBEDDING_PROVIDER": "openai", "GOODMEMORY_EMBEDDING_API_KEY": "made-up-provider-key"}
PROXY = {"HTTPS_PROXY": "http://me:made-up-proxy-password@127.0.0.1:9"}
UNWANTED = {
    "DEEPSEEK_API_KEY": "made-up-model-key",
    "GOODMEMORY_HTTP_BRIDGE_AUTH": "replaces-the-token",
    "GOODMEMORY_HTTP_BRIDGE_PORT": "malformed",
    "NODE_OPTIONS": "--require /preload.js",
    **PROXY,
}


async def test_the_bridge_gets_its_flags_an_empty_folder_and_only_the_variables_it_needs(rig, standin):
    await rig.attach(GOODMEMORY, **UNWANTED, BUN_OPTIONS="--preload /x.js", GOODMEMORY_STORAGE_URL="/elsewhere")

    [start] = standin.heard("start")
    env = start["env"]
    assert start["arguments"] == ["--host", "127.0.0.1", "--port", "0", "--recommended"]
    assert start["files"] == []
    assert env.keys().isdisjoint(UNWANTED)
    assert env["BUN_OPTIONS"] == "--no-env-file --no-orphans"
    assert env["GOODMEMORY_STORAGE_PROVIDER"] == "sqlite"
    assert env["GOODMEMORY_STORAGE_URL"] == str(rig.home.path / "goodmemory" / "memory.sqlite")
    for secret in (env["GOODMEMORY_HTTP_BRIDGE_TOKEN"], "made-up"):
        assert files_with(rig.home.files.root, secret) == []


async def test_a_provider_reaches_the_bridge_with_its_proxy_and_shows_in_status_but_in_no_file(rig, standin):
    client = await rig.attach(GOODMEMORY, **PROVIDER, **PROXY)

    assert standin.heard("start")[0]["env"].items() >= (PROVIDER | PROXY).items()
    assert (await client.status())["providers"] == sorted(PROVIDER)
    assert files_with(rig.home.files.root, "made-up") == []


async def test_the_command_the_database_and_bun_can_be_named(rig, home):
    standin = StandIn(home, home.folder("数据 dir's") / "chosen.sqlite")
    standin.database.touch(0o644)
    command = [str(NODE), str(standin.program.resolve()), "--extra"]

    await rig.attach(
        GOODMEMORY | {"bridgeCommand": command, "databasePath": str(standin.database)},
        PATH="/nowhere",
        GOODMEMORY_BUN_BINARY=str(TOOLS / "bun"),
    )

    assert standin.heard("start")[0]["arguments"][:2] == ["--extra", "--host"]
    assert standin.database.stat().st_mode & 0o777 == 0o600


async def test_the_bridge_is_found_among_a_profiles_packages(rig, home, standin):
    folder = home.folder("dsh/profiles/web/node_modules/.bin")
    standin.program.rename(folder / standin.program.name)

    await rig.attach(GOODMEMORY, PATH=f"{NODE.parent}:{TOOLS}")
    assert len(standin.heard("start")) == 1


async def test_the_embedding_model_reaches_the_built_in_engine(rig, home):
    client = await rig.attach(BUILTIN | {"embeddingModel": str(home.folder("no-model-here"))})

    bridge = psutil.Process((await client.status())["pid"])
    assert bridge.environ()[MODEL_VARIABLE] == str(home.root / "no-model-here")


async def test_what_is_missing_is_named_with_the_remedy(rig, home, standin, monkeypatch):
    monkeypatch.setenv("HOME", home.env["HOME"])
    cases = [
        ({}, {"PATH": str(TOOLS)}, "goodmemory-http-bridge was not found; run `npm install -g goodmemory`"),
        ({}, {"PATH": str(standin.program.parent)}, "Bun was not found; install it"),
        ({}, {"GOODMEMORY_BUN_BINARY": "/nowhere/bun"}, "Bun was not found; install it"),
        ({}, {"PATH": f"{standin.program.parent}:{TOOLS}"}, "the bridge exited with code 127 while starting: .*node"),
        ({"bridgeCommand": "./in-the-project"}, {}, "bridgeCommand ./in-the-project was not found"),
    ]
    for settings, variables, cause in cases:
        with pytest.raises(StartError, match=f"^{cause}[^\n]*{ALTERNATIVE}"):
            await rig.attach(GOODMEMORY | settings, **variables)

    assert (await (await rig.attach(GOODMEMORY)).status())["lastError"] is None


async def test_a_bridge_that_is_not_ready_in_time_is_ended(rig, standin):
    standin.script(neverReady=True)
    with pytest.raises(
        StartError, match=f"^the bridge was not ready within 0.3 s; raise startupTimeoutMs, {ALTERNATIVE}"
    ):
        await rig.attach(GOODMEMORY | {"startupTimeoutMs": 300})
    await rig.restart()
    assert standin.tree() == {}


async def test_a_database_that_cannot_be_opened_is_named_and_left_alone(rig, standin):
    standin.script(cannotOpen=True)
    with pytest.raises(StartError, match=f"{standin.database} does not exist yet; .* native modules"):
        await rig.attach(GOODMEMORY)

    await rig.restart()
    standin.database.write_text("not SQLite")
    with pytest.raises(StartError, match=r"is corrupt or not SQLite; restore it, or move it aside$"):
        await rig.attach(GOODMEMORY)
    assert standin.database.read_text() == "not SQLite"


@pytest.mark.parametrize(
    ("config", "mark", "other"), [(BUILTIN, 0, "goodmemory"), (GOODMEMORY, APPLICATION_ID, "builtin")]
)
async def test_neither_engine_opens_the_others_file(rig, standin, config, mark, other):
    with closing(sqlite3.connect(standin.database)) as database:
        database.executescript(f"PRAGMA application_id = {mark}; CREATE TABLE theirs (a)")
    before = standin.database.read_bytes()

    with pytest.raises(StartError, match=f"set engine: {other}, or another databasePath$"):
        await rig.attach(config | {"databasePath": str(standin.database)})
    assert standin.database.read_bytes() == before


async def test_conflicting_settings_on_one_database_are_refused_until_its_user_leaves(rig, home, standin, monkeypatch):
    monkeypatch.setattr(pool, "RELOAD_SECONDS", 0.1)
    first = await rig.attach(GOODMEMORY)
    (alias := home.root / "alias").symlink_to(standin.database.parent)
    same = await rig.attach(GOODMEMORY | {"databasePath": str(alias / "memory.sqlite"), "maxRecallTokens": 9})
    assert same.destination is first.destination
    same.leave()

    for settings, variables in (({"bridgeCommand": str(standin.program)}, {}), ({}, PROVIDER)):
        with pytest.raises(SettingsError, match="is in use with another bridgeCommand, embeddingModel or GOODMEMORY_"):
            await rig.attach(GOODMEMORY | settings, **variables)
    assert len(standin.heard("start")) == 1

    first.leave()
    await rig.attach(GOODMEMORY, **PROVIDER)
    assert standin.heard("start")[1]["env"].items() >= PROVIDER.items()
    assert len(standin.tree()["bun"]) == 1


async def test_another_home_cannot_open_the_same_database(rig, standin, tmp_path):
    await rig.attach(GOODMEMORY)
    other = Rig(ThrowawayHome(tmp_path, "second"))
    try:
        with pytest.raises(StartError, match=r"^another daemon has .* open; stop it, or set another databasePath$"):
            await other.attach(GOODMEMORY | {"databasePath": str(standin.database)}, PATH=rig.home.env["PATH"])
    finally:
        await other.close()
    assert len(standin.heard("start")) == 1
