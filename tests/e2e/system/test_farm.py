"""The whole product at once: a real suite on three real drivers, across two agents."""

import json
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

from lab import ROOT, TIMEOUT

EXAMPLE = ROOT / "configs" / "example"
PYTEST = ["/usr/bin/python3", "-m", "pytest", "-v", "--junitxml=report.xml"]
PLATFORMS = {"Portable Computing Language": "pocl", "Oclgrind": "oclgrind", "rusticl": "rusticl"}
LIST_DEVICES = """
import json, pyopencl
print(json.dumps([[p.name, d.name] for p in pyopencl.get_platforms() for d in p.get_devices()]))
"""


def start_lab(lab):
    lab.start_server()
    lab.start_agent("left", drivers=["pocl2"])
    lab.start_agent("right", drivers=["oclgrind", "rusticl"])
    shutil.copytree(EXAMPLE, lab.project, dirs_exist_ok=True)


def driver_of(device):
    return PLATFORMS[device["attrs"]["opencl_platform"]]


def run_directly(lab, driver):
    """The example's results on one driver with no farm involved, as {name: status}."""
    directory = shutil.copytree(EXAMPLE, lab.dir / f"direct-{driver}")
    subprocess.run(PYTEST, cwd=directory, env={**lab.env, **lab.driver_env(driver)},
                   capture_output=True, timeout=TIMEOUT)
    return {
        f"{case.get('classname')}::{case.get('name')}":
            "passed" if case.find("failure") is None and case.find("error") is None else "failed"
        for case in ElementTree.parse(directory / "report.xml").iter("testcase")
    }


def rates_by_device(lab):
    rates = lab.cli_json("rates", "--suite", "kernels")["rates"]
    return {rate["device"]["id"]: (rate["counts"], rate["pass_rate"]) for rate in rates}


def test_a_suite_gets_its_true_pass_rate_on_each_device(lab):
    start_lab(lab)
    run = lab.cli_json("run", "--suite", "kernels", "--each", "device", "--report", "report.xml",
                       "--", *PYTEST, status=1)
    assert run["verdict"] == "failed"
    assert Counter(driver_of(job["device"]) for job in run["jobs"]) == {
        "pocl": 2, "oclgrind": 1, "rusticl": 1}

    direct = {driver: run_directly(lab, driver) for driver in PLATFORMS.values()}
    rates = rates_by_device(lab)
    assert len(rates) == 4
    for job in run["jobs"]:
        expected = direct[driver_of(job["device"])]
        tests = lab.get(f"/jobs/{job['id']}/tests")["tests"]
        assert {test["name"]: test["status"] for test in tests} == expected

        totals = Counter(expected.values())
        counts = {"passed": totals["passed"], "failed": totals["failed"], "crashed": 0,
                  "skipped": 0, "flaky": 0}
        assert job["counts"] == counts
        assert rates[job["device"]["id"]] == (counts, totals["passed"] / len(expected))
    assert len({rate for _, rate in rates.values()}) == 3

    logs = [lab.log(job) for job in run["jobs"]]
    lab.server.stop()
    lab.resume_server()
    assert rates_by_device(lab) == rates
    assert [lab.log(job) for job in run["jobs"]] == logs
    assert lab.cli_json("show", run["id"])["counts"] == run["counts"]


def test_each_job_sees_its_one_device_and_its_log_is_live(lab):
    start_lab(lab)
    gate = lab.gate()
    (lab.project / "list_devices.py").write_text(LIST_DEVICES)
    run = lab.cli_json("run", "--each", "device", "--detach", "--", "sh", "-c",
                       f"/usr/bin/python3 list_devices.py; {gate.script}")
    assert len(run["jobs"]) == 4

    for job in run["jobs"]:
        attrs = job["device"]["attrs"]
        seen = json.loads(lab.await_log(job, b"\n"))
        assert seen == [[attrs["opencl_platform"], attrs["model"]]]
    assert [job["state"] for job in lab.get(f"/runs/{run['id']}")["jobs"]] == ["running"] * 4

    gate.open()
    assert lab.finish(run)["verdict"] == "passed"


def test_the_example_fails_where_its_assumptions_do_not_hold(lab):
    start_lab(lab)
    run = lab.cli_json("run", status=1)
    failures = {
        driver_of(job["device"]): {
            test["name"].partition("::")[2]: test["message"]
            for test in lab.get(f"/jobs/{job['id']}/failures")["tests"]
        }
        for job in run["jobs"]
    }
    assert len(run["jobs"]) == 3, "the two PoCL devices are one kind"
    assert failures["pocl"] == {}
    assert list(failures["oclgrind"]) == ["test_group_sum[2048]"]
    assert list(failures["rusticl"]) == ["test_saxpy[double]", "test_group_sum[2048]"]
    assert "INVALID_WORK" in failures["oclgrind"]["test_group_sum[2048]"]
    assert "BUILD_PROGRAM_FAILURE" in failures["rusticl"]["test_saxpy[double]"]
    findings = lab.get(f"/runs/{run['id']}/explain")["findings"]
    assert [finding["only_on"] for finding in findings] == [
        [{"key": "fp64", "value": "false"}], [{"key": "opencl_work_group", "value": "1024"}]]


def test_the_commented_settings_files_are_valid(lab):
    lab.start_server("--config", ROOT / "configs" / "server.yml")
    lab.start_agent("lab-1", "--config", ROOT / "configs" / "agent.yml")
    (device,) = lab.devices()
    assert device["attrs"]["rack"] == "a1"
