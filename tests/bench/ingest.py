"""Compares result ingest with bare SQLite inserts. Run `make history-bench-programs` first.

Simulated agents with four devices each poll the real server, and finish its jobs with the reports
of synthetic_lab.h: 25 to 1,500 tests, with skips, failures and traces. The time runs from the first
poll to the reply to the last finish request, which follows the commit. The baseline,
bare_inserts.c, then inserts the same rows. Each result is the median of the rounds.
"""

import itertools
import statistics
import subprocess
import threading
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from measuring import (BARE_INSERTS, GENERATE_HISTORY, Connection, cpu_seconds, run_as_script,
                       temporary_lab)

from fake_fleet import FakeFleet, card  # measuring has set the path

CARDS = 4


def read_runs(results):
    """Returns the finish request bodies by (run id, project, branch, commit) and then by suite."""
    runs = {}
    output = subprocess.check_output([GENERATE_HISTORY, "print", str(results)])
    for job in output.split(b"\n\n")[:-1]:
        heading, _, body = job.partition(b"\n")
        *run, suite = heading.decode().split()
        runs.setdefault(tuple(run), {}).setdefault(suite, []).append(body + b"\n")
    return runs


def submit(lab, runs):
    """Submits the runs, and returns the bodies by (new run id, suite, shard)."""
    bodies, user = {}, Connection(lab.url, lab.token)
    for (_, project, branch, commit), suites in runs.items():
        job_file = {"project": project, "branch": branch, "commit": commit, "suites": {
            name: {"run": "ci/test.sh", "reports": ["report.xml"], "each": "one",
                   "shards": len(jobs)} for name, jobs in suites.items()}}
        run = user.post("runs", job_file)["id"]
        bodies.update({(run, name, shard): body for name, jobs in suites.items()
                       for shard, body in enumerate(jobs)})
    user.close()
    return bodies


def finish_jobs(lab, host, bodies, all_sent):
    """Finishes the host's jobs until the last body has been sent or the server stops."""
    agent, digest = Connection(lab.url, host.token), f"{host.sequence:064x}"
    for sequence in itertools.count(host.sequence + 1):
        poll = {"start": "1", "sequence": sequence, "held": [], "inventory_digest": digest}
        for entry in agent.post("agent/sync", poll)["attempts"]:
            job = entry["assignment"]
            agent.open("POST", f"agent/attempts/{job['attempt_id']}/finish",
                       bodies[job["run_id"], job["suite"], job["shard"]],
                       {"CI-Farm-Attempt-Token": job["token"]}).read()
            if all_sent():
                return


def ingest(lab, hosts, bodies):
    """Returns the elapsed seconds and the server's CPU seconds."""
    lock, finished = threading.Lock(), itertools.count(1)

    def all_sent():
        with lock:
            return next(finished) == len(bodies)

    server = lab.server.process.pid
    with ThreadPoolExecutor(len(hosts)) as pool:
        try:
            start, spent = time.perf_counter(), cpu_seconds(server)
            workers = [pool.submit(finish_jobs, lab, host, bodies, all_sent) for host in hosts]
            wait(workers, return_when=FIRST_COMPLETED).done.pop().result()
            return time.perf_counter() - start, cpu_seconds(server) - spent
        finally:
            assert lab.server.stop() == 0  # which ends the others' polls


def measure_once(runs, agents, rows_per_commit):
    with temporary_lab() as lab:
        lab.start_server(*FakeFleet.FLAGS)
        fleet = FakeFleet(lab)
        hosts = [fleet.add(f"node-{n}", *[card("NVIDIA L40S")] * CARDS) for n in range(agents)]
        bodies = submit(lab, runs)
        seconds, cpu = ingest(lab, hosts, bodies)
        rows, bare_seconds, bare_cpu = map(float, subprocess.check_output([
            BARE_INSERTS, lab.server.data / "farm.db", lab.dir / "bare.db",
            str(rows_per_commit)]).split())
    assert rows == sum(body.count(b"\n") - 1 for body in bodies.values()), "results were lost"
    return {
        "results": int(rows),
        "jobs": len(bodies),
        "results_per_second": round(rows / seconds),
        "bare_rows_per_second": round(rows / bare_seconds),
        "ratio": round(bare_seconds / seconds, 3),
        "cpu_microseconds_per_result": round(cpu / rows * 1e6, 3),
        "bare_cpu_microseconds_per_row": round(bare_cpu / rows * 1e6, 3),
        "cpu_ratio": round(bare_cpu / cpu, 3),
    }


def measure(results=2_000_000, agents=16, rows_per_commit=10_000, rounds=3):
    """`ratio` is the server's rate divided by the rate of bare inserts of rows_per_commit rows."""
    runs = read_runs(results)
    values = [measure_once(runs, agents, rows_per_commit) for _ in range(rounds)]
    return {key: statistics.median_low(each[key] for each in values) for key in values[0]}


if __name__ == "__main__":
    run_as_script(measure)
