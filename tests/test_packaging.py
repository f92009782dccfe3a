"""Installed outside the checkout, with only its declared dependencies, it does the same job."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from sidecar import __version__
from tests.end_to_end.scene import FACT, QUESTION, recalled
from tests.support.dsh import Dsh
from tests.support.home import CHECKOUT, SHIM, ThrowawayHome
from tests.support.model import ScriptedModel


def uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def wheel(folder: Path) -> str:
    """Built by way of the source distribution, which must therefore be whole too."""
    uv("build", "--out-dir", folder, CHECKOUT)
    [built] = folder.glob("*.whl")
    return str(built)


def git_url(folder: Path) -> str:
    """A new repository with the files of the work tree, so that changes are tested before they are committed."""
    git = ["git", f"--git-dir={folder}", "-c", "user.name=T", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "init", "--quiet", "--bare"], check=True)
    for arguments in (["add", "."], ["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=Snapshot"]):
        subprocess.run([*git, "--work-tree=.", *arguments], cwd=CHECKOUT, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.timeout(400)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_gives_dsh_a_memory(
    tmp_path: Path, model: ScriptedModel, source: Callable[[Path], str]
) -> None:
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    pins = CHECKOUT / "requirements" / "demo.txt"
    uv("pip", "install", "--python", venv, "--constraints", pins, source(tmp_path / "source"))

    with ThrowawayHome(tmp_path / "machine", program=venv / "bin" / "dsh-memory") as home:
        home.install()
        dsh = Dsh(home, model)
        dsh.headless(FACT)
        home.run("stop")
        dsh.headless(QUESTION)

        assert FACT in recalled(model)
        assert all(Path(process.cmdline()[0]).is_relative_to(venv) for process in home.processes())
        assert f"{CHECKOUT}/" not in home.patch_file.read_text()


@pytest.mark.timeout(400)
@pytest.mark.skipif(sys.platform != "linux", reason="stands in for Alpine")
def test_where_the_models_runtime_has_no_wheel_it_installs_and_searches_by_words(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """With this module, which is a standard, a Linux takes no manylinux wheel, as Alpine takes none."""
    (tmp_path / "_manylinux.py").write_text("def manylinux_compatible(*tag):\n    return False\n")
    with monkeypatch.context() as building:
        building.setenv("PYTHONPATH", str(tmp_path))
        built = wheel(tmp_path / "source")
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--constraints", CHECKOUT / "requirements" / "demo.txt", built)
    assert list(venv.glob("lib/*/site-packages/onnx*")) == []

    with ThrowawayHome(tmp_path / "machine", program=venv / "bin" / "dsh-memory") as home:
        assert "words alone" in home.run("install", "--engine=builtin", "--set=startupTimeoutMs=60000").stdout
        home.run("remember", FACT)

        assert FACT in home.run("search", QUESTION).stdout
        assert "ONNX Runtime is not installed" in home.run("doctor").stdout


def test_the_shim_has_the_version_of_the_package() -> None:
    """The shim compares its own with the daemon's, to have an older one replaced."""
    assert json.loads(SHIM.with_name("package.json").read_text())["version"] == __version__
