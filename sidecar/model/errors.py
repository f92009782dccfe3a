"""Expected failures. Each message is one line for the user: the cause, then the remedy."""


class SidecarError(Exception):
    """Its message holds no conversation text and no credential, so it may be logged and shown."""


class InvalidRequestError(SidecarError):
    """A request is malformed. The message names the field."""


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
