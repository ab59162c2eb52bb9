"""Test results that are damaged in the agent's spool are an infrastructure error."""

import json
import signal

import pytest

from lab import wait_for
from staged_jobs import verdicts_of

# The exit status is 0, so only the last line of the results file says that a test failed.
TAP = r"printf '1..3\nok 1 - a\nok 2 - b\nnot ok 3 - c\n'"


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGES = {
    "cut_at_a_line_end": rewrite(lambda text: b"".join(text.splitlines(True)[:2])),
    "cut_in_a_line": rewrite(lambda text: text[:-5]),
    "emptied": rewrite(lambda text: b""),
    "altered": rewrite(lambda text: text.replace(b"failed", b"passed")),
    "deleted": lambda path: path.unlink(),
}


def finish_without(lab, daemon):
    """Lets a job finish while the daemon is down. Returns the run and the job's spool."""
    gate = lab.gate()
    run = lab.submit(f"echo ready; {gate.script}; {TAP}")
    lab.await_log(run["jobs"][0], b"ready")
    daemon.stop(signal.SIGKILL)
    gate.open()
    spools = lab.agents[0].data / "spool"
    (outcome,) = wait_for(lambda: list(spools.glob(f"{run['jobs'][0]['id']}-*/outcome.json")),
                          "the outcome")
    return run, outcome.parent


def assert_run_again(lab, run):
    (job,) = lab.finish(run)["jobs"]
    assert verdicts_of(lab, job) == ["infra", "failed"]
    assert "spool was damaged" in lab.get(f"/jobs/{job['id']}")["history"][0]["reason"]
    assert job["reason"].startswith("1 of 3 tests failed")


@pytest.mark.plain_only
@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_while_the_agent_is_down(farm, damage):
    run, spool = finish_without(farm, farm.agents[0])
    DAMAGES[damage](spool / "results")
    farm.agents[0].start()
    assert_run_again(farm, run)


def test_damage_while_the_server_is_down(farm):
    run, spool = finish_without(farm, farm.server)
    DAMAGES["cut_at_a_line_end"](spool / "results")
    farm.resume_server()
    assert_run_again(farm, run)


@pytest.mark.plain_only
def test_an_outcome_without_a_checksum_is_delivered(farm):
    run, spool = finish_without(farm, farm.agents[0])
    outcome = json.loads((spool / "outcome.json").read_text())
    del outcome["results_checksum"]
    (spool / "outcome.json").write_text(json.dumps(outcome))
    (spool / "owners").unlink()
    farm.agents[0].start()
    (job,) = farm.finish(run)["jobs"]
    assert verdicts_of(farm, job) == ["failed"] and job["reason"].startswith("1 of 3 tests failed")
