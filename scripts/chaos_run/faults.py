"""Carrying out faults, only ever on the daemon of the throwaway home, on its children, and on our own cluster."""

import contextlib
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

from scripts.chaos_run.cluster import Cluster
from scripts.chaos_run.plan import LADEN_DAEMON, Fault
from sidecar.daemon import client
from sidecar.system import processes
from tests.support.home import ThrowawayHome


class Saboteur:
    def __init__(self, home: ThrowawayHome, cluster: Cluster | None) -> None:
        self._home, self._cluster = home, cluster
        self._orders = home.folder("orders")
        self._killed: set[psutil.Process] = set()
        self._given: Counter[str] = Counter()

    @property
    def bridge_command(self) -> list[str]:
        relay = Path(__file__).with_name("relay.py")
        return [sys.executable, "-I", "-S", str(relay), str(self._orders), sys.executable]

    def done(self) -> Counter[str]:
        """How many faults of each kind took effect."""
        waiting = (order.name.split() for order in self._orders.iterdir())
        return self._given - Counter(f"{action} {target}" for target, action, *_ in waiting)

    def strike(self, fault: Fault) -> bool:
        """False if its target is not there just now."""
        kind = f"{fault.action} {fault.target}"
        if fault.action in ("cut", "delay"):
            (self._orders / f"{fault.target} {fault.action} {fault.seconds:.3f} {self._given[kind]}").touch()
        elif self._cluster and fault.action == "restart":
            self._cluster.restart_database(fault.seconds, crash=fault.target != "database")
        elif not self._signal(fault):
            return False
        self._given[kind] += 1
        return True

    def _signal(self, fault: Fault) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess), contextlib.ExitStack() as afterwards:
            if not (victim := self._find(fault.target)):
                return False
            if fault.action == "freeze":
                victim.suspend()
                try:
                    time.sleep(fault.seconds)
                finally:
                    victim.resume()
                return True
            if fault.target == LADEN_DAEMON and self._cluster:
                for each in set(self._cluster.bridges()) - self._killed:
                    each.suspend()
                    afterwards.callback(each.resume)
            elif fault.target == LADEN_DAEMON and (bridge := self._find("bridge")):
                bridge.suspend()
            time.sleep(fault.seconds)
            if processes.is_alive(victim):
                victim.kill()
                self._killed.add(victim)
                return True
        return False

    def _find(self, target: str) -> psutil.Process | None:
        if self._cluster and target == "bridge":
            return next((bridge for bridge in self._cluster.bridges() if bridge not in self._killed), None)
        daemon = client.running(self._home.files)
        if not daemon or daemon.process in self._killed:
            return None
        if target != "bridge":
            return daemon.process
        engines = (each for each in daemon.process.children(recursive=True) if "sidecar.engine" in each.cmdline())
        return next((engine for engine in engines if engine not in self._killed), None)
