"""Real git repositories, untouched by this machine's own configuration."""

import os
import subprocess
import uuid
from pathlib import Path


def git(folder: Path, *arguments: str | Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings = ("user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always")
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    subprocess.run(
        command, cwd=folder, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}, check=True, capture_output=True
    )


def repository(folder: Path, remote: str | None = None) -> Path:
    """With one commit of its own. The remote is never contacted."""
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", str(uuid.uuid4()))
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
