"""Sharing a project with the other members of a team's server."""

import time

from sidecar.backends.protocol import Team
from sidecar.model import contract
from sidecar.model.errors import UnsupportedError
from sidecar.model.record import instant
from sidecar.model.scope import GLOBAL, NO_FOLDER, Scope
from sidecar.service.caller import Caller
from sidecar.service.operations import Scoped, Share, ShowSharing, Unshare


async def show(caller: Caller, request: ShowSharing) -> contract.Sharing:
    team, scope = await _project(caller, request)
    return await team.sharing(scope)


async def share(caller: Caller, request: Share) -> contract.Sharing:
    team, scope = await _project(caller, request)
    return await team.share(scope, contract.Share(past=request.past, now=instant(time.time())))


async def unshare(caller: Caller, request: Unshare) -> contract.Sharing:
    team, scope = await _project(caller, request)
    return await team.unshare(scope)


async def _project(caller: Caller, request: Scoped) -> tuple[Team, Scope]:
    scope = caller.scope(request)
    if not isinstance(library := await caller.library(scope), Team):
        raise UnsupportedError(
            "this backend has no members to share with; that takes `mode: external` to a `dsh-memory bridge --database`"
        )
    if scope.workspace in (None, GLOBAL, NO_FOLDER):
        raise UnsupportedError(
            "only a project can be shared, and these settings give this folder no workspace of its own"
        )
    return library, scope
