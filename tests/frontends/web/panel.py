"""The real dsh's web UI."""

import re
from pathlib import Path

from tests.support.dsh import Dsh, RunningDsh

PICKER = Path(__file__).with_name("picker.mjs")


def start_web(dsh: Dsh) -> tuple[RunningDsh, str]:
    """With the link that logs in."""
    running = dsh.start("web", env={"NODE_OPTIONS": f"--import={PICKER}"}).ready()
    running.child.wait_for(lambda: "dsh web: " in running.child.stdout, "dsh's link")
    return running, re.findall(r"dsh web: (\S+)", running.child.stdout)[0]
