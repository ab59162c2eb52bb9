"""A large result is stored in many transactions, and is visible only as a whole."""

import hashlib
import http.client
import random
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from agent_helpers import counts
from fake_fleet import FakeFleet, card, result
from lab import wait_for

LARGE = 3000
HUGE = 80_000


def results(count, failing=()):
    return [result(f"case_{n}", "failed", f"wrong sum {n}") if n in failing else result(f"case_{n}")
            for n in range(count)]


def rows(lab, table):
    with closing(sqlite3.connect(lab.server.data / "farm.db", timeout=60)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


class Job:
    """A running job of a suite that already has one test, on a host that runs nothing."""

    def __init__(self, lab, **settings):
        lab.start_server(*FakeFleet.FLAGS, "--tidy-every", "100ms")
        self.lab, fleet = lab, FakeFleet(lab)
        self.host = fleet.add("node", card("A100"))
        fleet.run(lambda *_: [result("old")])
        suite = {"run": "pytest", "reports": ["report.xml"], "each": "device", **settings}
        self.run = lab.http("POST", "/api/v1/runs",
                            {"project": "lib", "suites": {"unit": suite}}).json
        self.path = f"/jobs/{self.run['jobs'][0]['id']}"
        (self.assignment,) = self.host.poll()

    def finish(self, tests):
        self.host.finish(self.assignment, tests)

    @contextmanager
    def paused_while_storing(self, tests):
        """Holds the write lock while only some rows are stored. Yields the upload's future."""
        database = self.lab.server.data / "farm.db"
        with ThreadPoolExecutor() as pool, closing(sqlite3.connect(database, timeout=0)) as db:
            upload = pool.submit(self.finish, tests)
            while not db.in_transaction:
                assert not upload.done()
                if db.execute("SELECT count(*) > 0 FROM failures").fetchone()[0]:
                    with suppress(sqlite3.OperationalError):
                        db.execute("BEGIN IMMEDIATE")
            assert 1 < rows(self.lab, "results") <= len(tests)
            yield upload

    def assert_nothing_is_visible(self):
        get = self.lab.get
        assert get(self.path + "/tests")["tests"] == get(self.path + "/failures")["tests"] == []
        assert get("/search?text=wrong")["matches"] == []
        assert [rate["counts"] for rate in get("/rates")["rates"]] == [counts(passed=1)]
        assert b"case_" not in self.lab.http("GET", f"/api/v1/runs/{self.run['id']}/export").body

    def assert_complete(self, count):
        get = self.lab.get
        assert get(self.path)["counts"] == counts(passed=count - 1, failed=1)
        assert [test["name"] for test in get(self.path + "/failures")["tests"]] == ["case_0"]
        assert [match["test"] for match in get("/search?text=wrong")["matches"]] == ["case_0"]
        assert get(f"/tests?name=case_{count - 1}")["tests"]
        assert (rows(self.lab, "results"), rows(self.lab, "staged_results")) == (count + 1, 0)


@pytest.mark.plain_only
def test_a_result_is_hidden_until_it_is_complete_and_survives_a_lock(lab):
    job = Job(lab)
    with job.paused_while_storing(results(HUGE, {0})) as upload:
        job.assert_nothing_is_visible()
        assert [test["name"] for test in lab.get("/tests")["tests"]] == ["old"]
    upload.result()
    job.assert_complete(HUGE)


@pytest.mark.plain_only
@pytest.mark.parametrize("count", [HUGE, 2])
def test_after_a_kill_nothing_is_visible_and_the_next_upload_is_stored_once(lab, count):
    job = Job(lab)
    with job.paused_while_storing(results(HUGE, {0})):
        lab.server.stop(signal.SIGKILL)
    lab.resume_server()
    job.assert_nothing_is_visible()
    assert [test["name"] for test in lab.get("/tests")["tests"]] == ["old"]
    job.finish(results(count, {0}))
    job.assert_complete(count)


@pytest.mark.plain_only
def test_the_rows_of_an_attempt_that_is_cancelled_are_removed(lab):
    job = Job(lab)
    with job.paused_while_storing(results(HUGE, {0})):
        lab.server.stop(signal.SIGKILL)
    lab.resume_server()
    lab.cli("cancel", job.run["id"])
    job.finish(results(HUGE, {0}))
    job.assert_nothing_is_visible()
    wait_for(lambda: not rows(lab, "staged_results"), "the rows to be removed")
    assert (rows(lab, "results"), rows(lab, "failures")) == (1, 0)


@pytest.mark.parametrize("chunk_size", [1000, 1 << 20])
def test_a_body_of_several_megabytes_arrives_whole_in_chunks(lab, chunk_size):
    lab.start_server()
    body = random.Random(1).randbytes(5 << 20)
    path = f"/api/v1/sources/{hashlib.blake2b(body, digest_size=32).hexdigest()}"
    with closing(http.client.HTTPConnection(lab.url.partition("://")[2])) as connection:
        chunks = (body[at:at + chunk_size] for at in range(0, len(body), chunk_size))
        connection.request("PUT", path, chunks, {"Authorization": f"Bearer {lab.token}"})
        assert connection.getresponse().status == 201
    assert lab.http("GET", path).json["size"] == len(body)  # and the server checks the digest


def test_of_two_concurrent_uploads_one_is_accepted(lab):
    job = Job(lab)
    with ThreadPoolExecutor() as pool:
        uploads = [pool.submit(job.finish, results(10 * LARGE, {0})) for _ in range(2)]
    assert sorted(upload.exception() is None for upload in uploads) == [False, True]
    job.assert_complete(10 * LARGE)


@pytest.mark.parametrize("restart", [False, True])
def test_a_small_rerun_is_merged_with_a_large_result(lab, restart):
    job = Job(lab, reruns=1, expect=[{"test": "case_9", "result": "fail"}])
    job.finish(results(LARGE, {7, 9}))
    if restart:
        lab.server.stop()
        lab.resume_server()
    (job.assignment,) = job.host.poll()
    job.finish([result("case_7")])
    done = lab.get(job.path)
    assert done["verdict"] == "passed"
    assert done["counts"] == counts(passed=LARGE - 1, failed=1, flaky=1)
    assert [test["name"] for test in lab.get("/tests/flakiest")["tests"]] == ["case_7"]
