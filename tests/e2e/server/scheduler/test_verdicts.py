"""Exit status, console and reports make one verdict; reruns and `expect` refine it."""

import signal

import pytest

from agent_helpers import counts, only_job

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m pytest -p no:cacheprovider"
FIRST = '[ "$CI_FARM_ATTEMPT" = 1 ]'
ILLEGAL = "# RuntimeError: CUDA error: an illegal memory access was encountered"


def tap(*lines):
    """Shell that prints these results. A line that starts with # belongs to the one before."""
    plan = sum(not line.startswith("#") for line in lines)
    return "printf '%s\\n' 'TAP version 13' " + " ".join(f"'{x}'" for x in (f"1..{plan}", *lines))


def with_pytest(source, *flags):
    return f"cat > test_it.py <<'END'\nimport os, pytest\n{source}\nEND\n{PYTEST} {' '.join(flags)}"


def results(lab, job):
    return {test["name"]: test for test in lab.get(f"/jobs/{job['id']}/tests")["tests"]}


def rate_counts(lab):
    (rate,) = lab.get("/rates")["rates"]
    return rate["counts"]


@pytest.mark.plain_only
@pytest.mark.parametrize("reports", [None, "r.xml"])
def test_a_crash_keeps_the_results_before_it_and_names_the_test_in_flight(farm, reports):
    source = "def test_a(): pass\ndef test_b(): assert 0\ndef test_c(): os.abort()\ndef test_d(): 1"
    job = farm.run_job(with_pytest(source, "-v", "--junitxml=r.xml"), reports=reports)
    assert (job["verdict"], job["counts"]) == ("crashed", counts(passed=1, failed=1, crashed=1))
    assert "SIGABRT in the test" in job["reason"] and "test_c" in job["reason"]


@pytest.mark.plain_only
@pytest.mark.parametrize("source, tail, verdict", [
    ("def test_a(): assert 0", "|| true", "failed"),
    ("def test_a(): pass\ndef test_b(): os._exit(0)", "", "crashed"),
    ("def test_a(): pytest.skip('slow')", "", "empty"),
    ("", "", "empty"),
])
def test_none_of_these_is_green(farm, source, tail, verdict):
    assert farm.run_job(with_pytest(source, "-v", tail))["verdict"] == verdict


def test_reports_none_reads_the_exit_status_alone(farm):
    job = farm.run_job(tap("not ok 1 a"), reports="none")
    assert (job["verdict"], job["counts"]) == ("passed", counts(passed=1))


def test_skipping_everything_is_assessed_over_all_shards_and_may_be_allowed(farm):
    skips, passes = tap("ok 1 a # SKIP slow"), tap("ok 1 b")
    for lucky, verdicts in ((0, ["passed"] * 3), (2, ["passed"] * 3), (9, ["empty"] * 3)):
        script = f'if [ "$CI_FARM_SHARD" = {lucky} ]; then {passes}; else {skips}; fi'
        run = farm.finish(farm.submit(script, shards=3))
        assert [job["verdict"] for job in run["jobs"]] == verdicts
        assert run["verdict"] == verdicts[0]
    assert farm.run_job(skips, allow_empty=True)["verdict"] == "passed"


def test_a_rerun_is_told_what_failed_and_tells_flaky_from_broken(farm):
    farm.start_agent("other")
    first = tap("ok 1 steady", "not ok 2 flaky one", "not ok 3 broken")
    again = 'cat "$CI_FARM_FAILED_TESTS"; ' + tap("ok 1 flaky one", "not ok 2 broken")
    job = farm.run_job(f"if {FIRST}; then {first}; else {again}; fi; exit 1", reruns=2, each="one")
    assert (job["verdict"], job["attempts"]) == ("failed", 3)
    assert job["counts"] == rate_counts(farm) == counts(passed=2, failed=1, flaky=1)
    assert {name: test["status"] for name, test in results(farm, job).items()} == {
        "steady": "passed", "flaky one": "flaky", "broken": "failed"}
    assert len({attempt["device_id"] for attempt in farm.get(f"/jobs/{job['id']}")["history"]}) == 1
    told = [farm.http("GET", f"/api/v1/jobs/{job['id']}/log?attempt={n}").body.split(b"TAP")[0]
            for n in (2, 3)]
    assert told == [b"flaky one\nbroken\n", b"broken\n"]


