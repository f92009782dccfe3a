"""Recognising folders from one look to the next, and noting the moves that follow when one's project changes."""

import secrets
import socket
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from sidecar.delivery.folders import Folder, Folders
from sidecar.delivery.moves import UNLABELLED, Move, Moves
from sidecar.model.errors import SidecarError
from sidecar.model.scope import BY_PATH, BY_REMOTE, workspace_id
from sidecar.model.settings import Settings
from sidecar.model.text import storable
from sidecar.service.projects import marks
from sidecar.service.projects.checkouts import Checkout, checkout_of, is_folder, tree_of
from sidecar.service.projects.exclusion import is_excluded
from sidecar.service.projects.remotes import name_of_path


class Tracker:
    """Use it inside `Folders.changing`. An excluded folder is never looked at, so nothing moves out of one."""

    def __init__(self, folders: Folders, moves: Moves, settings: Settings) -> None:
        self._folders, self._moves, self._settings = folders, moves, settings
        self._visiting: set[Path] = set()
        self._unplaced: set[int] = set()

    def look(self, real: Path) -> Folder:
        """The work tree around a directory, or a folder inside it that was once by itself or is split off."""
        folder = self._visit(checkout_of(real))
        for path in [path for path in (*reversed(real.parents), real) if folder.path in path.parents]:
            folder = self._inner(folder, path) or folder
        return folder

    def adopt(self, real: Path, workspace: str) -> None:
        """Merges a workspace that was named after this directory into the directory's project."""
        folder = self._exactly(real)
        if not self.is_taken(workspace):
            self._moves.add(Move(workspace, folder.workspace, UNLABELLED, folder.label))

    def split(self, real: Path) -> Folder:
        folder = self._exactly(real)
        if folder.is_alone:
            raise SidecarError(f"{real} has a workspace of its own already; split off the folders that share it")
        folder = self._assign(replace(folder, is_split=True), None)
        self._look_inside(folder)
        return folder

    def join(self, real: Path) -> Folder:
        if not (folder := self.look(real)).is_split:
            raise SidecarError(f"{real} is not split off; `dsh-memory workspaces` shows where it belongs")
        self._folders.save(replace(folder, is_split=False))
        return self.look(real)

    def is_taken(self, workspace: str) -> bool:
        """An id that stood for one folder never stands for another."""
        return self._folders.uses(workspace) or self._moves.has_emptied(workspace)

    def _exactly(self, real: Path) -> Folder:
        around = self.look(real)
        if around.path == real:
            return around
        folder = self._create(Checkout(real, marks.inode_mark(real)))
        return self._follow(folder, around)

    def _visit(self, checkout: Checkout) -> Folder:
        known = self._recognise(checkout)
        if known and checkout.is_broken:
            return self._folders.save(known)
        folder = replace(known or self._create(checkout), **_marks(checkout))
        self._visiting.add(checkout.path)
        try:
            folder = self._place(folder, checkout)
        finally:
            self._visiting.remove(checkout.path)
        if checkout.is_repository != bool(known and known.is_repository):
            self._look_inside(folder)
        return folder

    def _look_inside(self, folder: Folder) -> None:
        for inner in self._folders.under(folder.path):
            if not inner.is_repository and is_folder(inner.path) and self._admits(inner.path):
                self.look(inner.path)

    def _place(self, folder: Folder, checkout: Checkout) -> Folder:
        """Of several remotes without an `origin`, only the one that it went by before counts."""
        remotes = checkout.remotes
        remote = next((each for each in remotes if len(remotes) == 1 or storable(str(each)) == folder.remote), None)
        before, folder = folder.remote, replace(folder, remote=storable(str(remote)) if remote else None)
        if isinstance(remote, str):
            return self._follow(folder, BY_REMOTE + remote)
        if not (source := checkout.main or remote):
            return self._follow(folder, BY_REMOTE + name_of_path(folder.path) if checkout.is_bare else None)
        # Git tries both.
        found = next((path for path in (source, Path(f"{source}.git")) if tree_of(path)), None)
        if found and self._admits(found):
            other = checkout_of(found)
            if other.path in self._visiting:
                # They are each other's remotes, so one of them has to lead, and always the same one.
                return self._follow(folder, BY_REMOTE + name_of_path(min(self._visiting)))
            return self._follow(folder, self._visit(other))
        if not found and before == folder.remote and folder.workspace:
            return self._folders.save(folder)
        return self._follow(folder, BY_REMOTE + name_of_path(source))

    def _recognise(self, checkout: Checkout) -> Folder | None:
        present = self._folders.at(checkout.path)
        same = [each for each in self._folders.with_inode(checkout.inode) if not _is_replaced(each, checkout)]
        if present and present in same:
            return present
        # Two mounts can show one folder at two paths at once.
        known = next(filter(_has_left, same), None)
        if present and not known and _is_restored(present, checkout):
            return present
        copies = [each for each in self._folders.with_history(checkout.history) if _is_as_old(each, checkout)]
        known = known or next(filter(_has_left, copies), None)
        if present:
            self._vacate(present)
        return known and self._relocate(self._folders.get(known.id), checkout.path)

    def _vacate(self, folder: Folder) -> None:
        for each in (folder, *self._parts(folder)):
            self._folders.save(replace(each, is_displaced=True))

    def _relocate(self, folder: Folder, path: Path) -> Folder:
        for part in self._parts(folder):
            if not self._folders.at(moved := path / part.path.relative_to(folder.path)):
                self._arrive(part, moved)
        return self._arrive(folder, path)

    def _parts(self, tree: Folder) -> list[Folder]:
        """The directories of a work tree that are known by themselves."""
        followers = self._folders.following(tree)
        nearest = [each for each in followers if not each.is_repository and tree.path in each.path.parents]
        return [part for each in nearest for part in (each, *self._parts(each))]

    def _create(self, checkout: Checkout) -> Folder:
        """It starts in the workspace that its path had before, whose records without a folder count as its own."""
        named = workspace_id(checkout.path)
        own = None if self.is_taken(named) else named
        folder = Folder(self._folders.next_id(), checkout.path, "", own or "", own, **_marks(checkout))
        self._unplaced.add(folder.id)
        return self._arrive(folder, checkout.path, since=(marks.birth(checkout.path) or time.time_ns()) / 1e9)

    def _arrive(self, folder: Folder, path: Path, since: float | None = None) -> Folder:
        label = self._folders.add_stay(folder, path, f"{socket.gethostname()}:{path}", since or time.time())
        return self._folders.save(replace(folder, path=path, label=label, is_displaced=False))

    def _inner(self, around: Folder, path: Path) -> Folder | None:
        inode = marks.inode_mark(path)
        if not (folder := self._folders.at(path)):
            moved = next(filter(_has_left, self._folders.with_inode(inode)), None)
            if not (folder := moved and self._relocate(moved, path)):
                return None
        elif folder.is_repository and folder.inode != inode:
            self._vacate(folder)
            return None
        return self._follow(replace(folder, remote=None, **_marks(Checkout(path, inode))), around)

    def _follow(self, folder: Folder, project: Folder | str | None) -> Folder:
        leader, workspace = (project.id, project.workspace) if isinstance(project, Folder) else (None, project)
        return self._assign(replace(folder, leader=leader), None if folder.is_split else workspace)

    def _assign(self, folder: Folder, workspace: str | None) -> Folder:
        """None gives it a workspace of its own. Such a one goes along whole; of a shared one, what was made here."""
        old, own, is_new = folder.workspace, folder.own, folder.id in self._unplaced
        self._unplaced.discard(folder.id)
        if workspace is None:
            workspace = own = own or BY_PATH + secrets.token_hex(32)
        if old and old != workspace:
            if old == own:
                self._moves.add(Move(old, workspace, UNLABELLED if is_new else None, folder.label))
                own = None
            else:
                self._moves.add(Move(old, workspace, self._folders.labels(folder)))
        folder = self._folders.save(replace(folder, workspace=workspace, own=own))
        if old != workspace:
            for follower in (*self._folders.following(folder), *self._earlier_clones(folder, old)):
                if follower.workspace == old and not follower.is_split and self._admits(follower.path):
                    self._assign(follower, workspace)
        return folder

    def _earlier_clones(self, folder: Folder, workspace: str) -> list[Folder]:
        """To its user, a project that was deleted and cloned again at the same path is the same folder."""
        earlier = [each for each in self._folders.displaced(folder.path) if each.workspace == workspace]
        return [each for each in earlier if each.remote and not each.is_alone]

    def _admits(self, path: Path) -> bool:
        return not is_excluded(self._settings, str(path))


