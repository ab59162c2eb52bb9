"""The network between an agent and its server fails in various ways, and no job is lost."""

import itertools
import random
import threading
from collections import defaultdict
from contextlib import suppress

import pytest

from agent_helpers import await_clean
from faulty_proxy import Fault, FaultyProxy
from lab import is_alive, wait_for
from staged_jobs import StagedJob, await_end, first_attempt_hangs, verdicts_of

ON_HOST = ("--where", "type=host")


@pytest.fixture
def connect(lab):
    """Starts a server with that lease and an agent "far" behind a proxy, which it returns."""
    proxies = []

    def start(lease, *agent_flags):
        lab.start_server("--lease", lease)
        proxies.append(FaultyProxy(lab.url))
        direct, lab.url = lab.url, proxies[0].url
        lab.start_agent("far", *agent_flags)
        lab.url = direct
        return proxies[0]
    yield start
    for proxy in proxies:
        proxy.close()


def fail(proxy, fault, *routes):
    proxy.choose = lambda path: fault if any(route in path for route in routes) else Fault.NONE


@pytest.mark.parametrize(
    "fault", [Fault.LOSE_REQUEST, Fault.LOSE_REPLY, Fault.CUT_REPLY, Fault.REPEAT, Fault.SLOW],
    ids=lambda fault: fault.name)
@pytest.mark.plain_only
def test_a_job_runs_once_and_whole_when_most_calls_of_each_kind_fail(lab, connect, fault):
    proxy = connect("1h")
    # Two faults in a row, because libcurl itself retries once on a reused connection.
    turns = defaultdict(lambda: itertools.cycle([fault, fault, Fault.NONE]))
    proxy.choose = lambda path: next(turns[path.partition("?")[0]])
    content = random.Random(1).randbytes(1_500_000)
    (lab.project / "content").write_bytes(content)
    starts = lab.dir / "starts"
    run = lab.cli_json("run", *ON_HOST, "--", "sh", "-c", f"echo start >> {starts}; cat content")
    (job,) = lab.finish(run)["jobs"]
    assert (job["verdict"], job["attempts"], starts.read_text()) == ("passed", 1, "start\n")
    is_exact = lab.log(job) == content
    assert is_exact
    await_clean(lab.agents[0])
    assert proxy.faults[fault] >= 4


@pytest.mark.plain_only
def test_a_job_outlives_a_partition_within_its_lease(lab, connect):
    proxy = connect("1h")
    staged = StagedJob(lab)
    proxy.cut()
    staged.end()
    lab.agents[0].await_log("cannot reach the server")
    proxy.restore()
    staged.assert_ran_once()


def test_half_open_connections_cost_no_lease_however_many_were_kept(lab, connect):
    proxy = connect("8s", "--host-slots", "6")
    together = threading.Barrier(6)

    def gather_finishes(path):
        if path.endswith("/finish"):
            with suppress(threading.BrokenBarrierError):
                together.wait()
        return Fault.NONE
    proxy.choose = gather_finishes
    for run in [lab.submit("true") for _ in range(together.parties)]:
        lab.finish(run)
    proxy.restore()
    staged = StagedJob(lab)
    assert len(proxy.connections) >= together.parties
    proxy.forget_connections()
    staged.end()
    staged.assert_ran_once()


@pytest.mark.plain_only
def test_past_the_lease_a_job_moves_and_its_processes_are_ended_on_reconnection(lab, connect):
    proxy = connect("2s")
    run, pids = first_attempt_hangs(lab, retries=10)
    proxy.cut()
    lab.start_agent("near")
    (job,) = lab.finish(run)["jobs"]
    assert (job["verdict"], job["device"]["attrs"]["host"]) == ("passed", "near")
    assert all(map(is_alive, pids))
    proxy.restore()
    await_end(pids)
    await_clean(lab.agents[0])


@pytest.mark.plain_only
def test_a_result_that_comes_after_the_lease_is_refused(lab, connect):
    proxy = connect("2s")
    gate = lab.gate()
    run = lab.submit(f"[ $CI_FARM_ATTEMPT = 1 ] || exit 0; echo ready; {gate.script}; exit 1",
                     retries=10)
    lab.await_log(run["jobs"][0], b"ready")
    proxy.cut()
    gate.open()
    lab.start_agent("near")
    (job,) = lab.finish(run)["jobs"]
    proxy.restore()
    await_clean(lab.agents[0])
    assert verdicts_of(lab, job) == ["infra"] * (job["attempts"] - 1) + ["passed"]


def reasons_of(lab, run):
    (job,) = lab.get(f"/runs/{run['id']}")["jobs"]
    return [attempt.get("reason") or "" for attempt in lab.get(f"/jobs/{job['id']}")["history"]]


@pytest.mark.parametrize("route, reason", [("/log", "its disk is broken"),
                                           ("/sources/", "its disk is broken"),
                                           ("/finish", "came back without the job")],
                         ids=["log", "source", "finish"])
def test_a_call_that_the_server_keeps_refusing_ends_the_attempt(lab, connect, route, reason):
    proxy = connect("1s")
    fail(proxy, Fault.ERROR_500, route)
    (lab.project / "file").write_text("text")
    (lab.project / "farm.yml").write_text(
        "suites:\n  main: {run: cat file, where: type=host, retries: 10}\n")
    run = lab.cli_json("run", "--detach")
    wait_for(lambda: any(reason in each for each in reasons_of(lab, run)), "the attempt to end")
    lab.agents[0].await_log("its disk is broken")
    proxy.restore()
    assert lab.finish(run)["verdict"] == "passed"
    await_clean(lab.agents[0])


@pytest.mark.plain_only
def test_a_proxys_errors_are_waited_out_for_longer(lab, connect):
    proxy = connect("1s")
    fail(proxy, Fault.ERROR_404, "/finish")
    run = lab.submit("true", retries=10)
    wait_for(lambda: proxy.faults[Fault.ERROR_404] >= 6, "tries for more than a lease")
    proxy.restore()
    assert lab.finish(run)["verdict"] == "passed"
    assert "given up" not in lab.agents[0].log.read_text()
