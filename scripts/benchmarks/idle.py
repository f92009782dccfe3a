"""The memory and processor time of the daemon and its bridge, with a client attached and nothing to do."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from scripts.benchmarks._measure import Figure
from tests.support.dsh import Dsh
from tests.support.home import ThrowawayHome
from tests.support.model import ScriptedModel

TURNS = 100
SETTLE_SECONDS = 10
WATCH_SECONDS = 60


def run(folder: Path) -> Iterator[Figure]:
    with ScriptedModel() as model, ThrowawayHome(folder) as home:
        home.install_with_defaults()
        session = Dsh(home, model).start().session()
        for number in range(TURNS):
            session.say(f"Why does job {number} fail?")
        home.wait_for_records(TURNS)
        time.sleep(SETTLE_SECONDS)

        daemon = home.daemon()
        groups = {"daemon": [daemon], "bridge and its guard": daemon.children(recursive=True)}
        before = {name: _cpu_seconds(group) for name, group in groups.items()}
        time.sleep(WATCH_SECONDS)
        for name, group in groups.items():
            megabytes = sum(process.memory_info().rss for process in group) / 1e6
            share = (_cpu_seconds(group) - before[name]) / WATCH_SECONDS * 100
            yield Figure(f"{name}, resident", megabytes, "MB", at_most=70 if name == "daemon" else None)
            yield Figure(f"{name}, share of one core over {WATCH_SECONDS} s", share, "%")


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(times.user + times.system for times in (process.cpu_times() for process in processes))