def _marks(checkout: Checkout) -> dict[str, Any]:
    return {name: getattr(checkout, name) for name in ("inode", "is_repository", "history", "made", "configured")}


def _has_left(folder: Folder) -> bool:
    """Whether it is no longer where it was seen last."""
    if folder.is_displaced or not is_folder(folder.path):
        return True
    if folder.path.resolve() != folder.path:
        return True
    if folder.inode and folder.inode == marks.inode_mark(folder.path, folder.made):
        return False
    now = checkout_of(folder.path)
    return not (now.path == folder.path and now.history and now.history == folder.history)


def _is_replaced(folder: Folder, checkout: Checkout) -> bool:
    """It was emptied, and another project was cloned into it."""
    is_new = folder.is_repository and checkout.was_cloned and checkout.made != folder.made
    return is_new and checkout.history != folder.history and not _has_same_remote(folder, checkout)


def _is_restored(folder: Folder, checkout: Checkout) -> bool:
    """Whether a new inode at a known path holds the same thing, as after a restore or on some mounts."""
    if folder.is_repository and checkout.is_repository:
        if checkout.is_broken:
            return True
        if checkout.history and checkout.history == folder.history:
            return _is_as_old(folder, checkout) or _has_same_remote(folder, checkout)
        return checkout.made == folder.made and bool(checkout.made or not folder.history)
    if folder.inode and checkout.inode and folder.is_repository != checkout.is_repository:
        return False
    # A folder without git has nothing else to go by, so its path decides unless the other one turns up.
    return not (folder.inode and marks.renamed_beside(folder.path, folder.inode))


def _has_same_remote(folder: Folder, checkout: Checkout) -> bool:
    return folder.remote in [*map(str, checkout.remotes)] if folder.remote else not checkout.remotes


def _is_as_old(folder: Folder, checkout: Checkout) -> bool:
    """A script makes the same first commit in many repositories within a second. An archive keeps whole seconds."""
    return checkout.made in (folder.made, folder.made and folder.made // 10**9 * 10**9)
