"""Measures how much slow reads and a large result delay submits and live logs.

Two clients run throughout, each in a process of its own. One submits a run of one job. The other
appends a line to a running job's log as its agent would, and times it until a waiting reader has
it. Each starts a request every 20 ms, and one that is late counts from when it was due, so a long
pause counts for every request that it delays. The phases are: idle; four clients that keep asking
for the explanation, table and export of a large failed run; and the ingest of one large result.
"""

import contextlib
import itertools
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from measuring import Connection, run_as_script, temporary_lab

from fake_fleet import FakeFleet, card  # measuring has set the path

INTERVAL = 0.02
FAILED_JOBS = 8
SLOW_READS = ("explain", "explain", "table", "export")


def job_file(project, model):
    suite = {"run": "pytest", "reports": ["report.xml"], "each": "device", "wait": "1d",
             "where": f"model={model}"}
    return {"project": project, "branch": "main", "suites": {"unit": suite}}


def finish_body(count, failing):
    outcome = {"ending": "exited", "report": "complete", "log_length": 0, "duration_ms": 1000,
               "exit_status": int(failing)}
    ending = '"failed","message":"assert 1 == 2"' if failing else '"passed"'
    lines = (f'{{"name":"tests/test_{n // 500}.py::test_case[{n}]","status":{ending},'
             f'"microseconds":{n % 9999}}}\n' for n in range(count))
    return (json.dumps(outcome) + "\n" + "".join(lines)).encode()


def finish(lab, host, job, body):
    with contextlib.closing(Connection(lab.url, host.token)) as agent:
        agent.open("POST", f"agent/attempts/{job['attempt_id']}/finish", body,
                   {"CI-Farm-Attempt-Token": job["token"]}).read()


def submits(lab):
    user = Connection(lab.url, lab.token)
    body = json.dumps(job_file("probe", "absent")).encode()
    for key in itertools.count():  # ci-farm sends a key too, which the server must look up
        yield
        user.open("POST", "runs", body, {"Idempotency-Key": str(key)}).read()


def live_lines(lab, host, job):
    agent, reader = Connection(lab.url, host.token), Connection(lab.url, lab.token)
    offset = 0
    while True:
        reader.http.request("GET", f"/api/v1/jobs/{job['job_id']}/log?offset={offset}&wait=60",
                            headers=reader.headers)
        yield
        agent.open("PUT", f"agent/attempts/{job['attempt_id']}/log?offset={offset}", b"line\n",
                   {"CI-Farm-Attempt-Token": job["token"]}).read()
        assert reader.http.getresponse().read() == b"line\n"
        offset += len(b"line\n")


def keep_probing(probe, pipe):
    """Repeats the request until it is stopped, then sends back each (due time, milliseconds)."""
    next(probe)
    samples, due = [], time.monotonic()
    while not pipe.poll():
        due += INTERVAL
        start = due
        if (pause := due - time.monotonic()) > 0:
            time.sleep(pause)
            start = time.monotonic()
        next(probe)
        samples.append((due, (time.monotonic() - start) * 1000))
    pipe.send(samples)


def keep_reading(lab, path, until):
    """Returns the seconds that each read took."""
    seconds = []
    with contextlib.closing(Connection(lab.url, lab.token)) as user:
        while (start := time.monotonic()) < until:
            user.open("GET", path).read()
            seconds.append(time.monotonic() - start)
    return seconds


def read_slowly(lab, run, seconds):
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(len(SLOW_READS)) as pool:
        reads = [pool.submit(keep_reading, lab, f"runs/{run['id']}/{kind}", until)
                 for kind in SLOW_READS]
    return [read.result() for read in reads]


def summarise(name, samples, phases):
    measurements = {}
    for phase, (start, end) in phases.items():
        times = [milliseconds for due, milliseconds in samples if start <= due < end]
        measurements[f"{name}_{phase}_median_ms"] = round(statistics.median(times), 2)
        measurements[f"{name}_{phase}_p99_ms"] = round(
            statistics.quantiles(times, n=100, method="inclusive")[-1], 2)
        measurements[f"{name}_{phase}_max_ms"] = round(max(times), 2)
    return measurements


def measure(results=1_900_000, failures=400_000, seconds=10):
    with temporary_lab() as lab:
        lab.start_server(*FakeFleet.FLAGS)
        fleet, user = FakeFleet(lab), Connection(lab.url, lab.token)
        hosts = {model: fleet.add(model, *[card(model)] * count)
                 for model, count in (("failed", FAILED_JOBS), ("large", 1), ("live", 1))}
        runs = {model: user.post("runs", job_file(model, model)) for model in hosts}
        jobs = {model: host.poll() for model, host in hosts.items()}
        body = finish_body(failures // FAILED_JOBS, failing=True)
        for job in jobs["failed"]:
            finish(lab, hosts["failed"], job, body)
        body = finish_body(results, failing=False)

        probes = {"submit": submits(lab), "log": live_lines(lab, hosts["live"], *jobs["live"])}
        pipes, phases = {}, {}
        for name, probe in probes.items():
            pipes[name], theirs = multiprocessing.Pipe()
            multiprocessing.Process(target=keep_probing, args=(probe, theirs), daemon=True).start()
            theirs.close()

        def during(phase, work, *arguments):
            start = time.monotonic()
            value = work(*arguments)
            phases[phase] = start, time.monotonic()
            return value

        during("idle", time.sleep, seconds / 2)
        reads = during("reads", read_slowly, lab, runs["failed"], seconds)
        during("ingest", finish, lab, hosts["large"], *jobs["large"], body)
        time.sleep(1)  # the server frees the results after its answer
        measurements = {"explain_s": round(statistics.median(reads[0]), 2),
                        "ingest_s": round(phases["ingest"][1] - phases["ingest"][0], 2)}
        phases["ingest"] = phases["ingest"][0], time.monotonic()
        for name, pipe in pipes.items():
            pipe.send("stop")
            measurements.update(summarise(name, pipe.recv(), phases))
        assert user.get(f"runs/{runs['large']['id']}")["counts"]["passed"] == results
    return measurements


if __name__ == "__main__":
    run_as_script(measure)
