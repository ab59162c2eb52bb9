"""Agents that exit by themselves: on request, when idle, after one job, or after a fixed time."""

import signal

import pytest

from lab import TIMEOUT, wait_for

FLAKY = "echo 1..1; [ $CI_FARM_ATTEMPT = 2 ] || printf 'not '; echo ok 1"


def job_of(lab, run):
    return lab.get(f"/runs/{run['id']}")["jobs"][0]


@pytest.mark.parametrize("how", ["signal", "command"])
def test_an_agent_finishes_its_job_and_the_rerun_and_then_stops(lab, how):
    lab.start_server()
    agent, gate = lab.start_agent("agent", "--host-slots", "2"), lab.gate()
    run = lab.submit(f"echo begun; {gate.script}; {FLAKY}", reruns=1)
    lab.await_log(run["jobs"][0], b"begun")
    if how == "signal":
        agent.process.send_signal(signal.SIGUSR1)
    else:
        assert "draining" in lab.cli("stop", "agent").stdout
    lab.await_state(1, "draining")
    later = lab.submit("true")
    assert "finishes its jobs" in job_of(lab, later)["reason"]

    gate.open()
    assert agent.process.wait(TIMEOUT) == 0
    job = job_of(lab, run)
    assert (job["verdict"], job["attempts"], job["counts"]["flaky"]) == ("passed", 2, 1)
    assert job_of(lab, later)["attempts"] == 0
    assert "is not connected" in lab.cli("stop", "agent", status=None).stderr
    agent.start()
    assert lab.finish(later)["verdict"] == "passed"


def test_an_agent_for_one_job_leaves_the_second(lab):
    lab.start_server()
    agent = lab.start_agent("agent", "--one-job", "--host-slots", "2")
    run = lab.submit("true", shards=2)
    assert agent.process.wait(TIMEOUT) == 0
    assert [(job["state"], job["attempts"]) for job in lab.get(f"/runs/{run['id']}")["jobs"]] == [
        ("done", 1), ("queued", 0)]


def start_briefly(lab, *flags):
    """Returns a stopped agent with these flags. lab.start_agent() could miss a brief one."""
    agent = lab.start_agent()
    agent.stop()
    agent.argv += flags
    return agent


def test_an_idle_agent_exits_but_not_while_it_has_work(lab):
    lab.start_server()
    agent = start_briefly(lab, "--exit-when-idle", "1s")
    run = lab.submit("sleep 1.2", shards=2)
    agent.start()
    assert agent.process.wait(TIMEOUT) == 0
    assert lab.get(f"/runs/{run['id']}")["verdict"] == "passed"


def test_an_agent_takes_only_what_fits_in_its_lifetime(lab):
    lab.start_server()
    lab.start_agent("agent", "--lifetime", "1h")
    long = lab.submit("true", timeout="2h")
    assert lab.run_job("true", timeout="10m")["verdict"] == "passed"
    assert "stops too soon. The job may take 2h" in lab.cli("queue").stdout
    assert job_of(lab, long)["attempts"] == 0


def test_an_agent_exits_at_the_end_of_its_lifetime(lab):
    lab.start_server()
    agent = start_briefly(lab, "--lifetime", "1s")
    agent.start()
    assert agent.process.wait(TIMEOUT) == 0
    assert "its lifetime of 1s is over" in agent.log.read_text()
    wait_for(lambda: not lab.is_online("agent"), "the agent to be offline")
