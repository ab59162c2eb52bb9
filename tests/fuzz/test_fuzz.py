"""A short pass of every fuzz target. It tries the same inputs each time, so it cannot flake."""

import subprocess

import pytest

from campaign import TARGETS, complaint, fuzz
from lab import BUILD, TIMEOUT

FUZZ = (BUILD / "fuzz").resolve()


@pytest.mark.parametrize("name", TARGETS)
def test_a_seeded_pass_finds_nothing(name):
    # What the program compares includes addresses, so that may not guide the mutations.
    result = fuzz(FUZZ, name, FUZZ / "findings", "-seed=1", "-use_cmp=0",
                  f"-runs={TARGETS[name].runs}", f"-timeout={TIMEOUT}")
    assert result.returncode == 0 and "\tDONE " in result.stderr, complaint(result)


def test_no_target_is_left_out():
    listed = subprocess.run([FUZZ / "farm-fuzz"], capture_output=True, text=True, check=True)
    assert sorted(listed.stdout.split()) == sorted(TARGETS)