@pytest.mark.parametrize("script, expected", [
    (f"! {FIRST}", counts(passed=1, flaky=1)),
    pytest.param(with_pytest("def test_a(): pass\n"
                             "def test_b(): assert os.environ['CI_FARM_ATTEMPT'] != '1'", "-q"),
                 counts(passed=2, flaky=1), marks=pytest.mark.plain_only),
], ids=["no runner", "dots"])
def test_a_flake_passes_and_counts_once(farm, script, expected):
    run = farm.cli_json("run", "--no-source", "--where", "type=host", "--reruns", 3, "--",
                        "sh", "-c", script)
    (job,) = run["jobs"]
    assert (job["attempts"], job["counts"], rate_counts(farm)) == (2, expected, expected)


JUST_FAILED = '$([ -z "$CI_FARM_FAILED_TESTS" ] || echo "-k $(sed s/.*::// $CI_FARM_FAILED_TESTS)")'
OTHERS = "\ndef test_b(): pass\ndef test_c(): pass"


@pytest.mark.plain_only
@pytest.mark.parametrize("fault, flags, verdict", [
    ("os.abort()", f"-v {JUST_FAILED}", "crashed"),
    ("os.abort()", f"-q {JUST_FAILED}", "crashed"),
    ("1 / 0", f"-x {JUST_FAILED}", "failed"),
    ("1 / 0", "-x", "passed"),
], ids=["announced", "unannounced", "stopped", "made up"])
def test_a_rerun_passes_only_if_every_test_has_run(farm, fault, flags, verdict):
    source = f"def test_a(): os.environ['CI_FARM_ATTEMPT'] != '1' or {fault}{OTHERS}"
    job = farm.run_job(with_pytest(source, "--junitxml=r.xml", flags), reports="r.xml", reruns=1)
    assert (job["verdict"], job["attempts"]) == (verdict, 2)
    assert ("run every test" in job["reason"]) == (verdict != "passed")


def test_the_tests_that_never_ran_are_remembered_across_a_server_crash(farm):
    gate = farm.gate()
    bails = "printf '1..5\\nok 1 a\\nnot ok 2 b\\nBail out!\\n'"
    run = farm.submit(f"if {FIRST}; then {bails}; exit 1; "
                      f"fi; echo again; {gate.script}; {tap('ok 1 a', 'ok 2 b')}", reruns=1)
    farm.await_log(only_job(farm, run), b"again")
    farm.server.stop(signal.SIGKILL)
    farm.resume_server()
    gate.open()
    (job,) = farm.finish(run)["jobs"]
    assert (job["verdict"], job["counts"]) == ("failed", counts(passed=2, flaky=1))


def test_a_rerun_remembers_the_first_attempt_across_a_server_crash(farm):
    gate = farm.gate()
    run = farm.submit(f"if {FIRST}; then {tap('ok 1 a', 'not ok 2 b')}; exit 1; fi; "
                      f"echo again; {gate.script}; {tap('ok 1 b')}", reruns=1)
    farm.await_log(only_job(farm, run), b"again")
    farm.server.stop(signal.SIGKILL)
    farm.resume_server()
    gate.open()
    (job,) = farm.finish(run)["jobs"]
    assert (job["verdict"], job["counts"]) == ("passed", counts(passed=2, flaky=1))


@pytest.mark.plain_only
def test_a_test_that_is_named_after_its_device_is_one_test_on_all_of_them(lab):
    lab.start_server()
    lab.start_agent(drivers=["pocl", "oclgrind"])
    script = ('cat ${CI_FARM_FAILED_TESTS:-/dev/null}; echo 1..1; '
              '[ $CI_FARM_DEVICE_TYPE = cpu ] || printf "not "; '
              '''echo "ok 1 sum[<Device '$CI_FARM_DEVICE_MODEL'>]"''')
    run = lab.finish(lab.submit(script, where="api=opencl", reruns=1))
    (finding,) = lab.cli_json("explain", run["id"])["findings"]
    assert finding["tests"] == ["sum[<Device '{model}'>]"] and finding["only_on"]
    (red,) = [job for job in run["jobs"] if job["verdict"] == "failed"]
    assert lab.log(red).startswith(b"sum[<Device 'Oclgrind Simulator'>]\n")


