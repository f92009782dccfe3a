"""A daemon is its own home's, and runs our code whatever the user's shell has set."""

import shutil
import sys

import pytest

from tests.support.home import ThrowawayHome
from tests.support.host import Host


@pytest.mark.parametrize("flags", [["-P"], None], ids=["a row of 0.1.0", "the commands"])
def test_a_project_on_pythonpath_is_not_imported(home, flags):
    for module in ("sidecar", "sqlite3", "numpy"):
        (home.project / f"{module}.py").write_text("raise SystemExit('the project was imported')\n")
    home.env["PYTHONPATH"] = str(home.project)
    if flags:
        home.write_row(command=[sys.executable, *flags, "-m", "sidecar"])
        Host(home).turn("The port is 7200.")
    else:
        home.install()
        home.run("remember", "The port is 7200.")
        home.run("doctor")
    home.wait_for_prompt("The port is 7200.")


def test_stop_in_a_copied_home_leaves_the_original_alone(home, tmp_path):
    home.write_row()
    home.run("remember", "The port is 7200.")
    daemon = home.daemon()
    with ThrowawayHome(tmp_path / "copy") as copy:
        shutil.copytree(home.path, copy.path, dirs_exist_ok=True)
        assert copy.run("stop").stdout == "The daemon is not running.\n"
        copy.run("uninstall")
    assert daemon in home.processes()

    (alias := tmp_path / "alias").symlink_to(home.path)
    assert home.run("stop", env={"DSH_HOME": str(alias)}).stdout == "Stopped.\n"
