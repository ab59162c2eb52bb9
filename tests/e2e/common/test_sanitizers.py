"""A sanitizer's report fails the job and gives a finding, whatever the exit status."""

import shlex
import subprocess

import pytest

from lab import ROOT

SAMPLES = ROOT / "tests/fixtures/sanitizers"
PASSING_TAP = "echo 1..1; echo ok 1 - sum"


def show(name):
    return f"cat {shlex.quote(str(SAMPLES / name))}"


def findings(farm, job):
    return farm.get(f"/runs/{job['id']}/explain")["findings"]


def assert_fails(farm, job, kind, words):
    assert job["verdict"] == "failed" and words in job["reason"], job
    (finding,) = findings(farm, job)
    assert finding["kind"] == kind and words in finding["text"], finding


@pytest.mark.plain_only
def test_diagnose_finds_every_report_and_nothing_in_clean_output(lab):
    for path in [*SAMPLES.glob("*.log"), *SAMPLES.glob("*.xml")]:
        found = lab.cli_json("diagnose", path)["findings"]
        kinds = {finding["kind"] for finding in found}
        assert len(kinds & {"crash", "device-fault"}) == (not path.name.startswith("clean-")), path


def test_a_report_fails_a_job_that_exits_with_zero(farm):
    assert_fails(farm, farm.run_job(show("memcheck.log")), "device-fault", "Invalid __global__")
    assert_fails(farm, farm.run_job(show("racecheck.log"), reports="none"), "device-fault", "Race")
    job = farm.run_job(f"{show('vulkan.log')}; {PASSING_TAP}")
    assert_fails(farm, job, "device-fault", "VUID-VkBufferCreateInfo-size-00912")
    assert (job["counts"]["passed"], job["counts"]["failed"]) == (1, 0)


def test_ctest_memcheck_and_valgrind_xml_fail_a_job(farm):
    assert_fails(farm, farm.run_job(show("ctest-memcheck.log")), "crash", "IPW - 1")
    assert_fails(farm, farm.run_job(show("valgrind-xml.log")), "crash", "Invalid write of size 1")


@pytest.mark.parametrize("report", ["ubsan-ctest.xml", "ubsan-pytest.xml"])
def test_a_report_counts_in_the_output_that_a_passing_test_captured(farm, report):
    job = farm.run_job(f"{show(report)} > r.xml", reports=["r.xml"])
    assert_fails(farm, job, "crash", "signed integer overflow")
    job = farm.run_job(f"{show(report)} > r.xml", reports=["r.xml"], allow_sanitizer_errors=True)
    assert job["verdict"] == "passed"


def test_clean_summaries_warnings_and_mentions_pass(farm):
    job = farm.run_job("; ".join(show(path.name) for path in sorted(SAMPLES.glob("clean-*"))),
                       reports="none")
    assert job["verdict"] == "passed" and findings(farm, job) == []


def test_a_suite_can_allow_errors_and_then_keeps_its_own_cause(farm):
    assert farm.run_job(show("tsan.log"), allow_sanitizer_errors=True)["verdict"] == "passed"
    job = farm.run_job(f"{show('tsan.log')}; echo 'error: CUDA out of memory'; exit 1",
                       allow_sanitizer_errors=True)
    assert [finding["kind"] for finding in findings(farm, job)] == ["out-of-memory"]


def test_neither_a_rerun_nor_an_expectation_clears_an_error(farm, tmp_path):
    first = f"mkdir {tmp_path}/once || {{ {PASSING_TAP}; exit; }}"
    failing = f"{show('tsan.log')}; echo 1..1; echo not ok 1 - sum; exit 1"
    assert farm.run_job(f"{first}\n{failing}", reruns=1)["verdict"] == "failed"
    job = farm.run_job(failing, expect=[{"test": "sum", "result": "fail"}])
    assert_fails(farm, job, "crash", "data race")


def test_a_report_counts_in_the_part_of_the_log_that_the_cap_drops(lab):
    lab.start_server()
    lab.start_agent("agent", "--log-cap", "64K")
    job = lab.run_job(f"seq 50000; {show('valgrind-quiet.log')}; seq 50000")
    assert b"Conditional jump" not in lab.log(job)
    assert_fails(lab, job, "crash", "Conditional jump")


def test_a_secret_in_a_report_is_masked(farm):
    farm.cli("secret", "set", "TOKEN", "--project", "test", stdin="maple<5Hd20")
    report = ('<testsuite><testcase name="a"><system-err>a.c:1:2: runtime error: load of '
              'maple&lt;5Hd20</system-err></testcase></testsuite>')
    job = farm.run_job(f"echo '{report}' > r.xml", reports=["r.xml"], secrets=["TOKEN"])
    assert_fails(farm, job, "crash", "load of ***")


@pytest.mark.plain_only
def test_the_real_ubsan(farm, tmp_path):
    program = tmp_path / "sum"
    subprocess.run(["cc", "-fsanitize=undefined", "-xc", "-", "-o", program], check=True, text=True,
                   input="int main(int n, char **v) { volatile int x = 2147483646 + n; return 0; }")
    assert farm.run_job([str(program)])["verdict"] == "passed"
    assert_fails(farm, farm.run_job([str(program), "1"]), "crash", "signed integer overflow")


@pytest.mark.plain_only
def test_a_job_that_hangs_after_a_report_has_both_findings(farm):
    job = farm.run_job(f"{show('tsan.log')}; sleep 60", timeout="2s")
    assert job["verdict"] == "timeout"
    assert sorted(finding["kind"] for finding in findings(farm, job)) == ["crash", "timeout"]
