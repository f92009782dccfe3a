"""Importing dsh's logs: the time until all is searchable by words, the memory, and live turns meanwhile."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from scripts.benchmarks._history import Writer
from scripts.benchmarks._measure import Figure, percentile
from tests.support.events import MARCH, turn, write_log
from tests.support.home import ThrowawayHome
from tests.support.host import Host

SIZES = (1_000, 10_000)
TURNS_A_SESSION = 25
PAUSE_SECONDS = 0.1


def run(folder: Path) -> Iterator[Figure]:
    for size in SIZES:
        with ThrowawayHome(folder / str(size)) as home:
            yield from _import(home, size)


def _import(home: ThrowawayHome, size: int) -> Iterator[Figure]:
    writer, live = Writer(5), home.folder("live")
    for first in range(0, size, TURNS_A_SESSION):
        times = (MARCH + 60_000 * number for number in range(first, first + TURNS_A_SESSION))
        write_log(home.path, f"s{first}", home.project, [turn(writer.request(), writer.reply(), at) for at in times])
    home.install_with_defaults()
    host = Host(home, {"engine": "builtin"}, cwd=live).ready()

    began, waits = time.monotonic(), []
    importer = home.spawn([home.program, "import"])
    processes = {"command": psutil.Process(importer.pid), "daemon": home.daemon()}
    peaks = dict.fromkeys(processes, 0)
    while importer.running:
        host.turn(writer.request(), writer.reply())
        waits.append(host.turn(writer.request(), reason="aborted").waited_ms)
        for name, process in processes.items():
            with contextlib.suppress(psutil.NoSuchProcess):
                peaks[name] = max(peaks[name], process.memory_info().rss)
        time.sleep(PAUSE_SECONDS)
    seconds = time.monotonic() - began
    assert f"Added {size} turns" in importer.stdout, importer.stdout + importer.stderr

    yield Figure(f"{size:,} turns", seconds, "s", at_most=60)
    for name, peak in peaks.items():
        yield Figure(f"  peak memory of the {name}", peak / 1e6, "MB")
    yield Figure("  a live recall after a write meanwhile, p95", percentile(waits, 95), "ms")
