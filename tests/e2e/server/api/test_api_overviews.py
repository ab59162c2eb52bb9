"""The overview routes: /trends, /grid, /names, /farm, /stamp and /badge.svg."""

from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from fake_fleet import DAY, FakeFleet, card, result


def passing(suite, attrs):
    return [result("a"), result("b")]


def failing_on(**wanted):
    def results_of(suite, attrs):
        fails = wanted.items() <= {"suite": suite, **attrs}.items()
        return [result("a"), result("b", "failed" if fails else "passed")]
    return results_of


@pytest.fixture
def fleet(lab):
    """Devices 1 and 2 are alike."""
    lab.start_server(*FakeFleet.FLAGS)
    fleet = FakeFleet(lab)
    fleet.add("one", card("H100"), card("H100"))
    fleet.add("two", card("MI300", "amd", "6.1", endian="big"))
    return fleet


def badge(lab, query):
    reply = lab.http("GET", f"/api/v1/badge.svg?{query}")
    assert reply.headers["Content-Type"] == "image/svg+xml", reply.body
    return [text.text for text in ElementTree.fromstring(reply.body).findall("{*}text")]


def test_trends_agree_with_rates_and_put_the_latest_failures_first(lab, fleet):
    fleet.run(failing_on(id=2))
    fleet.backdate(5)
    fleet.hosts["two"].cards[0]["driver"] = "6.2"
    fleet.hosts["two"].poll()
    for _ in range(2):
        fleet.run(failing_on(id=3, suite="slow"), suites=("unit", "slow"))
    fleet.backdate(2)
    fleet.add("unused", card("T4"))

    trends = lab.get("/trends")
    rows = trends["rows"]
    assert [row["device"]["id"] for row in rows] == [3, 2, 1, 4]
    assert [{key: row[key] for key in ("device", "counts", "pass_rate")}
            for row in rows[2::-1]] == lab.get("/rates")["rates"]
    assert "counts" not in rows[3] and "pass_rate" not in rows[3]
    before, after = rows[0]["days"]
    assert (after["at"] - before["at"], after["counts"]["failed"]) == (3 * DAY, 2)
    assert trends["last_failures"] == {"at": after["at"], "devices": 1}
    assert {entry["suite"]: entry["counts"]["failed"] for entry in rows[0]["suites"]} == {
        "slow": 2, "unit": 0}
    assert [(c["from"], c["to"]) for row in rows for c in row["driver_changes"]] == [("6.1", "6.2")]
    assert trends["total"]["counts"]["passed"] == sum(row["counts"]["passed"] for row in rows[:3])

    first = lab.get("/trends?limit=3")
    second = lab.get(f"/trends?limit=3&cursor={first['next']}")
    assert first["rows"] + second["rows"] == rows and "next" not in second
    assert lab.get("/trends?days=4")["total"]["counts"]["failed"] == 2
    assert lab.get("/trends?suite=unit")["rows"][0]["device"]["id"] == 2
    assert "counts" not in lab.get("/trends?branch=other")["total"]
    for where in ("vendor=amd", "mi3", "TWO"):
        narrowed = lab.get(f"/trends?where={where}")
        assert narrowed["rows"] == rows[:1] and "total" not in narrowed

    def failures_by(group):
        return [(row["value"], row["counts"]["failed"])
                for row in lab.get(f"/trends?group={group}")["rows"]]
    assert failures_by("model") == [("MI300", 2), ("H100", 1)]
    assert failures_by("vendor") == [("amd", 2), ("nvidia", 1)]
    assert failures_by("endian") == [("big", 2), ("little", 1)]
    assert failures_by("driver") == [("6.2", 2), ("550.54", 1), ("6.1", 0)]
    assert lab.get("/trends?group=model")["rows"][0]["driver_changes"] == [
        {"at": after["at"], "to": "6.2"}]
    assert lab.get("/names") == {"projects": ["lib"], "suites": ["slow", "unit"],
                                 "branches": ["main"]}
    assert badge(lab, "device=3") == ["MI300", "80.0%"]
    assert badge(lab, "device=4") == ["T4", "no data"]


def statuses(grid):
    return [[cell and cell["status"] for cell in row["cells"]] for row in grid["rows"]]


