"""The jobs of a soak: submits them to one farm at a steady pace, and checks each as it ends."""

import sqlite3
import time
from collections import Counter, deque
from contextlib import closing
from http.client import HTTPException

from lab import TIMEOUT, wait_for

JOBS_PER_RUN = 5
OPEN_RUNS = 40
LINE_COUNTS = (0, 1, 10, 100, 1000, 30_000)
PAUSES = (0, 0.1, 0.5, 1)
# Some jobs leave a process behind, in a session of its own, for the farm to end.
SCRIPT = """
    echo $CI_FARM_JOB $CI_FARM_ATTEMPT >> {starts}
    {leftover}
    echo job $CI_FARM_JOB attempt $CI_FARM_ATTEMPT
    seq {lines}; sleep {pause}; printf 'end\\0\\377'"""
LEFTOVERS = ("", "", "setsid sleep 3600 >/dev/null 2>&1 &")


def expected_log(job, attempt, lines):
    numbers = "".join(f"{i}\n" for i in range(1, lines + 1))
    return f"job {job['id']} attempt {attempt}\n{numbers}".encode() + b"end\0\xff"


class Workload:
    def __init__(self, lab, rng):
        self.lab, self.rng = lab, rng
        self.starts = lab.dir / "starts"
        self.acknowledged = []
        self.open = deque()  # each run's id, with the lines that each of its suites prints
        self.totals = Counter()

    def call(self, method, path, *arguments):
        """Tries again while the server is down."""
        def answer():
            try:
                return self.lab.http(method, "/api/v1" + path, *arguments)
            except (OSError, HTTPException):
                return None
        reply = wait_for(answer, f"an answer to {path}")
        assert reply.status in (200, 201), (path, reply.status, reply.body)
        return reply

    def submit(self):
        lines = {f"suite{i}": self.rng.choice(LINE_COUNTS) for i in range(JOBS_PER_RUN)}
        suites = {name: {"where": "type=host", "retries": 10, "run": SCRIPT.format(
            starts=self.starts, lines=count, pause=self.rng.choice(PAUSES),
            leftover=self.rng.choice(LEFTOVERS))} for name, count in lines.items()}
        run = self.call("POST", "/runs", {"project": "soak", "suites": suites},
                        {"Idempotency-Key": f"run-{len(self.acknowledged)}"}).json
        self.acknowledged.append(run["id"])
        self.open.append((run["id"], lines))

    def check_job(self, job, lines):
        assert job["verdict"] == "passed", job
        log = self.call("GET", f"/jobs/{job['id']}/log").body
        assert log == expected_log(job, job["attempts"], lines), f"the log of {job}"
        for attempt in range(1, job["attempts"]):
            part = self.call("GET", f"/jobs/{job['id']}/log?attempt={attempt}").body
            assert expected_log(job, attempt, lines).startswith(part), f"log {attempt} of {job}"
        self.totals.update({"jobs": 1, "attempts": job["attempts"], "log bytes": len(log)})

    def check_oldest(self):
        run_id, lines = self.open.popleft()
        run = self.call("GET", f"/runs/{run_id}?wait={TIMEOUT}").json
        assert run["state"] == "done" and len(run["jobs"]) == len(lines), run
        for job in run["jobs"]:
            self.check_job(job, lines[job["suite"]])

    def run(self, count, seconds, may_end):
        """Submits count runs over that time, and more at that pace until may_end()."""
        start = time.monotonic()
        while len(self.acknowledged) < count or not may_end():
            time.sleep(max(0, start + seconds * len(self.acknowledged) / count - time.monotonic()))
            self.submit()
            if len(self.open) > OPEN_RUNS:
                self.check_oldest()
        while self.open:
            self.check_oldest()

    def count_repeats(self):
        """Counts the starts of commands, other than each job's first."""
        starts = self.starts.read_text().splitlines()
        assert len(starts) == len(set(starts)), "an attempt ran twice"
        return len(starts) - self.totals["jobs"]

    def check_database(self):
        assert self.lab.server.stop() == 0
        with closing(sqlite3.connect(self.lab.server.data / "farm.db")) as database:
            def column(query):
                return [row[0] for row in database.execute(query)]
            assert column("PRAGMA integrity_check") == ["ok"]
            assert column("PRAGMA foreign_key_check") == []
            assert column("SELECT id FROM runs ORDER BY id") == self.acknowledged
            assert column("SELECT id FROM attempts WHERE finished_at IS NULL") == []
            accepted = column("SELECT count(*) FROM attempts WHERE verdict <> 'infra' "
                              "GROUP BY job_id")
            assert accepted == [1] * self.totals["jobs"], "a job has no result, or two"
