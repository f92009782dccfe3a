"""The `dsh-memory` command."""

import io
import sys
from typing import cast

from sidecar.errors import SidecarError
from sidecar.text import printable


def main() -> None:
    # Memories are in any language, whatever the locale of a pipe says.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        # The parser would double the time of these two: dsh waits for the first, and prompts poll the second.
        if sys.argv[1:] == ["daemon"]:
            from sidecar.daemon.launch import run_in_background

            run_in_background()
        elif sys.argv[1:] in (["status"], ["status", "--json"]):
            from sidecar.cli.status import show_status

            show_status(as_json="--json" in sys.argv)
        else:
            from sidecar.cli.app import app

            app(prog_name="dsh-memory")
    except SidecarError as error:
        sys.exit(f"dsh-memory: {printable(str(error))}")
