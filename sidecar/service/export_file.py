"""Reading a file from `dsh-memory export`, as it is after people and their editors have had it."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from sidecar.model.errors import SidecarError
from sidecar.model.message import Name
from sidecar.model.record import Kind, Record, instant
from sidecar.model.settings import MOST_STORED_CHARS
from sidecar.model.text import storable

Side = Annotated[str, Field(max_length=MOST_STORED_CHARS)]


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Annotated[str, Field(pattern=r"^\S{1,200}$")]
    kind: Kind
    at: Annotated[AwareDatetime, Field(ge=datetime.fromtimestamp(0, UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))]
    workspace: Name | None = None
    session: Name | None = None
    user: Side = ""
    assistant: Side = ""
    author: Literal["user", "assistant"] = "user"

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.user + self.assistant).strip():
            raise ValueError("it has neither user nor assistant text")
        return self


def read_records(file: Path) -> Iterator[Record]:
    try:
        with file.open(encoding="utf-8-sig", errors="surrogateescape") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _record(line, f"{file}, line {number}")
    except OSError as error:
        raise SidecarError(f"cannot read {file}: {error.strerror}") from None


def _record(line: str, where: str) -> Record:
    if storable(line) != line:
        raise SidecarError(f"{where} is not UTF-8; save the file as UTF-8")
    try:
        fields = json.loads(
            line, object_hook=lambda o: {k: storable(v) if isinstance(v, str) else v for k, v in o.items()}
        )
        parsed = _Line.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SidecarError(f"{where}: {' '.join(map(str, fault['loc'])) or 'not a memory'}: {fault['msg']}") from None
    except (ValueError, RecursionError):
        raise SidecarError(f"{where} is not JSON; each line must hold one whole memory") from None
    return Record(**dict(parsed) | {"at": instant(parsed.at.timestamp())})
