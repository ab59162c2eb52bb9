"""Measures the cost of a long history. Run `make history-bench-programs` first.

generate_history.c stores the lab of synthetic_lab.h twice. The small history spans 90 days, which
is the longest period in the dashboard's menu. The large one ends with the same days, and goes back
as far as its size requires. A real server opens each history, and both receive each of the
dashboard's requests in turn, with a warm page cache. A request about one run, job, test or device
cycles through a list of recent ones.

For each request, it reports the 95th percentile and the median of the response time, and the median
of the server's CPU time, as [small, large] in milliseconds. Some pages are not full in the small
history, so their responses grow with it. `answer_bytes` shows which.
"""

import contextlib
import statistics
import subprocess
import time
from urllib.parse import urlencode

from measuring import GENERATE_HISTORY, Connection, cpu_seconds, run_as_script, temporary_lab

PROJECT = "tensor"  # the largest
ALWAYS_RED = "fft"
SAME_ANSWER = 1.25  # a ratio of sizes; ids and devices differ slightly between the histories


def generate(lab, results, per_day):
    """Generates a history, and returns how many seconds that took."""
    start, data = time.perf_counter(), lab.dir / "server"
    data.mkdir(mode=0o700)
    subprocess.run([GENERATE_HISTORY, "store", data / "farm.db", str(results), str(per_day)],
                   check=True)
    return time.perf_counter() - start


def measure_size(lab, user):
    """Divides the size of the whole database, with failures and indexes, by the passing results."""
    counts = [rate["counts"] for rate in user.get("rates")["rates"]]
    size = (lab.server.data / "farm.db").stat().st_size
    return {"database_megabytes": round(size / 1e6, 1),
            "bytes_per_passing_result": round(size / sum(each["passed"] for each in counts), 1)}


