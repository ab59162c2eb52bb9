"""A short pass of every fuzz target. It tries the same inputs each time, so it cannot flake."""

import subprocess

import pytest

from campaign import TARGETS, failure_output, files, fuzz
from lab import BUILD, TIMEOUT

FUZZ = (BUILD / "fuzz").resolve()


@pytest.mark.parametrize("name", TARGETS)
def test_a_seeded_pass_finds_nothing(name):
    # The program compares addresses, which differ between runs, so -use_cmp must be off.
    result = fuzz(FUZZ, name, FUZZ / "findings", "-seed=1", "-use_cmp=0",
                  f"-runs={TARGETS[name].runs}", f"-timeout={TIMEOUT}")
    assert result.returncode == 0 and "\tDONE " in result.stderr, failure_output(result)


def test_every_source_and_fixture_glob_matches_a_file():
    globs = [glob for target in TARGETS.values()
             for glob in f"{target.sources} {target.fixtures}".split()]
    assert [glob for glob in globs if not files(glob)] == []


def test_no_target_is_left_out():
    listed = subprocess.run([FUZZ / "farm-fuzz"], capture_output=True, text=True, check=True)
    assert sorted(listed.stdout.split()) == sorted(TARGETS)
