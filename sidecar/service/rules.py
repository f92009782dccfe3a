"""Seeing what stands, and dropping some of it."""

from sidecar.backends.protocol import Recalled
from sidecar.model import contract
from sidecar.model.errors import NotFoundError
from sidecar.model.text import estimated_tokens
from sidecar.service.caller import Caller
from sidecar.service.ids import whole_id
from sidecar.service.operations import DropRule, ListRules, Standing
from sidecar.service.recall import injection


async def list_rules(caller: Caller, request: ListRules) -> Standing:
    scope = caller.scope(request)
    listed = await (await caller.library(scope)).rules(scope, caller.settings, caller.zone)
    given = injection(caller, Recalled(standing=listed.standing))
    return Standing(**dict(listed), given=given, tokens=estimated_tokens(listed.standing))


async def drop(caller: Caller, request: DropRule) -> contract.Rule:
    scope = caller.scope(request)
    library, name = await caller.library(scope), await whole_id(caller, scope, "id", request.id)
    await library.drop_rules(scope, contract.DropRules(ids=[name], dropped=request.dropped))
    if rule := next(
        (rule for rule in (await library.rules(scope, caller.settings, caller.zone)).rules if rule.id == name), None
    ):
        return rule
    raise NotFoundError(f"no rule here has the id {request.id}; `dsh-memory rules` shows the ids")
