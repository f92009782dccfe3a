"""The shim as a package, added with dsh's own command."""

from tests.support.dsh import Dsh
from tests.support.home import SHIM
from tests.support.node import path_with_node


def add_package(dsh: Dsh, profile: str = "headless") -> None:
    """Packed, and added to a fresh profile with scripts disabled."""
    home = dsh.home
    with_pnpm = {"PATH": path_with_node(home.env["PATH"])}
    package = home.root / "shim.tgz"
    home.execute(["pnpm", "pack", "--out", package], cwd=SHIM.parent, env=with_pnpm)
    add = [dsh.executable, "plugin", "--profile", profile, "add", package, "--ignore-scripts", "--offline"]
    home.execute(add, env=dsh.env | with_pnpm)
