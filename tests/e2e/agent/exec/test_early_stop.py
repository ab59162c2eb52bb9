"""`expect` and `reruns` do not pass a script that a failure ended before its last command."""

import pytest

KNOWN = [{"test": "scan", "result": "fail", "why": "off by one"}]
RUNNER = "tests() { printf '1..2\\nok 1 sum\\nnot ok 2 scan\\n'; return 1; }\n"
COMPLETE = ["tests", "echo first\ntests  # last\n", "(cd / && tests)", "tests | cat",
            "trap 'echo bye' EXIT; tests", "for i in 1; do tests; done", "tests; exit $?",
            "if true; then tests; else echo more; fi", "tests || status=$?; :; exit $status"]
INCOMPLETE = ["tests\necho more", "tests; (echo more)", "for i in 1 2; do tests; done",
              "both() { tests; echo more; }; both", "set -x; tests | cat; echo more"]


@pytest.mark.parametrize("first_line", ["", "#!/bin/sh\n"], ids=["default", "sh"])
def test_a_known_failure_passes_only_if_no_command_was_left_out(farm, first_line):
    runs = {script: farm.submit(first_line + RUNNER + script, expect=KNOWN)
            for script in COMPLETE + INCOMPLETE}
    for script, run in runs.items():
        (job,) = farm.finish(run)["jobs"]
        assert job["verdict"] == ("passed" if script in COMPLETE else "failed"), script
        assert ("later commands never ran" in job["reason"]) == (script in INCOMPLETE), script
        assert (job["exit_status"], b"more" in farm.log(job)) == (1, False), script


@pytest.mark.parametrize("rerun, verdict", [
    ("printf '1..1\\nok 1 scan\\n'", "failed"),
    ("printf '1..2\\nok 1 sum\\nok 2 scan\\n'", "passed")], ids=["partial", "whole"])
def test_a_rerun_must_repeat_everything(farm, rerun, verdict):
    script = f"if [ $CI_FARM_ATTEMPT = 1 ]; then tests; else {rerun}; fi\necho more"
    assert farm.run_job(RUNNER + script, reruns=1)["verdict"] == verdict


def test_line_numbers_are_unchanged(farm):
    job = farm.run_job("#!/bin/bash\necho $LINENO", expect=KNOWN)
    assert (job["verdict"], farm.log(job)) == ("passed", b"2\n")
