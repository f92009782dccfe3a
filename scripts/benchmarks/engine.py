"""The built-in engine from 1,000 to 100,000 exchanges, and GoodMemory if its bridge is on PATH."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from scripts.benchmarks._history import SCOPE, Writer, builtin_store, cached, history
from scripts.benchmarks._measure import Figure, elapsed_ms, interleave, median_ratio, percentile
from sidecar.engine import models
from tests.support.home import Json, ThrowawayHome
from tests.support.host import Host
from tests.support.waiting import wait_until

SIZES = SMALL, MEDIUM, LARGE = 1_000, 10_000, 100_000
ROUNDS, START_ROUNDS = 150, 5
# With `auto`, one recall of GoodMemory's takes many seconds.
GOODMEMORY_ROUNDS = {"rules-only": 15, "auto": 2}
# Lets one engine finish embedding before the next is timed.
PAUSE_SECONDS = 0.06
PASTE_BYTES = 100_000


def run(folder: Path) -> Iterator[Figure]:
    writer = Writer(3)
    with ExitStack() as stack:
        homes = {size: stack.enter_context(ThrowawayHome(folder / str(size))) for size in SIZES}
        for size, home in homes.items():
            home.env["HF_HUB_CACHE"] = str(models.cache())
            _configure(home, builtin_store(size), engine="builtin")
        yield from _start_up(homes, writer)
        hosts = {size: Host(home) for size, home in homes.items()}
        recalls = {size: partial(_recall_after_write, host, writer, writer.request) for size, host in hosts.items()}
        yield from _growth(recalls)
        yield from _long_prompt(hosts[SMALL], writer)
        for size, limit in ((SMALL, None), (MEDIUM, 400), (LARGE, 600)):
            yield Figure(f"engine at {size:,}, resident", _engine_megabytes(homes[size]), "MB", at_most=limit)
        yield Figure(f"file at {LARGE:,}", builtin_store(LARGE).stat().st_size / 1e6, "MB")
        if shutil.which("goodmemory-http-bridge"):
            yield from _against_goodmemory(folder, recalls[SMALL], writer)


def _configure(home: ThrowawayHome, store: Path, **settings: object) -> Json:
    copy = shutil.copy(store, home.folder("store") / "memory.sqlite")
    return home.write_row(databasePath=str(copy), scope=SCOPE, startupTimeoutMs=60_000, **settings)


def _recall_after_write(host: Host, writer: Writer, prompt: Callable[[], str]) -> float:
    """The time includes waiting for the turn before to be stored, and that turn is being embedded meanwhile."""
    host.turn(writer.request(), writer.reply())
    turn = host.turn(prompt(), reason="aborted")
    assert turn.recalled, "a recall that gives nothing is not the work that is being timed"
    time.sleep(PAUSE_SECONDS)
    return turn.waited_ms


def _growth(recalls: dict[int, partial[float]]) -> Iterator[Figure]:
    samples = interleave({str(size): recall for size, recall in recalls.items()}, ROUNDS, warm_up=5)
    slow = {size: percentile(samples[str(size)], 95) for size in SIZES}
    for size in SIZES:
        yield Figure(f"recall after a write at {size:,}, p50", percentile(samples[str(size)], 50), "ms")
        yield Figure(f"recall after a write at {size:,}, p95", slow[size], "ms")
    for size, limit in ((MEDIUM, 2), (LARGE, 6)):
        yield Figure(f"p95 at {size:,} against {SMALL:,}", slow[size] / slow[SMALL], "x", at_most=limit)


def _long_prompt(host: Host, writer: Writer) -> Iterator[Figure]:
    def pasted() -> str:
        return f"{writer.request()}\n" + "\n".join(writer.reply() for _ in range(PASTE_BYTES // 400))[:PASTE_BYTES]

    prompts = {"short": writer.request, "long": pasted}
    sides = {name: partial(_recall_after_write, host, writer, prompt) for name, prompt in prompts.items()}
    samples = interleave(sides, ROUNDS // 5)
    yield Figure("a 100 KB prompt against a short one", median_ratio(samples["long"], samples["short"]), "x", at_most=3)


def _start_up(homes: dict[int, ThrowawayHome], writer: Writer) -> Iterator[Figure]:
    def first_answer(home: ThrowawayHome) -> float:
        with ExitStack() as stack:
            stack.callback(home.run, "stop")
            return elapsed_ms(lambda: stack.enter_context(Host(home)).turn(writer.request(), reason="aborted"))

    samples = interleave({str(size): partial(first_answer, homes[size]) for size in (SMALL, LARGE)}, START_ROUNDS)
    for size in (SMALL, LARGE):
        yield Figure(f"no daemon to first answer at {size:,}", statistics.median(samples[str(size)]), "ms")
    growth = median_ratio(samples[str(LARGE)], samples[str(SMALL)])
    yield Figure(f"first answer at {LARGE:,} against {SMALL:,}", growth, "x", at_most=2)


def _engine_megabytes(home: ThrowawayHome) -> float:
    """The supervised process may be the guard, whose child is the engine."""
    supervised = psutil.Process(home.status()["backends"][0]["pid"])
    return float(max(process.memory_info().rss for process in (supervised, *supervised.children())) / 1e6)


def _against_goodmemory(folder: Path, builtin: partial[float], writer: Writer) -> Iterator[Figure]:
    store = _goodmemory_store(folder / "filling")
    for strategy, rounds in GOODMEMORY_ROUNDS.items():
        with ThrowawayHome(folder / strategy) as home:
            patient = {"recallTimeoutMs": 110_000, "requestTimeoutMs": 110_000}
            _configure(home, store, engine="goodmemory", recallStrategy=strategy, **patient)
            sides = {"builtin": builtin, "goodmemory": partial(_goodmemory_recall, Host(home), writer)}
            samples = interleave(sides, rounds, warm_up=0)
        yield Figure(f"GoodMemory at {SMALL:,}, {strategy}, p50", statistics.median(samples["goodmemory"]), "ms")
        yield Figure("  against the built-in engine", median_ratio(samples["goodmemory"], samples["builtin"]), "x")


def _goodmemory_recall(host: Host, writer: Writer) -> float:
    """It keeps nothing of most requests, so the write before is one that it does keep."""
    host.turn(f"Remember that the {writer['name']} {writer['thing']} is {writer['trait']}.", writer.reply())
    return host.turn(writer.request(), reason="aborted").waited_ms


def _goodmemory_store(folder: Path) -> Path:
    path = cached("goodmemory")
    if not path.exists():
        print(f"  telling GoodMemory {SMALL:,} exchanges, once", flush=True)
        with ThrowawayHome(folder) as home:
            filling = home.folder("store") / "memory.sqlite"
            home.write_row(
                engine="goodmemory", databasePath=str(filling), scope=SCOPE, recall=False, idleExitMs=1_800_000
            )
            host = Host(home)
            for record in history(SMALL):
                host.turn(record.user, record.assistant)
            host.close()
            wait_until(lambda: not home.status()["backends"][0]["pending"], "GoodMemory to store them", timeout=1800)
        shutil.copy(filling, path)
    return path
