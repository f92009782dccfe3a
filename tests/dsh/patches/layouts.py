"""Files as dsh and pnpm lay them out."""

import json
from pathlib import Path

from tests.support.home import SHIM, ThrowawayHome

OUR_BUNDLE = SHIM.with_name("cordis.patch.yml").read_text()
FIRST_BUNDLE = "- insert:\n    - {id: memory-sidecar, name: dsh-memory-sidecar}\n"
GOODMEMORY_BUNDLE = "- insert:\n    - {id: goodmemory, name: dsh-goodmemory, config: {mode: managed}}\n"
ROUTER_BUNDLE = "- insert:\n    - {id: memoryrouter, name: dsh-memoryrouter}\n"


def inserted(config: str = "{}") -> str:
    return f"- insert:\n    - id: memory-sidecar\n      name: /old/index.mjs\n      config: {config}\n"


def override(fields: str) -> str:
    return f"- {{id: memory-sidecar, {fields}}}\n"


def write_profile(home: ThrowawayHome, profile: str, patch: str = "[]\n") -> Path:
    path = home.path / "profiles" / profile / "cordis.patch.yml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(patch)
    return path


def add_bundle(home: ThrowawayHome, profile: str, package: str, patch: str) -> None:
    folder = home.path / "profiles" / profile
    bundle = folder / "node_modules" / package
    bundle.mkdir(parents=True)
    (bundle / "cordis.patch.yml").write_text(patch)
    manifest = {"name": package, "version": "0.0.1", "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}
    (bundle / "package.json").write_text(json.dumps(manifest))
    bundles = ["@deepseek-ai/dsh-base", package]
    manifest = {"dependencies": {package: "0.0.1"}, "dsh": {"profile": {"bundles": bundles}}}
    (folder / "package.json").write_text(json.dumps(manifest))
