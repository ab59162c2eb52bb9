"""`ci-workspace collect` on what real runners leave behind: a console, reports, or both."""

import json
import os
import subprocess

import pytest

MISSING, DAMAGED, NO_RUNNER = 10, 11, 12
TESTS = """\
import os
def test_right(): pass
def test_wrong(): assert 1 + 1 == 3, "sums differ"
def test_leaves():
    if os.environ["LEAVE"]: os._exit(0)
"""
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m pytest -v test_sums.py"
# Without these capabilities, permissions apply to root too.
UNPRIVILEGED = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]


class Attempt:
    def __init__(self, program, directory):
        self.program = program
        self.spool = directory / "spool"
        self.workspace = directory / "workspace"
        self.spool.mkdir()
        self.workspace.mkdir()
        (self.workspace / "test_sums.py").write_text(TESTS)

    def run(self, script, *globs, leave=""):
        """Returns the collector's exit status and what it printed."""
        with open(self.spool / "log", "wb") as log:
            subprocess.run(script, shell=True, cwd=self.workspace, stdout=log, stderr=log,
                           env={"PATH": os.environ["PATH"], "LEAVE": leave})
        done = subprocess.run([*UNPRIVILEGED, self.program, "collect", self.spool, *globs],
                              cwd=self.workspace, capture_output=True, text=True)
        assert done.stderr == ""
        return done.returncode, done.stdout.strip()

    def statuses(self):
        tests = map(json.loads, (self.spool / "results").read_text().splitlines())
        return [(test["name"].removeprefix("test_sums::test_"), test["status"]) for test in tests]


@pytest.fixture
def attempt(build, tmp_path):
    return Attempt(build / "libexec/ci-farm/ci-workspace", tmp_path)


@pytest.mark.parametrize("globs", [(), ("r.xml",)], ids=["console", "report"])
def test_the_console_and_the_report_give_the_same_tests(attempt, globs):
    assert attempt.run(f"{PYTEST} --junitxml=r.xml", *globs) == (0, "")
    assert attempt.statuses() == [("right", "passed"), ("wrong", "failed"), ("leaves", "passed")]
    assert (attempt.spool / "reports").exists() == bool(globs)


@pytest.mark.parametrize("globs, ending", [
    ((), (DAMAGED, "its output is incomplete: pytest stopped in the middle of "
                   "test_sums::test_leaves")),
    (("r.xml",), (MISSING, "it wrote no report that matches r.xml")),
], ids=["console", "report"])
def test_an_exit_in_mid_test_keeps_the_results_before_it(attempt, globs, ending):
    assert attempt.run(f"{PYTEST} --junitxml=r.xml", *globs, leave="yes") == ending
    assert attempt.statuses() == [("right", "passed"), ("wrong", "failed"), ("leaves", "crashed")]


def test_a_log_without_a_runner_leaves_the_results_alone(attempt):
    (attempt.spool / "results").write_text("the command's own")
    assert attempt.run("echo ok; echo 1..5; echo .....") == (NO_RUNNER, "")
    assert (attempt.spool / "results").read_text() == "the command's own"


def test_a_report_may_be_of_any_format_and_is_kept(attempt, tmp_path):
    script = r"printf '1..2\nok 1 - a\nnot ok 2 - b\n' | tee r.tap"
    assert attempt.run(script, "*.tap") == (0, "")
    assert attempt.statuses() == [("a", "passed"), ("b", "failed")]

    (attempt.spool / "reports").rename(attempt.spool / "source")
    subprocess.run([attempt.program, "unpack", attempt.spool], cwd=tmp_path, check=True)
    assert (tmp_path / "r.tap").read_bytes() == (attempt.workspace / "r.tap").read_bytes()


@pytest.mark.parametrize("script, glob, cause", [
    ("ln -s absent b/s.xml", "**/*.xml", "b/s.xml is a dangling link"),
    ("ln -s s.xml b/s.xml", "**/*.xml", "b/s.xml is a dangling link"),
    ("ln -s absent c", "*/r.xml", "c is a dangling link"),
    ("chmod 0 b", "**/r.xml", "b is a directory that cannot be searched"),
    ("chmod 444 b", "**/r.xml", "b is a directory that cannot be searched"),
    ("chmod 111 b", "*/r.xml", "b is a directory that cannot be searched"),
    ("ln -s absent c", "**/r.xml", None),
    ("chmod 0 b", "a/*.xml", None),
])
def test_a_path_that_may_hide_a_report_is_damage(attempt, script, glob, cause):
    status, note = attempt.run(
        f"""mkdir a b; echo '<testcase name="x"/>' > a/r.xml; {script}""", glob)
    (attempt.workspace / "b").chmod(0o755)
    assert (status, note) == (0, "") if cause is None else status == DAMAGED and cause in note
    assert attempt.statuses() == [("x", "passed")]
