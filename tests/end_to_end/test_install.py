"""The real dsh starts, with memory and without it, whichever way the row got there."""

import json

import pytest

from tests.support.dsh import OLD, Dsh
from tests.support.home import SHIM
from tests.support.node import path_with_node

# It refuses to start over a doubled row or a missing file, where the newer one only warns.
on_the_stricter_dsh = pytest.mark.parametrize("dsh", [OLD], indirect=True)


def plugin(dsh: Dsh, *arguments: str) -> None:
    env = {"PATH": path_with_node(dsh.home.env["PATH"]), "pnpm_config_offline": "true"}
    env["pnpm_config_update_notifier"] = "false"
    dsh.home.execute([dsh.executable, "plugin", "--profile", "headless", *arguments], env=env)


def stored(dsh: Dsh) -> list[str]:
    return [record["user"] for record in dsh.home.wait_for_records(1)]


def test_a_profile_that_dsh_has_not_made_yet_gets_memory_and_loses_it_again(home, dsh):
    settings = ["--set=embeddingModel=none", "--set=startupTimeoutMs=60000"]
    home.run("install", "--profile", "headless", *settings)

    assert dsh.headless("I like tea.").stderr == ""
    assert stored(dsh) == ["I like tea."]

    home.run("uninstall")
    assert dsh.headless("And coffee.").stderr == ""
    assert not home.processes()


@on_the_stricter_dsh
def test_the_package_before_install(home, dsh):
    plugin(dsh, "add", str(SHIM.parent))
    home.install()

    assert dsh.headless("I like tea.").stderr == ""
    assert stored(dsh) == ["I like tea."]

    assert "dsh plugin --profile headless remove dsh-memory-sidecar" in home.run("uninstall").stdout
    assert dsh.headless("And coffee.").stderr == ""
    assert not home.processes()


@on_the_stricter_dsh
def test_the_package_after_install_takes_another_install(home, dsh):
    home.install()
    plugin(dsh, "add", str(SHIM.parent))
    report = json.loads(home.run("doctor", "--json", check=False).stdout)
    assert [check for check in report["checks"] if check["status"] == "fail"] == []

    home.run("install")

    assert dsh.headless("I like tea.").stderr == ""
    assert stored(dsh) == ["I like tea."]
