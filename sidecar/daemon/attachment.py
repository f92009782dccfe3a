"""A client's settings, joined to their backend."""

from dataclasses import dataclass

from sidecar.config import Settings
from sidecar.daemon.channel import Channel


@dataclass(frozen=True)
class Attachment:
    settings: Settings
    channel: Channel
    binding: str
