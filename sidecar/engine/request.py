"""Reading a request: its fields, its scope and who may make it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from email.message import Message
from typing import Any
from zoneinfo import ZoneInfo

from sidecar.engine.errors import RequestError

SURROGATE = re.compile("[\ud800-\udfff]")
_NEED_PERMISSION = {"export", "forget", "revise"}


@dataclass(frozen=True)
class Scope:
    """Whose memory. An absent agent or workspace is the empty string."""

    owner: str
    agent: str
    workspace: str


class Fields:
    """A JSON object whose getters refuse a wrong type with the contract's error code. Null counts as absent."""

    def __init__(self, value: object, code: str) -> None:
        if not isinstance(value, dict):
            raise RequestError(400, code, "Expected a JSON object.")
        self.values: dict[str, Any] = value
        self.code = code

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def invalid(self, key: str, expected: str, code: str | None = None) -> RequestError:
        return RequestError(400, code or self.code, f"Expected {key} to be {expected}.")

    def text(self, key: str, code: str | None = None, *, blank: bool = False) -> str:
        value = self.values.get(key)
        if not isinstance(value, str) or not (blank or value.strip()):
            raise self.invalid(key, "a string" if blank else "a non-empty string", code)
        return value

    def name(self, key: str, code: str | None = None) -> str:
        value = self.text(key, code)
        if SURROGATE.search(value):
            raise self.invalid(key, "valid Unicode", code)
        return value

    def optional_name(self, key: str, code: str | None = None) -> str | None:
        return self.name(key, code) if self.has(key) else None

    def names(self, key: str) -> list[str]:
        values = self.items(key)
        if not all(isinstance(value, str) and not SURROGATE.search(value) for value in values):
            raise self.invalid(key, "a list of strings")
        return values

    def items(self, key: str, code: str | None = None) -> list[Any]:
        value = self.values.get(key)
        if not isinstance(value, list):
            raise self.invalid(key, "a list", code)
        return value

    def choice(self, key: str, options: Collection[str], default: str, code: str | None = None) -> str:
        value = self.text(key, code) if self.has(key) else default
        if value not in options:
            raise self.invalid(key, f"one of {', '.join(options)}", code)
        return value

    def count(self, key: str, default: int) -> int:
        value = self.values[key] if self.has(key) else default
        if type(value) is not int or not 0 < value < 2**53:
            raise self.invalid(key, "a positive integer")
        return value

    def flag(self, key: str) -> bool:
        value = self.values[key] if self.has(key) else False
        if not isinstance(value, bool):
            raise self.invalid(key, "true or false")
        return value

    def instant(self, key: str) -> datetime:
        """The given time in UTC, or now."""
        if not self.has(key):
            return datetime.now(UTC)
        try:
            moment = datetime.fromisoformat(self.values[key])
            if moment.tzinfo and 1900 < moment.year < 3000:
                return moment.astimezone(UTC)
        except (TypeError, ValueError):
            pass
        raise self.invalid(key, "an RFC 3339 time", "invalid_temporal_context")

    def stamp(self, key: str) -> str:
        """The given time as it was written if that is in UTC, so that records come back unchanged."""
        moment = self.instant(key)
        if self.has(key) and self.text(key).endswith(("Z", "+00:00")):
            return self.name(key)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def zone(self, key: str) -> tzinfo | None:
        try:
            return ZoneInfo(self.values[key]) if self.has(key) else None
        except (TypeError, ValueError, KeyError, OSError):
            raise self.invalid(key, "an IANA time zone", "invalid_temporal_context") from None


class Request(Fields):
    def __init__(self, body: bytes) -> None:
        try:
            super().__init__(json.loads(body), "invalid_json_body")
        except (ValueError, RecursionError):
            raise RequestError(400, "invalid_json_body", "Expected a JSON object.") from None
        self.code = "invalid_request"
        fields = Fields(self.values.get("scope"), "invalid_scope")
        optional = ("tenantId", "workspaceId", "agentId", "sessionId")
        self.ids = {key: fields.name(key) for key in ("userId", *optional) if key == "userId" or key in fields.values}
        owner = json.dumps([self.ids.get("tenantId"), self.ids["userId"]])
        self.scope = Scope(owner, self.ids.get("agentId", ""), self.ids.get("workspaceId", ""))
        self.session = self.ids.get("sessionId")

    def authorize(self, operation: str, headers: Message) -> None:
        """The caller, named in headers or in the body, must be the one whose scope this is."""
        if "x-goodmemory-user-id" in headers:
            caller: dict[str, Any] = {
                f"{key}Id": headers.get(f"x-goodmemory-{key}-id") for key in ("user", "tenant", "workspace")
            }
            allowed = [name.strip() for name in headers.get("x-goodmemory-operations", "").split(",")]
        elif isinstance(self.values.get("caller"), dict):
            caller = self.values["caller"]
            named = caller.get("authorizedOperations")
            allowed = named if isinstance(named, list) else [named]
        else:
            raise RequestError(401, "caller_required", "The request names no caller.")
        for key in ("userId", "tenantId", "workspaceId"):
            if caller.get(key) != self.ids.get(key):
                raise RequestError(403, "scope_not_authorized", f"The caller's {key} must match the scope's.")
        if operation in _NEED_PERMISSION and operation not in allowed and "*" not in allowed:
            raise RequestError(403, "operation_not_authorized", f"The caller is not authorized to {operation}.")
