"""`ui`: a one-time link to the web page."""

import sys
from typing import Annotated

import typer

from sidecar.frontends.cli.shared import Profile, attached


def ui(
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
    profile: Profile = None,
) -> None:
    """See, search and correct memories in your browser."""
    import webbrowser

    with attached(profile) as client:
        link = client.connection.call("ui", {"cwd": client.cwd})
    print(link["url"], flush=True)
    print(f"The link works once, within {link['seconds'] // 60} minutes.", file=sys.stderr)
    if not no_open and not webbrowser.open(link["url"]):
        print("No browser could be opened; paste the link into one on this machine.", file=sys.stderr)
