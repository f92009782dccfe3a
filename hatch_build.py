"""Chooses the dependencies. The models' runtime is left out where it has no wheel, and search then goes by words.

Markers cannot tell Alpine from Debian, or an old system from a new one, so the system that builds the package decides.
"""

from collections.abc import Iterable
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import Tag, sys_tags

_ANY_PYTHON = ("manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "macosx_14_0_arm64", "win_amd64", "win_arm64")
# ONNX Runtime's wheels, by ABI. Add a version of Python when it has them; until then there is the extra `meaning`.
_WHEELS = {
    **dict.fromkeys(("cp311", "cp312", "cp313"), (*_ANY_PYTHON, "macosx_13_0_arm64", "macosx_13_0_x86_64")),
    "cp314": _ANY_PYTHON,
}
# As much of that as a marker can say, for a wheel that is carried to another system.
_MARKER = (
    "python_version < '3.14' or python_version < '3.15' and (sys_platform != 'darwin' or platform_machine == 'arm64')"
)


def has_wheels(tags: Iterable[Tag]) -> bool:
    return any(tag.platform in _WHEELS.get(tag.abi, ()) for tag in tags)


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        meaning = [f"{name}; {_MARKER}" for name in self.config["meaning"]] if has_wheels(sys_tags()) else []
        metadata["dependencies"] = [*self.config["dependencies"], *meaning]
        metadata["optional-dependencies"] = {name: self.config[name] for name in ("meaning", "postgres")}
