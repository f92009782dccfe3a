"""From a client's settings and variables to a backend, shared with whoever else uses it."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sidecar.backends import http
from sidecar.backends.bridge.backend import BridgeBackend, External, Source
from sidecar.backends.bridge.wire import Bridge
from sidecar.backends.memoryrouter.backend import MemoryRouter
from sidecar.backends.protocol import Backend
from sidecar.backends.supervision.launch import BUN_VARIABLE, NETWORK_VARIABLES, inherited, launch_variables, providers
from sidecar.backends.supervision.supervisor import Supervisor
from sidecar.daemon.store import Store
from sidecar.delivery.destination import Channel, Recipe
from sidecar.delivery.registry import Identity
from sidecar.model.errors import SettingsError, SidecarError, StorageError
from sidecar.model.settings import (
    BridgeSettings,
    ExternalSettings,
    ManagedSettings,
    RouterSettings,
    Settings,
    dump_settings,
    parse_settings,
)
from sidecar.system.home import Home

# Several dsh processes reload an edited row at about the same time.
RELOAD_SECONDS = 3

Variables = Mapping[str, str]


class NoKeyError(SettingsError):
    """MemoryRouter without a key: a warning, not a failed activation."""


def needed_variables(settings: Settings) -> tuple[str, ...]:
    if isinstance(settings, ManagedSettings):
        return launch_variables(settings)
    credential = settings.token_env if isinstance(settings, ExternalSettings) else settings.api_key_env
    return (credential, *NETWORK_VARIABLES)


class Channels:
    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._store = home, store
        self._session = http.new_session()
        self._channels: dict[str, Channel] = {}
        self._changing = asyncio.Lock()

    async def open(self, settings: Settings, variables: Variables, *, check: bool) -> tuple[Channel, str]:
        """The channel, held until `holders` is lowered, and the binding. `check` is the activation check."""
        identity = self._identify(settings, variables)
        binding = self._store.registry.bind(identity, dump_settings(settings))
        if isinstance(settings, ManagedSettings):
            return await self._open_managed(identity, settings, inherited(settings, variables), check), binding
        return await self._open_remote(identity, settings, variables, check), binding

    async def resume(self, key: str) -> None:
        """Deliver a backlog with no client there, if that takes no credential."""
        if channel := self._channels.get(key):
            channel.backend.start()
            channel.courier.resume()
        elif restart := self._store.registry.restart(key):
            with contextlib.suppress(SidecarError):
                channel, _ = await self.open(parse_settings(restart["settings"]), restart["variables"], check=False)
                channel.holders -= 1

    def emptied(self, keys: Iterable[str]) -> None:
        """Items were taken from these backends' queues. One with nothing left has nothing to complain of."""
        statuses = self._store.registry.statuses()
        for key in keys:
            if statuses[key]["pending"] or statuses[key]["parked"]:
                continue
            if (channel := self._channels.get(key)) and not channel.cannot_start:
                channel.recovered()
            elif not channel:
                self._store.registry.set_error(key, None)

    async def statuses(self) -> dict[str, dict[str, Any]]:
        live = {key: await channel.status() for key, channel in list(self._channels.items())}
        return {key: status | live.get(key, {}) for key, status in self._store.registry.statuses().items()}

    async def close(self, drain_seconds: float) -> None:
        async with self._changing:
            await asyncio.gather(*(channel.close(drain_seconds) for channel in self._channels.values()))
        await self._session.close()

    def _identify(self, settings: Settings, variables: Variables) -> Identity:
        if isinstance(settings, ManagedSettings):
            return Identity("managed", settings.engine, os.path.realpath(settings.database(self._home)))
        if isinstance(settings, ExternalSettings):
            return Identity("external", None, settings.base_url)
        fingerprint = hashlib.sha256(_credential(settings, variables).encode(errors="replace")).hexdigest()[:12]
        return Identity("memoryrouter", None, f"{settings.base_url} (key {fingerprint})")

    async def _open_managed(
        self, identity: Identity, settings: ManagedSettings, variables: Variables, check: bool
    ) -> Channel:
        essence = (settings.bridge_command, settings.embedding_model, providers(variables), variables.get(BUN_VARIABLE))
        recipe = Recipe(essence, (settings, variables))
        deadline = asyncio.get_running_loop().time() + RELOAD_SECONDS
        while not (channel := await self._claim_managed(identity, settings, variables, recipe, check)):
            if asyncio.get_running_loop().time() > deadline:
                raise SettingsError(
                    f"{identity.target} is in use with another bridgeCommand, embeddingModel or GOODMEMORY_ variables; "
                    "make them agree, close the other dsh, or set another databasePath"
                )
            await asyncio.sleep(0.05)
        try:
            if check:
                await channel.backend.check()
        except BaseException:
            channel.holders -= 1
            raise
        return channel

    async def _claim_managed(
        self, identity: Identity, settings: ManagedSettings, variables: Variables, recipe: Recipe, strict: bool
    ) -> Channel | None:
        """None while others hold it with conflicting settings."""

        def make(channel: Channel) -> Backend:
            def changed(error: SidecarError | None) -> None:
                channel.note("bridge", error) if error else channel.recovered()

            supervisor = Supervisor(self._home, settings, variables, self._session, changed)
            # Provider variables hold a key, and a bridge started without them would store differently.
            restart = {"settings": dump_settings(settings), "variables": dict(variables)}
            self._store.registry.set_restart(identity.key, None if providers(variables) else restart)
            return self._bridge_backend(identity, supervisor, settings)

        async with self._changing:
            if not (channel := self._channels.get(identity.key)):
                channel = self._add(identity, make, recipe)
            elif channel.recipe != recipe:
                conflicts = channel.recipe.essence != recipe.essence
                if channel.cannot_start or (conflicts and not channel.holders):
                    backend = make(channel)
                    await channel.backend.close()
                    channel.adopt(backend, recipe)
                elif conflicts and strict:
                    return None
            channel.backend.start()
            channel.holders += 1
            return channel

    async def _open_remote(
        self, identity: Identity, settings: ExternalSettings | RouterSettings, variables: Variables, check: bool
    ) -> Channel:
        seconds = settings.request_timeout_ms if isinstance(settings, ExternalSettings) else settings.store_timeout_ms
        recipe = Recipe((dict(variables), seconds, settings.allow_insecure_http))
        channel = self._channels.get(identity.key)
        same = channel is not None and channel.recipe == recipe
        backend = channel.backend if channel and same else self._remote_backend(identity, settings, variables)
        if check:
            await backend.check()
        channel = self._channels.get(identity.key) or self._add(identity, lambda _: backend, recipe)
        if channel.backend is backend:
            if check:
                channel.courier.resume()
        # MemoryRouter's activation check proves nothing, so it counts only if nobody relies on the present way.
        elif check and (isinstance(settings, ExternalSettings) or not channel.holders):
            channel.adopt(backend, recipe)
        else:
            await channel.offer(backend, recipe)
        channel.holders += 1
        return channel

    def _remote_backend(
        self, identity: Identity, settings: ExternalSettings | RouterSettings, variables: Variables
    ) -> Backend:
        token = _credential(settings, variables)
        endpoint = http.remote(
            self._session, settings.base_url, token, variables, allow_insecure=settings.allow_insecure_http
        )
        if isinstance(settings, RouterSettings):
            return MemoryRouter(endpoint, settings)
        bridge = Bridge(endpoint, f"{settings.base_url} refused the token in {settings.token_env}; correct it")
        return self._bridge_backend(identity, External(bridge, settings.request_timeout_ms / 1000), settings)

    def _bridge_backend(self, identity: Identity, source: Source, settings: BridgeSettings) -> Backend:
        def on_slow(scope: str) -> None:
            with contextlib.suppress(StorageError):
                self._store.registry.add_slow_scope(identity.key, scope)

        return BridgeBackend(source, settings, self._store.registry.slow_scopes(identity.key), on_slow)

    def _add(self, identity: Identity, make: Callable[[Channel], Backend], recipe: Recipe) -> Channel:
        channel = self._channels[identity.key] = Channel(self._store, identity, make, recipe)
        channel.courier.revive()
        return channel


def _credential(settings: ExternalSettings | RouterSettings, variables: Variables) -> str:
    where = "in the environment or in $DSH_HOME/.env"
    if isinstance(settings, RouterSettings):
        if key := (settings.api_key or "").strip() or variables.get(settings.api_key_env, "").strip():
            return key
        raise NoKeyError(f"memory is off, since MemoryRouter has no key; set {settings.api_key_env} {where}")
    if token := variables.get(settings.token_env, "").strip():
        return token
    raise SettingsError(f"the bridge's token is missing; set {settings.token_env} {where}")