def test_known_failures_pass_their_job_and_stay_in_the_rates_and_stale_ones_are_reported(farm):
    expect = [{"test": "fp64[*]", "where": "endian=little", "result": "fail", "why": "no doubles"},
              {"test": "shaky", "result": "flaky"}, {"test": "other", "where": "endian=big"}]
    script = tap("not ok 1 fp64[a]", "ok 2 fp64[b]", "ok 3 shaky", "ok 4 other") + "; exit 1"
    job = farm.run_job(script, expect=expect, reruns=1)
    assert (job["verdict"], job["attempts"], job["expected"], job["stale"]) == ("passed", 1, 1, 1)
    assert "stale" in job["reason"]
    assert [name for name, test in results(farm, job).items() if test.get("stale")] == ["fp64[b]"]
    assert rate_counts(farm) == counts(passed=3, failed=1)
    assert farm.run_job(tap("not ok 1 other") + "; exit 1", expect=expect)["verdict"] == "failed"


def test_a_known_failure_hides_nothing_else(farm):
    known = tap("not ok 1 test_a", "# ValueError: known", "ok 2 b")
    make = "echo 'make[1]: *** [t] Error 1'; echo 'make: *** [Makefile:2: all] Error 2'; exit 2"
    for script, verdict in (
        (f"{known}; {make}", "passed"),
        (f"{known}; echo 'RuntimeError: 1 test failed'; exit 1", "passed"),
        (f"{known}; exit 2", "failed"),
        (f"{known}; /usr/bin/python3 -c 'import absent'", "failed"),
        (f"{known}; /usr/bin/python3 -c '1 / 0'", "failed"),
        (f"{known}; cat absent", "failed"),
        (with_pytest(f"def test_a(): assert 0{OTHERS}", "-x"), "failed"),
        (tap("not ok 1 test_a", ILLEGAL, "not ok 2 test_b", ILLEGAL) + "; exit 1", "failed"),
    ):
        job = farm.run_job(script, expect=[{"test": "test_*", "result": "fail"}])
        assert job["verdict"] == verdict, script


def test_a_red_job_lowers_the_rate_though_none_of_its_tests_failed(farm):
    job = farm.run_job("printf '1..500\\nok 1 a\\nok 2 b\\n'; kill -SEGV $$")
    assert (job["counts"], rate_counts(farm)) == (counts(passed=2), counts(passed=2, crashed=1))
    farm.run_job(tap("ok 1 a") + "; exit 3")
    farm.run_job(tap("ok 1 a # SKIP"))
    assert rate_counts(farm) == counts(passed=3, failed=1, crashed=1, skipped=1)


def test_a_device_error_does_not_reach_into_another_process(farm):
    first, second = tap("not ok 1 a", ILLEGAL), tap("not ok 1 b", "# KeyError: k")
    farm.run_job(f"{first}; {second}")
    farm.run_job(f"{first} > a.tap; {second} > b.tap", reports="*.tap")
    assert rate_counts(farm) == counts(failed=4)


def test_the_collateral_of_a_device_error_fails_the_job_and_enters_no_rate(farm):
    lines = [line for n in range(2, 42) for line in (f"not ok {n} t{n}", ILLEGAL)]
    job = farm.run_job(tap("ok 1 t1", *lines) + "; exit 1")
    assert (job["counts"], job["collateral"]) == (counts(passed=1, failed=40), 39)
    assert rate_counts(farm) == counts(passed=1, failed=1)


@pytest.mark.parametrize("before", ["true", tap("ok 1 a")])
def test_a_job_that_is_red_for_no_test_keeps_what_its_log_says(farm, before):
    job = farm.run_job(f"{before}; echo 'clBuildProgram failed: CL_BUILD_PROGRAM_FAILURE'; "
                       "seq 20000; exit 3")
    (failure,) = farm.get(f"/jobs/{job['id']}/failures")["tests"]
    assert (failure["name"], failure["kind"], failure["whole_job"]) == (
        "main", "kernel-compile", True)
    assert len(results(farm, job)) == sum(job["counts"].values()) == 1
