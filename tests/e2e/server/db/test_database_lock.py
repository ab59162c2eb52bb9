"""Another program holds the database's write lock."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from agent_helpers import only_job
from fake_fleet import FakeFleet, card, result

JOB_FILE = {"project": "lib", "suites": {"unit": {"run": "true", "each": "device"}}}
STALLED = "changes are refused until then"


@contextmanager
def write_lock(lab, mode="NORMAL"):
    with closing(sqlite3.connect(lab.dir / "server/farm.db", timeout=60)) as db:
        db.execute(f"PRAGMA locking_mode = {mode}")
        db.execute("BEGIN EXCLUSIVE")
        yield


def change_inventory(lab, host):
    """Sends a poll that makes the server write, and returns the reply. A lock does not bar polls.
    """
    host.sequence += 1
    devices = [{"key": "0", "slots": 1, "attrs": card("A100", driver="600")}]
    poll = {"start": "1", "sequence": host.sequence, "held": host.held,
            "inventory_digest": f"{host.sequence:064x}", "inventory": {"devices": devices}}
    return lab.http("POST", "/api/v1/agent/sync", poll, token=host.token)


def test_a_change_is_refused_and_leaves_nothing_behind(lab):
    lab.start_server(*FakeFleet.FLAGS)
    FakeFleet(lab).add("node", card("A100"))
    with write_lock(lab):
        reply = lab.http("POST", "/api/v1/runs", JOB_FILE)
        assert reply.status == 503 and "locked by process" in reply.json["error"]
        assert reply.headers["Retry-After"]
        assert lab.get("/runs")["runs"] == []
    assert lab.http("POST", "/api/v1/runs", JOB_FILE).status == 201
    assert len(lab.get("/runs")["runs"]) == 1


def test_a_commit_is_repeated_and_reads_continue_meanwhile(lab):
    lab.start_server(*FakeFleet.FLAGS)
    host = FakeFleet(lab).add("node", card("A100"))
    run = lab.http("POST", "/api/v1/runs", JOB_FILE).json
    (job,) = host.poll()
    with write_lock(lab):
        assert change_inventory(lab, host).status == 503
        host.call("PUT", f"attempts/{job['attempt_id']}/log?offset=0", b"live",
                  attempt_token=job["token"])
        assert lab.log(run["jobs"][0]) == b"live"
        assert lab.get(f"/runs/{run['id']}")["state"] == "running" and lab.devices()
    lab.server.await_log("can be written again")
    host.finish(job, [result("a")])

    lab.server.stop(signal.SIGKILL)
    lab.resume_server()
    assert lab.get(f"/runs/{run['id']}")["verdict"] == "passed"
    assert [device["attrs"]["driver"] for device in lab.devices()] == ["600"]


def test_a_stalled_server_stops_on_a_signal(lab):
    lab.start_server(*FakeFleet.FLAGS)
    host = FakeFleet(lab).add("node", card("A100"))
    with write_lock(lab):
        assert change_inventory(lab, host).status == 503
        assert lab.server.stop() == 0
    lab.resume_server()
    assert [device["attrs"]["driver"] for device in lab.devices()] == ["550.54"]


@pytest.mark.plain_only
def test_an_agent_keeps_its_job_through_a_lock_longer_than_the_lease(lab):
    lab.start_server("--lease", "2s")
    agent = lab.start_agent()
    gate = lab.gate()
    run = lab.submit(f"echo before; {gate.script}; echo after")
    job = only_job(lab, run)
    lab.await_log(job, b"before")
    with write_lock(lab):
        agent.stop()
        agent.argv += ["--label", "rack=b"]
        agent.start()
        lab.server.await_log(STALLED)
        gate.open()
        lab.await_log(job, b"after")
        agent.await_log(f"job {job['id']}: the server cannot write")
    assert lab.finish(run)["verdict"] == "passed"
    assert len(lab.get(f"/jobs/{job['id']}")["history"]) == 1


@pytest.mark.plain_only
def test_the_server_waits_for_a_lock_at_its_start(lab):
    lab.start_server().stop()
    with write_lock(lab):
        lab.resume_server()
        assert lab.get("/runs")["runs"] == []
        assert lab.server.stop() == 0
    with ThreadPoolExecutor() as pool:
        with write_lock(lab, "EXCLUSIVE"):
            started = pool.submit(lab.resume_server)
            lab.server.await_log("trying again until it opens")
        started.result()
    assert lab.http("POST", "/api/v1/runs", JOB_FILE).status == 201
