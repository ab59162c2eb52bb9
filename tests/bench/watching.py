"""Measures the server's CPU time for one client that watches a run, at two sizes of run.

Jobs finish at a fixed rate, so ten times the jobs take ten times as long. The same run without a
watcher is measured too, and its time is subtracted.
"""

import subprocess
import sys
import time

from measuring import cpu_seconds, run_as_script, temporary_lab

from fake_fleet import FakeFleet, card, result
from lab import ROOT, wait_for

sys.path.insert(0, str(ROOT / "tests/browser"))
from dashboard import Dashboard, start_browser  # noqa: E402

SHARDS = 100


def run_jobs(lab, host, jobs, rate, watch):
    suites = {f"suite{n}": {"run": "pytest", "shards": SHARDS} for n in range(jobs // SHARDS)}
    run = lab.http("POST", "/api/v1/runs", {"suites": suites}).json
    before = cpu_seconds(lab.server.process.pid)
    await_end = watch(run["id"])
    start, done = time.monotonic(), 0
    while done < jobs:
        for job in host.poll():
            host.finish(job, [result(f"test{job['shard']}")])
            done += 1
            time.sleep(max(0, start + done / rate - time.monotonic()))
    await_end()
    return cpu_seconds(lab.server.process.pid) - before


def measure(jobs=300, jobs_per_second=100):
    with temporary_lab() as lab:
        lab.start_server("--public", *FakeFleet.FLAGS)
        host = FakeFleet(lab).add("host", *[card("H100")] * 8)
        page = Dashboard(start_browser(lab.dir))

        def nobody(run):
            return lambda: None

        def cli(run):
            return lab.spawn("ci-farm", "wait", run, stdout=subprocess.DEVNULL).wait

        def dashboard(run):
            def await_end():
                wait_for(lambda: "passed" in page.browser.title, "the verdict")
                page.leave()
            page.open(f"{lab.url}/#/runs/{run}")
            return await_end

        try:
            answer = {}
            for name, size, rounds in (("small", jobs, 5), ("large", 10 * jobs, 1)):
                spent = dict.fromkeys((nobody, cli, dashboard), 0)
                for watch in [*spent] * rounds:
                    spent[watch] += run_jobs(lab, host, size, jobs_per_second, watch) / rounds
                answer[f"unwatched_{name}_cpu_s"] = round(spent[nobody], 3)
                answer[f"cli_{name}_cpu_s"] = round(spent[cli] - spent[nobody], 3)
                answer[f"dashboard_{name}_cpu_s"] = round(spent[dashboard] - spent[nobody], 3)
            return answer
        finally:
            page.browser.quit()


if __name__ == "__main__":
    run_as_script(measure)
