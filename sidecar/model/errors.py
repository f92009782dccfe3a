"""Expected failures. Each message is one line for the user: the cause, then the remedy."""


class SidecarError(Exception):
    """Its message holds no conversation text and no credential, so it may be logged and shown."""


class InvalidRequestError(SidecarError):
    """A request is malformed. The message names the field."""


class NotFoundError(SidecarError):
    """No memory has that id, or is from that session."""


class ConflictError(SidecarError):
    def __init__(self) -> None:
        super().__init__("the memory was changed elsewhere since you opened it, so nothing was saved; open it again")


class NotAttachedError(SidecarError):
    """The caller has brought no settings, so it has no backend."""


class SettingsError(SidecarError):
    """The settings, or a variable that they need, cannot be used."""


class NotInstalledError(SettingsError):
    """dsh has no row of ours."""


class StorageError(SidecarError):
    """Our own files cannot be read or written just now."""


class UnsupportedError(SidecarError):
    """This backend cannot do that; the message says where to go instead."""
