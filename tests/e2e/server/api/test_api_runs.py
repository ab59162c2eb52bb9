"""Submitting, waiting and paging, and what a restart of the server keeps."""

import contextlib
import http.client
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import TIMEOUT

SPEC = {"suites": {"main": {"run": "true", "where": "type=host"}}}


def post(lab, key, spec=SPEC):
    return lab.http("POST", "/api/v1/runs", spec, {"Idempotency-Key": key})


@contextlib.contextmanager
def parked(lab, path):
    """Sends a GET, and yields the connection on which its answer will come."""
    connection = http.client.HTTPConnection(lab.url.removeprefix("http://"), timeout=TIMEOUT)
    with contextlib.closing(connection):
        connection.request("GET", "/api/v1" + path, headers={
            "Authorization": f"Bearer {lab.token}"})
        lab.get("/runs")  # once this returns, the server has read the earlier request too
        yield connection


def pages(lab, path, name):
    page = lab.get(path)
    yield page[name]
    while "next" in page:
        page = lab.get(f"{path}&cursor={page['next']}")
        yield page[name]


def test_an_idempotency_key_makes_one_run(lab):
    lab.start_server()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, [lab] * 8, ["key"] * 8))
    assert {(reply.status, reply.json["id"]) for reply in replies} == {(201, 1)}
    reply = post(lab, "key", {**SPEC, "project": "other"})
    assert reply.status == 422 and "made run 1 from another body" in reply.json["error"]

    lab.server.stop(signal.SIGKILL)
    lab.resume_server()
    assert post(lab, "key").json["id"] == 1
    assert post(lab, "k" * 256).status == 400
    assert post(lab, "unused", {}).status == 400
    assert post(lab, "unused").json["id"] == 3
    assert [run["id"] for run in lab.get("/runs")["runs"]] == [3, 1]


def test_wait_answers_when_the_time_is_up_or_the_run_is_done(farm):
    gate = farm.gate()
    path = f"/runs/{farm.submit(gate.script)['id']}"
    assert "verdict" not in farm.get(f"{path}?wait=0.05")
    with parked(farm, f"{path}?wait=3600"):
        pass  # a client that leaves does no harm
    with parked(farm, f"{path}?wait=3600") as connection:
        gate.open()
        assert json.load(connection.getresponse())["verdict"] == "passed"
    assert farm.get(f"{path}?wait=3600")["state"] == "done"


def test_a_stopping_server_answers_its_parked_requests(lab):
    lab.start_server()
    run = lab.submit("true")
    with (parked(lab, f"/runs/{run['id']}?wait=3600") as for_run,
          parked(lab, f"/jobs/{run['jobs'][0]['id']}/log?wait=3600") as for_log):
        lab.get("/runs")
        assert lab.server.stop() == 0
        for connection in (for_run, for_log):
            response = connection.getresponse()
            assert response.status == 503 and "stopping" in json.load(response)["error"]
            assert response.headers["Retry-After"] == "1"


def test_runs_come_in_pages_newest_first(lab):
    lab.start_server()
    ids = [lab.submit("true", project=project)["id"] for project in "ababa"][::-1]

    def listed(query):
        return [[run["id"] for run in page] for page in pages(lab, f"/runs?{query}", "runs")]

    assert listed("limit=2") == [ids[:2], ids[2:4], ids[4:]]
    assert listed("limit=2&project=a") == [[ids[0], ids[2]], [ids[4]]]


def test_results_come_in_pages(farm):
    cases = "".join(f'<testcase name="t{i}">{"<failure/>" * (i % 2)}</testcase>' for i in range(7))
    job = farm.run_job(f"echo '<testsuite>{cases}</testsuite>' >r.xml", reports=["r.xml"])

    def listed(route):
        return [[test["name"] for test in page]
                for page in pages(farm, f"/jobs/{job['id']}/{route}?limit=2", "tests")]

    assert listed("tests") == [["t0", "t1"], ["t2", "t3"], ["t4", "t5"], ["t6"]]
    assert listed("failures") == [["t1", "t3"], ["t5"]]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_work_survives_a_restart(farm, how):
    gate = farm.gate()
    finished = farm.run_job("echo kept; exit 1")
    running = farm.submit(f"echo before; {gate.script}; echo after")
    farm.await_log(running["jobs"][0], b"before")
    queued = farm.submit("true")
    cancelled = farm.submit("true")
    farm.http("POST", f"/api/v1/runs/{cancelled['id']}/cancel")

    def history():
        job = farm.get(f"/jobs/{finished['id']}")
        del job["device"]["state"]
        return job, farm.log(job), [rate["counts"] for rate in farm.get("/rates")["rates"]]

    before = history()
    farm.server.stop(how)
    farm.resume_server()
    assert history() == before
    assert farm.get(f"/runs/{cancelled['id']}")["verdict"] == "cancelled"
    assert farm.submit("true")["id"] > cancelled["jobs"][0]["id"]

    gate.open()
    (job,) = farm.finish(running)["jobs"]
    assert (job["verdict"], job["attempts"], farm.log(job)) == ("passed", 1, b"before\nafter\n")
    assert farm.finish(queued)["verdict"] == "passed"
    assert len(farm.devices()) == 1


def test_an_attempt_that_does_not_exist_has_no_results(farm):
    job = farm.run_job("true")
    assert len(farm.get(f"/jobs/{job['id']}/tests?attempt=1")["tests"]) == 1
    for route in ("tests", "failures"):
        assert farm.http("GET", f"/api/v1/jobs/{job['id']}/{route}?attempt=2").status == 404


def test_a_runs_jobs_can_be_paged_the_worst_first(farm):
    suite = {"where": "type=host"}
    run = farm.finish(farm.http("POST", "/api/v1/runs", {"suites": {
        "a": {**suite, "run": "true"}, "b": {**suite, "run": "false"},
        "c": {**suite, "run": "true", "needs": "b"}, "d": {**suite, "run": "true"}}}).json)
    path = f"/runs/{run['id']}"

    def suites(query):
        page = farm.get(f"{path}?{query}")
        return "".join(job["suite"] for job in page["jobs"]), page.get("next")

    assert [suites(query) for query in ("limit=2", "limit=2&cursor=2", "status=passed")] == [
        ("bc", 2), ("ad", None), ("ad", None)]
    page = farm.get(f"{path}?limit=1")
    assert (page["job_count"], page["device_count"]) == (4, 1)
    assert [(entry["status"], entry["count"]) for entry in page["tally"]] == [
        ("failed", 1), ("blocked", 1), ("passed", 2)]
    assert "no status" in farm.http("GET", f"/api/v1{path}?status=done").json["error"]
