"""JUnit reports, from a job's workspace to its counts. A doubtful report never gives a pass."""

import shlex

import pytest

from agent_helpers import counts, statuses

PASSING = '<testcase classname="math" name="adds" time="0.25"/>'
FAILING = ('<testcase classname="math" name="adds">'
           '<failure message="2 &lt; 3">the trace</failure></testcase>')
SKIPPED = '<testcase classname="math" name="doubles"><skipped message="no fp64"/></testcase>'


def report(*cases):
    return f'<?xml version="1.0"?><testsuite name="math">{"".join(cases)}</testsuite>'


def writing(files):
    """Returns shell commands that write these files."""
    return "".join(f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} > {path}\n'
                   for path, text in files.items())


def results_of(lab, job):
    return lab.get(f"/jobs/{job['id']}/tests")["tests"]


def run_with_source(lab, script, glob, status):
    run = lab.cli_json("run", "--where", "type=host", "--report", glob, "--", "sh", "-c", script,
                       status=status)
    return run["jobs"][0]


def test_a_real_pytest_report_gives_counts_and_messages(farm):
    (farm.project / "test_sums.py").write_text(
        "import pytest\n"
        "def test_right(): assert 1 + 1 == 2\n"
        "def test_wrong(): assert 1 + 1 == 3, 'größe <wrong>'\n"
        "def test_later(): pytest.skip('no fp64')\n")
    script = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m pytest --junitxml=out/report.xml"
    job = run_with_source(farm, script, "out/report.xml", status=1)
    assert (job["verdict"], job["reason"]) == ("failed", "1 of 2 tests failed.")
    assert job["counts"] == counts(passed=1, failed=1, skipped=1)
    assert statuses(results_of(farm, job)) == {
        "test_sums::test_right": "passed",
        "test_sums::test_wrong": "failed",
        "test_sums::test_later": "skipped",
    }
    (failure,) = farm.get(f"/jobs/{job['id']}/failures")["tests"]
    assert failure["message"].startswith("AssertionError: größe <wrong>")
    assert "test_sums.py:3: AssertionError" in failure["detail"]


def test_a_clean_report_passes_and_adds_nothing_to_the_log(farm):
    job = farm.run_job(writing({"r.xml": report(PASSING, SKIPPED)}), reports=["r.xml"])
    assert (job["verdict"], job["counts"]) == ("passed", counts(passed=1, skipped=1))
    assert results_of(farm, job)[0] == {
        "name": "math::adds", "status": "passed", "microseconds": 250_000}
    assert farm.log(job) == b""


def test_globs_reach_any_depth_and_read_each_file_once(farm):
    paths = ["out/a.xml", "out/x/b.xml", "out/x/y/c.xml", "elsewhere/d.xml", "out/e.txt"]
    files = {path: report(f'<testcase name="{path}"/>') for path in paths}
    job = farm.run_job(writing(files) + "ln -s .. out/x/loop",
                       reports=["out/**/*.xml", "out/a.xml"])
    assert job["verdict"] == "passed"
    assert sorted(statuses(results_of(farm, job))) == [f"math::{path}" for path in paths[:3]]


@pytest.mark.parametrize("first, second", [(FAILING, PASSING), (PASSING, FAILING)],
                         ids=["fails-first", "fails-last"])
def test_a_pass_in_one_file_does_not_hide_a_failure_in_another(farm, first, second):
    job = farm.run_job(writing({"a.xml": report(first), "b.xml": report(second)}),
                       reports=["*.xml"])
    assert (job["verdict"], job["counts"]) == ("failed", counts(passed=1, failed=1))
    assert sorted(statuses(results_of(farm, job))) == ["math::adds", "math::adds (b.xml)"]


def test_no_doubtful_report_is_green_under_exit_status_zero(farm):
    cases = [
        (None, "empty", counts(), "it wrote no report that matches r.xml"),
        (report(), "empty", counts(), "No test ran: the report lists none."),
        (report(SKIPPED), "empty", counts(skipped=1), "No test ran: 1 skipped."),
        (report(FAILING), "failed", counts(failed=1), "although the exit status was 0"),
        ("", "failed", counts(failed=1), "the report r.xml is damaged"),
        ("<html/>", "failed", counts(failed=1), "r.xml is damaged: it is not JUnit XML"),
        (report(PASSING)[:-5], "failed", counts(passed=1), "the report r.xml is damaged"),
        (f'<testsuite>{PASSING}<testcase name="hangs">', "crashed", counts(passed=1, crashed=1),
         "The test hangs started and never ended"),
    ]
    for text, verdict, expected, reason in cases:
        job = farm.run_job("true" if text is None else writing({"r.xml": text}), reports=["r.xml"])
        assert (job["verdict"], job["counts"]) == (verdict, expected), text
        assert reason in job["reason"]


def test_one_good_report_does_not_excuse_a_missing_or_damaged_one(farm):
    good = {"a.xml": report(PASSING)}
    missing = farm.run_job(writing(good), reports=["a.xml", "b.xml"])
    damaged = farm.run_job(writing({**good, "b.xml": "<testsuite"}), reports=["*.xml"])
    for job in (missing, damaged):
        assert (job["verdict"], job["counts"]) == ("failed", counts(passed=1))
        assert "b.xml" in job["reason"]


def test_a_clean_report_does_not_excuse_a_bad_ending(farm):
    script = writing({"r.xml": report(PASSING)})
    for ending, verdict in [("exit 1", "failed"), ("kill -KILL $$", "crashed")]:
        job = farm.run_job(script + ending, reports=["r.xml"])
        assert (job["verdict"], job["counts"]["passed"]) == (verdict, 1)


@pytest.mark.parametrize("runner", ["pytest -q", "unittest"])
def test_a_runner_that_exits_silently_after_a_few_dots_does_not_pass(farm, runner):
    tests = ("import os, unittest\n"
             "class Sums(unittest.TestCase):\n"
             "    def test_a(self): pass\n"
             "    def test_b(self): os._exit(0)\n")
    job = farm.run_job(writing({"test_sums.py": tests}) +
                       f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m {runner}")
    assert (job["verdict"], job["counts"]) == ("crashed", counts(passed=1, crashed=1))


def test_a_pipe_in_place_of_a_report_does_not_block(farm):
    assert farm.run_job("mkfifo r.xml", reports=["r.xml"])["verdict"] == "empty"


def test_a_report_that_came_with_the_source_counts_only_if_written_again(farm):
    (farm.project / "old.xml").write_text(report(PASSING))
    stale = run_with_source(farm, "true", "*.xml", status=1)
    assert (stale["verdict"], stale["counts"]) == ("empty", counts())
    assert "old.xml came with the source and was not written again" in stale["reason"]

    rewritten = run_with_source(farm, writing({"old.xml": report(PASSING)}), "*.xml", status=0)
    assert rewritten["counts"] == counts(passed=1)
    beside = run_with_source(farm, writing({"new.xml": report(FAILING)}), "*.xml", status=1)
    assert beside["counts"] == counts(failed=1)
