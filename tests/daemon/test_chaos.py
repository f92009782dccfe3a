"""The short form of `scripts/chaos`."""

import subprocess
import sys

import pytest

from tests.support.home import CHECKOUT


@pytest.mark.timeout(600)
def test_every_promise_holds_through_a_short_chaos_run() -> None:
    command = [sys.executable, "-m", "scripts.chaos_run", "--short"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("postgres")
def test_nothing_is_lost_or_doubled_while_bridges_are_killed_and_postgres_restarts() -> None:
    sizes = (
        "--turns 120 --clients 2 --scopes 6 --kills 4 --freezes 0 --cuts 2 --delays 0 --restarts 2 --deadline-ms 1500"
    )
    command = [sys.executable, "-m", "scripts.chaos_run", *sizes.split()]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