def queue_jobs(lab, count):
    """Submits jobs that stay queued, since there is no agent."""
    for _ in range(count // 100):
        lab.submit("true", "waiting", where="type=gpu", each="one", shards=100)


def time_start(lab, rounds=7):
    """Returns the elapsed and CPU milliseconds from starting the server until it listens."""
    times, ready = [], lab.server.data / "url"
    for _ in range(rounds):
        assert lab.server.stop() == 0
        start = time.perf_counter()
        lab.server.start()
        while not ready.exists():
            assert lab.server.running, lab.server.log.read_text()
            time.sleep(0.0005)
        times.append((time.perf_counter() - start, cpu_seconds(lab.server.process.pid)))
    return [round(statistics.median(column) * 1000, 1) for column in zip(*times)]


# ---- What server/web asks for, with its limits ----

def path(route, **query):
    return f"{route}?{urlencode(query)}" if query else route


def find_subjects(user, count):
    """Finds recent runs, jobs and tests to query. Only their ids differ between the histories."""
    def runs(**query):
        return user.get(path("runs", limit=count, **query))["runs"]

    red = [run["id"] for run in runs(project=PROJECT, verdict="failed")]
    jobs = [next(job["id"] for job in user.get(f"runs/{run}")["jobs"] if job["verdict"] == "failed")
            for run in red]
    found = user.get(path("tests", project=PROJECT, suite="unit", match="softmax", limit=1000))
    return {
        "red": red,
        "green": [run["id"] for run in runs(project=PROJECT, verdict="passed")
                  or runs(verdict="passed")],
        "always_red": [run["id"] for run in runs(project=ALWAYS_RED)],
        "jobs": jobs,
        "failures": [user.get(f"jobs/{job}/failures?limit=1")["tests"][0] for job in jobs],
        "commits": [run["commit"] for run in runs(project=PROJECT)],
        "branches": [run["branch"] for run in runs(project=PROJECT) if run["branch"] != "main"],
        "tests": [test["id"] for test in user.get(
            path("tests/slowest", project=PROJECT, suite="unit", limit=count))["tests"]],
        "new_tests": sorted(test["id"] for test in found["tests"])[-1:],
        "names": [test["name"] for test in found["tests"][:count]],
        "devices": range(1, 97, 96 // count + 1),
    }


def overview_requests(subjects):
    return {
        "stamp": ["stamp"],
        "session": ["session"],
        "names": ["names"],
        "names of a project": [path("names", project=PROJECT)],
        "farm": ["farm?limit=12"],
        "farm, filtered": [path("farm", where="type=gpu", state="offline", limit=12)],
        "queue": ["queue?state=queued&limit=8"],
        "trends": ["trends?days=14&group=device&limit=15"],
        "trends, 90 days": ["trends?days=90&group=device&limit=15"],
        "trends by model": ["trends?days=14&group=model&limit=6"],
        "trends by driver, 90 days": ["trends?days=90&group=driver&limit=15"],
        "trends by model, 90 days": ["trends?days=90&group=model&limit=6"],
        "trends of a project, 90 days": [path("trends", project=PROJECT, days=90, group="device",
                                              limit=15)],
        "trends of a branch, 90 days": ["trends?branch=main&days=90&group=device&limit=15"],
        "trends of some devices, 90 days": [path("trends", where="type=gpu", days=90,
                                                 group="device", limit=15)],
        "trends of a suite": [path("trends", project=PROJECT, suite="unit", branch="main", days=14,
                                   group="device", limit=15)],
        "trends of a device": [path("trends", where=f"id={id}", days=30)
                               for id in subjects["devices"]],
        "device": [f"devices/{id}?limit=15" for id in subjects["devices"]],
        "badge of a device": [f"badge.svg?device={id}&days=30" for id in subjects["devices"]],
        "badge of a project": [path("badge.svg", project=PROJECT)],
        "grid": ["grid?group=model&limit=30"],
        "grid of a short branch": [path("grid", project=PROJECT, branch=branch, group="model",
                                        limit=30) for branch in subjects["branches"]],
        "grid by model": [path("grid", project=PROJECT, group="model", limit=30)],
        "grid by device": [path("grid", project=PROJECT, group="device", limit=30)],
        "grid of a suite": [path("grid", project=PROJECT, suite="unit", branch="main",
                                 group="model", limit=30)],
    }


def run_requests(subjects):
    def runs(**query):
        return path("runs", **query, limit=30)

    return {
        "runs": [runs()],
        "runs of a project": [runs(project=PROJECT)],
        "runs of a branch": [runs(branch=branch) for branch in subjects["branches"]],
        "runs of a project's branch": [runs(project=PROJECT, branch=branch)
                                       for branch in subjects["branches"]],
        "runs of a commit": [runs(commit=commit[:7]) for commit in subjects["commits"]],
        "runs that failed": [runs(verdict="failed")],
        "runs with a rare verdict": [runs(verdict="crashed")],
        "runs that passed, of a red project": [runs(project=ALWAYS_RED, verdict="passed")],
        "runs that are open": [runs(state="running")],
        "runs that are queued": [runs(state="queued")],
        "runs of main with a rare verdict": [runs(branch="main", verdict="crashed")],
        "runs of main in a project, with a rare verdict": [
            runs(project=PROJECT, branch="main", verdict="crashed")],
        "run": [f"runs/{id}?cursor=0&limit=10" for id in subjects["red"]],
        "run, its failed jobs": [f"runs/{id}?status=failed&cursor=0&limit=10"
                                 for id in subjects["red"]],
        "explain, failed": [f"runs/{id}/explain" for id in subjects["red"]],
        "explain, passed": [f"runs/{id}/explain" for id in subjects["green"]],
        "explain, always failed": [f"runs/{id}/explain" for id in subjects["always_red"]],
        "table": [f"runs/{id}/table?differing=0&limit=40" for id in subjects["red"]],
        "table of differences": [f"runs/{id}/table?differing=1&limit=40" for id in subjects["red"]],
        **{f"job{route.partition('?')[0].replace('/', ' ')}":
           [f"jobs/{id}{route}" for id in subjects["jobs"]]
           for route in ("", "/recipe", "/failures?attempt=1&limit=10", "/log/lines?attempt=1",
                         "/artifacts?attempt=1&limit=20", "/reports?attempt=1&limit=20")},
    }


def requests_about_tests(subjects):
    def histories(tests=subjects["tests"], days=14, **query):
        return [path(f"tests/{id}/history", **query, days=days, brief=1, limit=2000)
                for id in tests]

    suite = {"project": PROJECT, "suite": "unit"}
    return {
        "flakiest": ["tests/flakiest?days=30&limit=20"],
        "slowest": ["tests/slowest?limit=20"],
        "flakiest of a suite": [path("tests/flakiest", **suite, days=30, limit=20)],
        "slowest of a suite": [path("tests/slowest", **suite, limit=20)],
        "tests by name": [path("tests", name=name) for name in subjects["names"]],
        "tests by part of a name": ["tests?match=softmax"],
        "tests, no match": ["tests?match=nowhere"],
        "tests of a suite, no match": [path("tests", **suite, match="nowhere")],
        "test history": histories(),
        "test history, 90 days": histories(days=90),
        "test history, new test": histories(subjects["new_tests"]),
        "test history of a branch": histories(branch="main"),
        "test history of a branch, 90 days": histories(branch="main", days=90),
        "test history of a short branch": histories(branch=subjects["branches"][0]),
        "test history of a device": histories(device=1),
        "test history of a device, 90 days": histories(device=1, days=90),
        "search by signature": [path("search", signature=failure["signature"], limit=30)
                                for failure in subjects["failures"]],
        "search by text": ["search?text=out+of+memory&limit=30"],
        "search, no match": ["search?text=nowhere&limit=30"],
        "search in a suite": [path("search", **suite, text="out of memory", limit=30)],
        "search in a suite, no match": [path("search", **suite, text="nowhere", limit=30)],
        "search, nearly a match": [path("search", text="Tried to allocate 3.00 GiB", limit=30)],
    }


def requests_for(user, count):
    subjects = find_subjects(user, count)
    requests = {**overview_requests(subjects), **run_requests(subjects),
                **requests_about_tests(subjects)}
    for name in ("runs of a project", "grid by model", "test history", "search by text"):
        first = requests[name][0]
        if cursor := user.get(first).get("next"):  # a very short history has one page
            requests[f"{name}, older"] = [f"{first}&cursor={cursor}"]
    return requests


# ---- Timing ----

def time_request(user, server, request):
    start, spent = time.perf_counter(), cpu_seconds(server)
    size = len(user.open("GET", request).read())
    return (time.perf_counter() - start) * 1000, (cpu_seconds(server) - spent) * 1000, size


def compare(small, large):
    """Each argument is a list of results of time_request()."""
    def both(column, statistic):
        return [round(statistic([row[column] for row in rows]), 2) for rows in (small, large)]

    values = {
        "p95_ms": both(0, lambda times: statistics.quantiles(times, n=20, method="inclusive")[-1]),
        "median_ms": both(0, statistics.median),
        "cpu_ms": both(1, statistics.median),
        "answer_bytes": both(2, statistics.median_low),
    }
    return {**values, "ratio": round(values["median_ms"][1] / values["median_ms"][0], 2),
            "cpu_ratio": round(values["cpu_ms"][1] / values["cpu_ms"][0], 2)}


def time_queries(labs, repeats):
    users = [Connection(lab.url, lab.token) for lab in labs]
    servers = [lab.server.process.pid for lab in labs]
    requests = [requests_for(user, repeats) for user in users]
    values = {}
    for name in requests[0]:
        count = min(len(each[name]) for each in requests)
        times = [[time_request(user, server, each[name][turn % count])
                  for user, server, each in zip(users, servers, requests)]
                 for turn in range(-1, repeats)]
        values[name] = compare(*zip(*times[1:]))  # the first turn prepares the statements
    return values


def measure_labs(labs, repeats, open_jobs):
    """Each lab must have a history, and its server must not be running yet."""
    values = [{} for _ in labs]
    for lab, own in zip(labs, values):
        lab.start_server()
        own.update(measure_size(lab, Connection(lab.url, lab.token)))
        own["start_ms"], own["start_cpu_ms"] = time_start(lab)
        queue_jobs(lab, open_jobs)
        own["start_with_open_jobs_ms"], own["start_with_open_jobs_cpu_ms"] = time_start(lab)
    queries = time_queries(labs, repeats)

    alike = [name for name, query in queries.items()
             if query["answer_bytes"][1] < SAME_ANSWER * query["answer_bytes"][0]]

    def worst(key, names=queries):
        name = max(names, key=lambda name: key(queries[name]))
        return {"query": name, "value": key(queries[name])}

    return {**{key: [own[key] for own in values] for key in values[0]},
            "worst_ratio": worst(lambda query: query["ratio"]),
            "worst_ratio_with_the_same_answer": worst(lambda query: query["ratio"], alike),
            "worst_p95_ms": worst(lambda query: query["p95_ms"][1]),
            "over_twice": [name for name, query in queries.items() if query["ratio"] > 2],
            "queries": queries}


def measure(small=5_000_000, large=50_000_000, days=90, repeats=40, open_jobs=10_000):
    """Sizes are numbers of test results. Each pair of values is [small history, large history]."""
    with contextlib.ExitStack() as stack:
        labs = [stack.enter_context(temporary_lab()) for _ in range(2)]
        seconds = [round(generate(lab, results, small // days), 1)
                   for lab, results in zip(labs, (small, large))]
        return {"results": [small, large], "open_jobs": open_jobs, "growth_seconds": seconds,
                **measure_labs(labs, repeats, open_jobs)}


if __name__ == "__main__":
    run_as_script(measure)
