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
