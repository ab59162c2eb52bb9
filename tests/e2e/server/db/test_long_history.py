"""The optimisations that keep a long history cheap do not change any query's result."""

import itertools
import json
import subprocess
import sys
from urllib.parse import urlencode

import pytest

from fake_fleet import DAY, FakeFleet, card, result
from lab import ROOT


@pytest.fixture
def fleet(lab):
    lab.start_server(*FakeFleet.FLAGS)
    fleet = FakeFleet(lab)
    fleet.add("one", card("A"))
    return fleet


def passing(*names):
    return lambda suite, attrs: [result(name) for name in names]


def history_of(lab, name, query=""):
    (test,) = lab.get(f"/tests?name={name}")["tests"]
    return lab.get(f"/tests/{test['id']}/history?{query}")


def test_a_new_tests_history_has_the_job_that_began_first_and_ended_last(lab, fleet):
    hosts = [fleet.hosts["one"], fleet.add("two", card("A"))]
    fleet.run(passing("old"))
    lab.submit("pytest", "lib", where=None, each="device")
    jobs = sorted(((job["attempt_id"], job, host) for host in hosts for job in host.poll()),
                  reverse=True)
    for _, job, host in jobs:
        host.finish(job, [result("new")])
    history = history_of(lab, "new")
    assert [r["job"] for r in history["results"]] == [job["job_id"] for _, job, _ in jobs]
    assert "next" not in history


def test_a_tests_history_is_filtered_and_keeps_each_results_driver(lab, fleet):
    fleet.add("two", card("B"))
    first = fleet.run(passing("t"), branch="pr", dirty=True)
    fleet.run(passing("t"))
    fleet.hosts["one"].cards = [card("A", driver="560")]
    fleet.hosts["one"].poll()
    last = fleet.run(passing("t"), branch="pr")
    assert len(history_of(lab, "t", "branch=pr")["results"]) == 4
    assert [(r["run"], r["device"]["id"], r["device"]["attrs"]["driver"])
            for r in history_of(lab, "t", "branch=pr&device=1")["results"]] == [
        (last["id"], 1, "560"), (first["id"], 1, "550.54")]
    whole, brief = history_of(lab, "t", "device=1"), history_of(lab, "t", "device=1&brief=1")
    assert brief == {**whole, "results": [*whole["results"][:2],
                                          {**whole["results"][2], "device": {"id": 1}}]}


def test_a_tests_history_goes_back_a_period_at_a_time(lab, fleet):
    today, ages = fleet.moved_until, {}
    for age in (400, 37, 36, 30, 7, 6, 0):
        names = ("t", "dropped") if age >= 30 else ("t",)
        ages[fleet.run(passing(*names), branch="pr" if age in (6, 36) else "main")["id"]] = age
        if age:
            fleet.backdate(age)

    def pages(name, query):
        """Yields the ages of each page's results, and the age of its period's first day."""
        page = {"next": 0}
        while "next" in page:
            page = history_of(lab, name, f"{query}&cursor={page['next']}")
            yield [ages[r["run"]] for r in page["results"]], (today - page["since"]) // DAY

    older = [([30, 36], 36), ([37], 43), ([400], 406)]
    assert list(pages("t", "days=7")) == [([0, 6], 6), ([7], 13), *older]
    assert list(pages("dropped", "days=7")) == older
    assert list(pages("dropped", "days=7&device=1")) == older
    assert list(pages("t", "days=14&branch=pr")) == [([6], 13), ([36], 49)]
    assert list(pages("t", "days=90&limit=4")) == [
        ([0, 6, 7, 30], 89), ([36, 37], 89), ([400], 489)]
    whole = history_of(lab, "t")
    assert len(whole["results"]) == len(ages) and "since" not in whole
    refusal = lab.http("GET", "/api/v1/tests/1/history?days=0")
    assert refusal.status == 400 and "days cannot be '0'" in refusal.json["error"]


def test_suites_whose_names_run_together_keep_their_own_tests(lab, fleet):
    for project, suite, name in (("a", "bc", "d"), ("ab", "c", "d"), ("a", "b", "cd")):
        fleet.run(passing(name), [suite], project=project)
    assert len(lab.get("/tests")["tests"]) == 3


def test_more_names_than_the_server_caches_keep_their_ids(lab, fleet):
    names = [f"{number:02000}" for number in range(9000)]
    for _ in range(2):
        fleet.run(passing(*names))
    for name in (names[0], names[-1]):
        assert len(history_of(lab, name)["results"]) == 2


def test_each_kind_of_device_has_its_own_missing_and_skipped_tests(lab, fleet):
    fleet.add("two", card("B"), card("C"))
    fleet.run(passing("kept", "gone", "fp64"), commit=1)
    run = fleet.run(lambda suite, attrs: [
        result("kept"), result("fp64", "skipped" if attrs["model"] == "B" else "passed")], commit=2)
    answer = lab.get(f"/runs/{run['id']}/explain")
    assert [[(test["name"], sorted(test["devices"])) for test in answer[key]]
            for key in ("vanished", "newly_skipped")] == [[("gone", [1, 2, 3])], [("fp64", [2])]]


def test_runs_are_listed_the_same_with_every_index(lab, fleet):
    for commit, branch, status, project in itertools.product(
            (1, 2), ("main", "pr"), ("passed", "failed"), ("a", "b")):
        fleet.run(lambda suite, attrs: [result("t", status)], commit=commit, branch=branch,
                  project=project)
    runs = lab.get("/runs")["runs"]
    choices = {"project": "a", "branch": "pr", "verdict": "failed", "commit": runs[0]["commit"][:7]}
    for count in range(1, len(choices) + 1):
        for filters in itertools.combinations(choices.items(), count):
            page, listed = {"next": 0}, []
            while "next" in page:
                page = lab.get(f"/runs?{urlencode(filters)}&limit=3&cursor={page['next']}")
                listed += page["runs"]
            assert len(listed) == 16 >> count
            assert listed == [run for run in runs
                              if all(run[key].startswith(value) for key, value in filters)]
    assert lab.get(f"/runs?commit={runs[0]['commit']}")["runs"] == runs[:8]


@pytest.mark.plain_only("the benchmarks run the plain build")
def test_the_benchmarks_still_fit_the_server(lab):
    def run(script, *flags):
        return json.loads(subprocess.check_output([sys.executable, ROOT / "tests/bench" / script,
                                                   *flags]))

    assert run("ingest.py", "--results=1", "--rounds=1")["results"] == 3640 * 12
    queries = run("history.py", "--small=150000", "--large=150000", "--repeats=2",
                  "--open-jobs=100")["queries"]
    assert min(queries["explain, failed"]["answer_bytes"]) > 1000
