"""The base of every type that crosses a process boundary as JSON."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from sidecar.model.errors import InvalidRequestError

Name = Annotated[str, Field(min_length=1, max_length=4096)]


Part = TypeVar("Part", bound="Request")


@contextlib.contextmanager
def named_fault() -> Iterator[None]:
    """The error names the field and never quotes its value, which may be somebody's words."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "the body"
        raise InvalidRequestError(f"{field}: {fault['msg'].removeprefix('Value error, ')}") from None


class Message(BaseModel):
    """Snake case here and camel case on the wire. Unknown keys are ignored, as the other side may be newer."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True, defer_build=True
    )

    @classmethod
    def parse(cls, body: object) -> Self:
        with named_fault():
            return cls.model_validate(body)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Request(Message):
    """Exact, since a misspelt key that was ignored could widen what is erased."""

    model_config = ConfigDict(extra="forbid", strict=True)

    def wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def narrowed(self, part: type[Part]) -> Part:
        """The fields that it has in common with another request, less those that are None."""
        return part(**{name: value for name, value in self if name in part.model_fields and value is not None})
