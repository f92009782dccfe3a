"""What an operation works with, and who asks for it."""

from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from sidecar.backends.protocol import Library
from sidecar.delivery.destination import Destination
from sidecar.delivery.ledgers import Ledgers
from sidecar.delivery.pool import BackendPool
from sidecar.model.errors import NotAttachedError, SidecarError
from sidecar.model.scope import Scope
from sidecar.model.settings import Settings
from sidecar.model.turn import Session
from sidecar.service.operations import Scoped
from sidecar.service.workspaces import Workspaces, is_excluded
from sidecar.system.home import Home

BARRIER_SECONDS = 2


class Service:
    def __init__(self, home: Home, ledgers: Ledgers) -> None:
        self.home = home
        self.outbox, self.registry, self.given = ledgers.outbox, ledgers.registry, ledgers.given
        self.removed = ledgers.removed
        self.backends = BackendPool(home, ledgers)
        self.workspaces = Workspaces(home, ledgers.registry)
        # How many operations have changed what is stored.
        self.changes = 0


@dataclass(frozen=True)
class Attachment:
    """A client's settings, joined to their backend."""

    settings: Settings
    destination: Destination
    binding: str


@dataclass(frozen=True)
class Caller:
    """Without an attachment it can only look after the queue. `inside` is the dsh session that it speaks from."""

    service: Service
    attachment: Attachment | None
    cwd: str | None = None
    inside: Session | None = None
    zone: ZoneInfo | None = None

    @property
    def session(self) -> str | None:
        return self.inside.id if self.inside else None

    @property
    def settings(self) -> Settings:
        return self.attached().settings

    @property
    def destination(self) -> Destination:
        return self.attached().destination

    def attached(self) -> Attachment:
        if not self.attachment:
            raise NotAttachedError("memory is not active for this client; run `dsh-memory doctor`")
        return self.attachment

    @property
    def is_excluded(self) -> bool:
        return any(
            is_excluded(self.settings, folder) for folder in (self.cwd, *(self.inside.visited if self.inside else ()))
        )

    def require_included(self) -> None:
        if self.is_excluded:
            raise SidecarError("this folder is kept out of memory; the setting `exclude` says so")

    def scope(self, request: Scoped | None = None) -> Scope:
        scope = self.service.workspaces.scope(self.settings, self.cwd, self.session)
        chosen = request and "workspace" in request.model_fields_set
        return replace(scope, workspace=request.workspace) if request and chosen else scope

    async def library(self, scope: Scope) -> Library:
        """Once the scope's waiting writes are in it."""
        await self.destination.courier.barrier(scope.key, BARRIER_SECONDS)
        return await self.destination.backend.library()
