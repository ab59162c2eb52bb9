"""A run names the kinds of device and the platforms that its expansion passed over."""

import openapi_check
from fake_fleet import FakeFleet, card

JOB_FILE = """suites:
  build: {run: make, where: type=gpu, each: platform, artifacts: out}
  unit: {run: test, needs: build, where: model=H100}
  pair: {run: test, where: type=gpu, devices: 2, each: device}
"""
LEFT_OUT = ["'build' has no job on linux-s390x, since nothing that needs it runs there.",
            "'pair' has no job on T4 with driver 550.54, since no host has 2 of them."]


def test_a_run_and_a_dry_run_say_what_they_leave_out(lab):
    openapi_check.watch(lab)
    lab.start_server(*FakeFleet.FLAGS)
    (lab.project / "farm.yml").write_text(JOB_FILE)
    early = lab.cli_json("run", "--detach", "--no-source")
    assert "left_out" not in early
    h100, t4 = card("H100", platform="linux-x86_64"), card("T4", platform="linux-s390x")
    fleet = FakeFleet(lab)
    fleet.add("a", h100, h100, t4)
    fleet.add("b", t4)
    assert lab.get(f"/runs/{early['id']}")["left_out"] == LEFT_OUT

    run = lab.cli_json("run", "--detach", "--no-source")
    lab.server.stop()
    lab.resume_server()
    assert lab.http("POST", f"/api/v1/runs/{run['id']}/cancel").json["left_out"] == LEFT_OUT
    lines = "".join(f"Left out: {sentence}\n" for sentence in LEFT_OUT)
    assert lines in lab.cli("show", run["id"], status=None).stdout
    assert lines in lab.cli("run", "--dry-run", "--no-source").stdout
    assert "left_out" not in lab.submit("true", where="type=gpu")
    plan = lab.http("POST", "/api/v1/runs?dry_run=1", {"suites": {"pair": {
        "run": "test", "devices": 2}}})
    assert plan.json["left_out"] == LEFT_OUT[1:]
