"""The daemon's backend half in the test's own process, with real bridges and a real outbox."""

import asyncio
import secrets
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from sidecar.backends.protocol import Recalled
from sidecar.daemon.attachment import Attachment
from sidecar.daemon.store import Store
from sidecar.delivery.outbox import Item
from sidecar.delivery.pool import Channels, needed_variables
from sidecar.dsh.fold import Exchange, instant
from sidecar.model.settings import parse_settings
from sidecar.model.untyped import Record
from sidecar.service.capture import Intake
from sidecar.service.memories import Memories
from sidecar.service.recall import look_up
from sidecar.service.workspaces import Scope
from tests.support.home import Json, ThrowawayHome
from tests.support.waiting import PATIENCE_SECONDS, wait_until

T = TypeVar("T")


async def until(condition: Callable[[], T | None]) -> T:
    """`wait_until` that lets the event loop turn, and asks on it."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        pause = 0.005
        while not (value := condition()):
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 0.1)
        return value


def files_with(folder: Path, text: str) -> list[Path]:
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


class Rig:
    def __init__(self, home: ThrowawayHome) -> None:
        self.home = home
        home.files.prepare()
        self.store = Store(home.files.outbox)
        self.channels = Channels(home.files, self.store)

    async def attach(self, config: Json, *, check: bool = True, **variables: str) -> "Client":
        settings, everything = parse_settings(config), self.home.env | variables
        needed = {name: everything[name] for name in needed_variables(settings) if name in everything}
        return Client(self, Attachment(settings, *await self.channels.open(settings, needed, check=check)))

    async def restart(self) -> None:
        await self.channels.close(0)
        self.channels = Channels(self.home.files, self.store)

    async def close(self) -> None:
        await self.channels.close(0)
        self.store.close()


class Client:
    def __init__(self, rig: Rig, attachment: Attachment) -> None:
        self.rig, self.attachment, self.channel = rig, attachment, attachment.channel

    def scope(self, folder: str = "project", session: str | None = None) -> Scope:
        home = self.rig.home
        return Intake(home.files, self.rig.store).scope(self.attachment.settings, str(home.folder(folder)), session)

    def memories(self, folder: str = "project") -> Memories:
        return Memories(self.rig.store, self.attachment, self.scope(folder))

    def queue(self, user: str, assistant: str = "Noted.", *, folder: str = "project", session: str = "first") -> str:
        """A turn; without `user`, a continuation. Returns its id, from which those of its messages derive."""
        identity, scope = secrets.token_hex(8), self.scope(folder, session)
        record = Record(
            id=identity,
            kind="exchange" if user else "continuation",
            at=instant(time.time()),
            workspace=None,
            session=session,
            user=user,
            assistant=assistant,
        )
        exchange = Exchange(record, {"user": f"{identity}-said", "assistant": f"{identity}-answered"})
        self.rig.store.outbox.add(self.channel.key, [(scope, exchange)], live=True)
        self.channel.courier.wake(scope.key)
        return identity

    async def say(self, user: str, assistant: str = "Noted.", **where: str) -> str:
        identity = self.queue(user, assistant, **where)
        await self.settled()
        return identity

    async def settled(self) -> None:
        await until(lambda: all(item.parked for item in self.backlog))

    @property
    def backlog(self) -> list[Item]:
        return [item for item in self.rig.store.outbox.waiting() if item.backend == self.channel.key]

    async def recall(
        self, text: str, had: Collection[str] = (), *, folder: str = "project", session: str = "later"
    ) -> Recalled:
        return await look_up(self.attachment, self.scope(folder, session), session, text, had)

    async def listed(self, folder: str = "project", *, everywhere: bool = False) -> dict[str, str]:
        """Ids by text, oldest first."""
        page = await self.memories(folder).page({"allWorkspaces": everywhere, "oldestFirst": True})
        return {record["user"]: record["id"] for record in page["records"]}

    async def status(self) -> Json:
        return (await self.rig.channels.statuses())[self.channel.key]

    def leave(self) -> None:
        self.channel.holders -= 1


def wait_for_status(home: ThrowawayHome, condition: Callable[[Json], object], what: str) -> Json:
    """The first backend that meets the condition, from the real command."""
    return wait_until(lambda: next(filter(condition, home.status()["backends"]), None), what)
