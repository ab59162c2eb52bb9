"""A few seconds of what `make soak` does for minutes."""

import os
import subprocess
import sys

from lab import BUILD, ROOT


def test_a_short_soak_loses_nothing(tmp_path):
    result = subprocess.run(
        [sys.executable, ROOT / "tests/soak/soak.py", "--minutes", "0.07", "--kills", "12"],
        env={**os.environ, "PYTHONPATH": ROOT / "tests/support", "TMPDIR": tmp_path},
        capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "12 kills" in result.stdout and result.stdout.endswith("no fault\n")


def test_seeds_are_shared_out_and_a_failure_is_not_lost():
    def share_out(program):
        return subprocess.run([ROOT / "tests/soak/seeds.sh", program, "3", "2"],
                              capture_output=True, text=True)
    result = share_out(BUILD / "tests/farm-sim")
    assert result.returncode == 0 and "3 of 3 seeds" in result.stdout
    assert share_out("false").returncode == 1
