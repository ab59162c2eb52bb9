"""Health under a running agent on other devices: a fake AMD host, and the real PoCL."""

import pytest

from agent_helpers import add_driver, only_job
from fake_gpu_farm import FAST_CHECKS, GIB, kinds
from fake_root import FakeAmd
from lab import FAKES

IDLE_MEMORY = 300 << 20


def test_an_amd_card_that_no_canary_reaches_is_blocked_by_a_leak_and_by_an_outside_process(lab):
    amd = FakeAmd(lab, opencl=False)
    level = f"{amd.add(0x1b, unique_id=7)}/mem_info_vram_used"
    lab.start_server()
    lab.start_agent("agent", "--grace", "200ms", *FAST_CHECKS, env=amd.env)
    job = lab.run_job(f"echo {IDLE_MEMORY + 3 * GIB} > {amd.path(level)}; false", where="api=hip")
    assert (job["verdict"], job["leaked_memory"]) == ("failed", 3 * GIB)
    assert f"Job {job['id']} left 3 GiB" in lab.await_state(1, "held")["reason"]
    amd.write(level, IDLE_MEMORY)
    lab.await_state(1, "idle")

    amd.write(level, 150 * GIB)
    run = lab.submit("true", where="api=hip", retries=0)
    assert "holds 150 GiB of its 192 GiB" in lab.await_state(1, "held")["reason"]
    assert only_job(lab, run)["state"] != "done"
    amd.write(level, IDLE_MEMORY)
    assert lab.finish(run)["verdict"] == "passed"


@pytest.mark.plain_only
def test_a_real_driver_that_answers_wrongly_or_exits_is_quarantined_and_returns(lab):
    fault = lab.dir / "fault"
    env = {**lab.driver_env(), "POCL_FAULT_FILE": str(fault)}
    add_driver(env, "faulty", FAKES / "faulty_pocl.so")
    lab.start_server()
    lab.start_agent(env=env)
    faults = {"zeros": "The OpenCL canary failed: ",
              **{n: f"exited with status {n} before it reported a result" for n in (0, 2, 4, 5)}}
    for content, cause in faults.items():
        job = lab.run_job(f"echo {content} > {fault}; false", where="api=opencl", retries=0)
        assert job["verdict"] == "infra" and cause in job["reason"]
        lab.await_state(1, "quarantined")
        fault.unlink()
        lab.cli("resume", 1)  # rather than wait for its own next check
        device = lab.await_state(1, "idle")
    assert kinds(device).count("recovered") == len(faults)
    assert lab.run_job("false", where="api=opencl")["verdict"] == "failed"
