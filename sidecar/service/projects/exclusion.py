"""The setting `exclude`."""

import os
import sys
from pathlib import Path

from sidecar.model.scope import BY_REMOTE, workspace_id
from sidecar.model.settings import Settings
from sidecar.service.projects.checkouts import checkouts_under, repository_of
from sidecar.service.projects.remotes import name_of_path
from sidecar.system.home import normalized


def is_excluded(settings: Settings, cwd: str | None) -> bool:
    """By any name: as typed, through symlinks, or as a worktree of a repository there."""
    if not (settings.exclude and cwd):
        return False
    names = {normalized(cwd), Path(os.path.realpath(cwd)), repository_of(normalized(cwd))}
    roots = {Path(name) for root in settings.exclude for name in (root, os.path.realpath(root))}
    # macOS and Windows take any case for the same folder.
    spelled = str.casefold if sys.platform in ("darwin", "win32") else str
    return any(Path(spelled(str(name))).is_relative_to(spelled(str(root))) for name in names if name for root in roots)


def excluded_on_disk(settings: Settings) -> set[str]:
    """The workspaces that the excluded folders, and the repositories under them, would have."""
    found = set()
    for root in map(Path, settings.exclude):
        found |= {workspace_id(root), workspace_id(root.resolve())}
        for checkout in checkouts_under(root):
            names = checkout.remotes or [checkout.path]
            found.add(workspace_id(checkout.path))
            found |= {BY_REMOTE + (name if isinstance(name, str) else name_of_path(name)) for name in names}
    return found
