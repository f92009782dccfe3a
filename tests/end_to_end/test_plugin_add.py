"""The shim as a package, added with dsh's own command."""

import json

import pytest

from tests.end_to_end.scene import FACT, QUESTION, recalled
from tests.support.dsh import NEW, OLD, Dsh
from tests.support.home import BUILTIN, PATIENT, ThrowawayHome
from tests.support.host import Host
from tests.support.model import ScriptedModel
from tests.support.package import add_package


@pytest.mark.parametrize("version", [NEW, OLD])
def test_the_package_alone_takes_its_settings_and_its_switch_by_the_rows_id(
    home: ThrowawayHome, model: ScriptedModel, version: str
) -> None:
    add_package(dsh := Dsh(home, model, version))
    settings = json.dumps([{"id": "memory-sidecar", "config": PATIENT | BUILTIN | {"engine": "ENGINE"}}])
    patch = home.path / "profiles" / "headless" / "cordis.patch.yml"
    patch.write_text(settings.replace('"ENGINE"', "!!js process.env.ENGINE "))
    with Host(home, PATIENT | BUILTIN) as earlier:
        earlier.turn(FACT)

    assert dsh.headless(QUESTION, env={"ENGINE": "builtin"}).stderr == ""
    assert FACT in recalled(model)

    home.run("uninstall")
    assert dsh.headless(QUESTION).stderr == ""
    assert recalled(model) == ""
    assert home.processes() == []


@pytest.mark.parametrize("version", [NEW, OLD])
def test_added_after_install_it_leaves_one_row_active(home: ThrowawayHome, model: ScriptedModel, version: str) -> None:
    home.install()
    home.run("remember", FACT)
    add_package(dsh := Dsh(home, model, version))

    running = dsh.headless(QUESTION)

    # The package's row has no settings, so it would have failed for want of GoodMemory.
    assert running.stderr == ""
    assert recalled(model).count(FACT) == 1
    home.run("doctor")
