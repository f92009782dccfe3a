"""The shim as a package, added with dsh's own command."""

import json

from tests.end_to_end.scene import FACT, QUESTION, recalled
from tests.support.dsh import Dsh
from tests.support.home import BUILTIN, PATIENT, SHIM, ThrowawayHome
from tests.support.host import Host
from tests.support.model import ScriptedModel
from tests.support.node import path_with_node


def test_the_packed_shim_needs_no_build_script(dsh: Dsh, home: ThrowawayHome, model: ScriptedModel) -> None:
    """Field case 8: it is added to a fresh profile with scripts disabled, and finds `dsh-memory` on PATH."""
    with_pnpm = {"PATH": path_with_node(home.env["PATH"])}
    package = home.root / "shim.tgz"
    home.execute(["pnpm", "pack", "--out", package], cwd=SHIM.parent, env=with_pnpm)
    add = [dsh.executable, "plugin", "--profile", "headless", "add", package, "--ignore-scripts", "--offline"]
    home.execute(add, env=with_pnpm)
    settings = [{"id": "memory-sidecar", "config": PATIENT | BUILTIN}]
    (home.path / "profiles" / "headless" / "cordis.patch.yml").write_text(json.dumps(settings))
    with Host(home, PATIENT | BUILTIN) as earlier:
        earlier.turn(FACT)

    assert dsh.headless(QUESTION).stderr == ""
    assert FACT in recalled(model)
