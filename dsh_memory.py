"""The `dsh-memory` command starts here, since a project on PYTHONPATH may have a `sidecar` of its own."""

import os
import sys


def main() -> None:
    if named := os.environ.get("PYTHONPATH"):
        sys.path.sort(key={os.path.abspath(folder) for folder in named.split(os.pathsep)}.__contains__)  # noqa: PTH100
    from sidecar.frontends import cli

    cli.main()
