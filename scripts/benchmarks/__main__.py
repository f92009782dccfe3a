"""Measure speed with real processes. What is compared runs interleaved in one run, so that load affects both sides."""

import argparse
import importlib
import os
import pkgutil
import platform
import tempfile
from pathlib import Path


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"]
    subjects = {name: importlib.import_module(f"{__package__}.{name}") for name in names}
    summaries = {name: str(module.__doc__).splitlines()[0] for name, module in subjects.items()}
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="subjects:\n" + "\n".join(f"  {name:<10} {summary}" for name, summary in summaries.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("subject", nargs="*", help="default: all")
    chosen = parser.parse_args().subject or names
    if unknown := [name for name in chosen if name not in subjects]:
        parser.error(f"no subject {unknown[0]}; choose from {', '.join(names)}")

    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    print(f"{machine}, Python {platform.python_version()}")
    for name in chosen:
        print(f"\n{name}: {summaries[name]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="dsh-memory-bench-") as folder:
            for figure in subjects[name].run(Path(folder)):
                print(f"  {figure}", flush=True)


main()
