"""A client's settings, joined to their backend."""

from dataclasses import dataclass

from sidecar.delivery.destination import Channel
from sidecar.model.settings import Settings


@dataclass(frozen=True)
class Attachment:
    settings: Settings
    channel: Channel
    binding: str
