"""The base contract's requests. Keys that only GoodMemory uses are ignored."""

import json
import time
from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator

from sidecar.model.message import Message, Name
from sidecar.model.record import Kind, Record, instant
from sidecar.model.scope import Scope


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _in_utc(written: str) -> str:
    """A time in UTC stays as it was written, so that records come back unchanged."""
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        moment = None
    if not (moment and moment.tzinfo and 1900 < moment.year < 3000):
        raise ValueError("must be an RFC 3339 time")
    converted = moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return written if written.endswith(("Z", "+00:00")) else converted


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (TypeError, ValueError, KeyError, OSError):
        raise ValueError("must be an IANA time zone") from None


Output = Literal["json", "markdown", "system_prompt_fragment", "developer_prompt_fragment"]
Text = Annotated[str, AfterValidator(_not_blank)]
Time = Annotated[Name, AfterValidator(_in_utc), Field(default_factory=lambda: instant(time.time()))]


class Strict(Message):
    model_config = ConfigDict(strict=True)


class Ids(Strict):
    """A null is refused, since an absent field widens what is exported or erased."""

    user_id: Name
    tenant_id: Name = ""
    workspace_id: Name = ""
    agent_id: Name = ""
    session_id: Name = ""
    parent_workspace_ids: list[Name] = Field(default_factory=list, max_length=32)
    _owner: str | None = None

    def kept_under(self, owner: str) -> Self:
        self._owner = owner
        return self

    @property
    def scope(self) -> Scope:
        owner = self._owner or json.dumps([self.tenant_id or None, self.user_id])
        return Scope(owner, self.workspace_id or None, self.agent_id or None, parents=tuple(self.parent_workspace_ids))


class Scoped(Strict):
    scope: Ids


class Reader(Strict):
    timezone: Annotated[ZoneInfo, PlainValidator(_zone)] | None = None
    max_tokens: int = Field(1024, gt=0, lt=2**53)


class Recall(Reader):
    query: Text
    strategy: Literal["auto", "rules-only", "hybrid"] = "auto"
    retrieval_profile: Literal["general_chat", "coding_agent"] = "coding_agent"
    output: Output = "system_prompt_fragment"
    reference_time: Time
    exclude: list[str] = Field(default_factory=list)
    standing: bool = False
    mid_session: bool = False


class Said(Strict):
    role: Text
    content: str
    observed_at: Time


class Remember(Strict):
    mode: Literal["sync", "async"] = "sync"
    idempotency_key: Name | None = None
    messages: list[Said]
    memory_id: Name | None = None
    kind: Kind = "exchange"
    folder: Name | None = None


class Feedback(Strict):
    signal: Text
    idempotency_key: Name
    observed_at: Time


class Target(Strict):
    memory_id: Name


class Revision(Strict):
    content: Text


class Revise(Strict):
    target: Target
    revision: Revision


class NewRecord(Record):
    id: Name
    kind: Kind = "exchange"
    at: Time
    edited_at: Annotated[Name, AfterValidator(_in_utc)] | None = None
    session: Name | None = None


class NewRecords(Strict):
    """The contract's `Records`, checked more closely."""

    records: list[NewRecord]
