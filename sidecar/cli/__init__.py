"""The `dsh-memory` command."""

import sys

from sidecar.errors import SidecarError
from sidecar.text import printable


def main() -> None:
    try:
        # dsh waits for this one, so it does without the argument parser.
        if sys.argv[1:] == ["daemon"]:
            from sidecar.daemon.launch import run_in_background

            run_in_background()
        else:
            from sidecar.cli.app import app

            app(prog_name="dsh-memory")
    except SidecarError as error:
        sys.exit(f"dsh-memory: {printable(str(error))}")