def test_the_grid_has_a_row_per_commit_with_the_latest_results(lab, fleet):
    flaked = fleet.run(failing_on(id=1), commit=1)
    fleet.run(failing_on(id=3, suite="slow"), commit=2, suites=("unit", "slow"))
    fleet.run(failing_on(), commit=2, dirty=True)
    fleet.run(passing, commit=3, branch="topic", where="id=2")
    fleet.play(lab.http("POST", f"/api/v1/runs/{flaked['id']}/retry").json, passing)

    grid = lab.get("/grid")
    assert [column["device"]["id"] for column in grid["columns"]] == [3, 1, 2]
    assert statuses(grid) == [
        [None, None, "passed"], ["failed", "passed", "passed"], ["passed"] * 3]
    cell = grid["rows"][1]["cells"][0]
    assert (cell["jobs"], cell["counts"]["passed"], cell["counts"]["failed"]) == (2, 3, 1)
    assert lab.get(f"/jobs/{cell['job']}")["suite"] == "slow"
    assert [row["all"]["status"] for row in grid["rows"]] == ["passed", "failed", "passed"]

    by_model = lab.get("/grid?group=model&branch=main")
    assert by_model["columns"] == [{"value": "MI300"}, {"value": "H100"}]
    assert statuses(by_model) == [["failed", "passed"], ["passed", "passed"]]
    assert statuses(lab.get("/grid?suite=unit&where=two")) == [[None], ["passed"], ["passed"]]
    older = lab.get(f"/grid?cursor={lab.get('/grid?limit=2')['next']}")
    assert [row["run"] for row in older["rows"]] == [flaked["id"]] and "next" not in older

    lab.submit("true", project="lib", where="model=none")
    assert lab.get("/grid")["rows"][0]["unplaced"]["status"] == "queued"


def test_a_project_badge_shows_the_main_branch_and_escapes_its_text(lab, fleet):
    name = '<script>alert("&")</script>\uffff'
    assert badge(lab, f"project={quote(name)}%ff%01") == [name[:-1] + "?\ufffd ", "no data"]
    fleet.run(failing_on(id=1))
    fleet.run(passing, branch="topic")
    fleet.run(passing, dirty=True)
    assert badge(lab, "project=lib") == ["lib", "failed"]
    assert badge(lab, "project=lib&branch=topic") == ["lib", "passed"]
    assert lab.http("GET", "/api/v1/badge.svg?project=lib", token=None).status == 401


def test_the_farm_lists_problem_hosts_first_and_its_hash_follows_changes(lab, fleet):
    stamps = [lab.get("/stamp")["stamp"]]

    def expect_new_stamp():
        stamps.append(lab.get("/stamp")["stamp"])
        assert stamps[-1] not in stamps[:-1]
        assert lab.get("/stamp")["stamp"] == stamps[-1]

    lab.http("POST", "/api/v1/devices/3/drain")
    expect_new_stamp()
    (job,) = lab.submit("true", where="id=1")["jobs"]
    expect_new_stamp()
    waiting = lab.submit("true", where="id=3")
    expect_new_stamp()

    farm = lab.get("/farm")
    assert [host["name"] for host in farm["hosts"]] == ["two", "one"]
    assert farm["hosts"][1]["devices"][0]["jobs"] == [job["id"]]
    assert farm["states"] == {"busy": 1, "idle": 1, "draining": 1}
    assert farm["jobs"] == {"queued": 1, "running": 1}
    assert lab.get(f"/farm?cursor={lab.get('/farm?limit=1')['next']}")["hosts"] == farm["hosts"][1:]
    (host,) = lab.get("/farm?state=idle&where=h100")["hosts"]
    assert [device["id"] for device in host["devices"]] == [2]

    lab.http("POST", f"/api/v1/runs/{waiting['id']}/cancel")
    expect_new_stamp()
    fleet.hosts["one"].finish(fleet.hosts["one"].poll()[0], passing(None, None))
    expect_new_stamp()


def test_devices_are_paged_and_the_cli_joins_the_pages(lab):
    lab.start_server(*FakeFleet.FLAGS)
    assert lab.get("/devices?limit=1") == {"devices": [], "problems": []}
    fleet = FakeFleet(lab)
    for number in range(21):
        host = fleet.add(f"host-{number}", *[card("A")] * 50)
    host.problems = [{"api": "cuda", "message": "no driver"}]
    host.poll()
    whole = lab.get("/devices")
    assert (len(whole["devices"]), len(whole["problems"]), "next" in whole) == (1050, 1, False)
    assert lab.get("/devices?limit=2") == {**whole, "devices": whole["devices"][:2], "next": 2}
    assert lab.get("/devices?cursor=2") == {"devices": whole["devices"][2:52], "next": 52}
    assert lab.get("/devices?cursor=1048&limit=2") == {"devices": whole["devices"][-2:]}
    assert lab.get(f"/devices?cursor={2**63 - 1}") == {"devices": []}
    assert "limit cannot be '0'" in lab.http("GET", "/api/v1/devices?limit=0").json["error"]
    assert lab.cli_json("devices") == whole


def test_an_empty_farm_has_empty_answers_and_bad_filters_are_named(lab):
    lab.start_server()
    assert lab.get("/trends")["rows"] == lab.get("/grid")["rows"] == lab.get("/farm")["hosts"] == []
    assert lab.get(f"/trends?cursor={2**63 - 1}")["rows"] == []
    for path in ("trends?group=colour", "trends?days=0", "trends?where=memory>lots", "badge.svg",
                 "trends?group=model&where=x", "grid?column=-1", "farm?where==", "grid?limit=201"):
        reply = lab.http("GET", f"/api/v1/{path}")
        assert (reply.status, "; " in reply.json["error"]) == (400, True), path
    for path in ("badge.svg?device=1", "badge.svg?device=x", "jobs/1/recipe", "jobs/1/log/lines"):
        assert lab.http("GET", f"/api/v1/{path}").status == 404
