"""How memory is doing for a caller."""

from sidecar.service.caller import Caller
from sidecar.service.operations import Backends, CheckHealth, Recalls, RecentTurns


async def check_health(caller: Caller, _request: CheckHealth) -> Backends:
    statuses = await caller.service.backends.statuses()
    backend = statuses.pop(caller.destination.key)
    return Backends(backend=backend, others=[other for other in statuses.values() if other.backlog])


async def recent_turns(caller: Caller, request: RecentTurns) -> Recalls:
    return Recalls(turns=caller.service.given.recent(caller.destination.key, request.session))
