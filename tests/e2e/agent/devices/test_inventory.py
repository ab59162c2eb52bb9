"""The inventory and the self-test, on three real OpenCL implementations and on broken ones."""

import os
import platform
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agent_helpers import (SELFTEST_NAMES, add_driver, compute_devices, counts, inventory, restart,
                           selftest, statuses)
from fake_nvidia import FakeNvidia
from lab import DRIVERS, FAKES, TIMEOUT, wait_for

ALL = ("pocl2", "oclgrind", "rusticl")


def clinfo_devices(env):
    """Each device's properties, as `clinfo --raw` has them."""
    text = subprocess.run(["clinfo", "--raw"], env=env, text=True, capture_output=True,
                          timeout=TIMEOUT, check=True).stdout
    devices = {}
    for device, name, value in re.findall(r"^\[(\w+/\d+)\] +(CL_\w+) +(.*)$", text, re.MULTILINE):
        devices.setdefault(device, {})[name] = value.strip()
    return list(devices.values())


def ids_by_model(lab):
    return sorted((device["attrs"].get("model"), device["id"]) for device in lab.devices())


def test_a_machine_without_drivers_has_its_host_device_and_no_problem(lab):
    found = inventory(lab, {})
    (attrs,) = [device["attrs"] for device in found["devices"]]
    assert found["problems"] == []
    assert (attrs["type"], attrs["api"], attrs["host"]) == ("host", [], platform.node())
    assert (attrs["os"], attrs["cpu"]) == ("linux", platform.machine())
    assert (attrs["platform"], attrs["endian"]) == (f"linux-{platform.machine()}", sys.byteorder)
    assert attrs["memory"] == pytest.approx(
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), rel=0.5)


def test_the_inventory_agrees_with_clinfo(lab):
    # Without a limit, PoCL offers a share of the memory, which a virtual machine may resize.
    env = {**lab.driver_env(*ALL), "POCL_MEMORY_LIMIT": "1"}
    found = inventory(lab, env)
    ours = [(attrs["model"], attrs["driver"], attrs["memory"], attrs["fp64"], attrs["endian"],
             attrs["opencl_work_group"]) for attrs in compute_devices(found["devices"])]
    theirs = [(device["CL_DEVICE_NAME"], device["CL_DRIVER_VERSION"],
               int(device["CL_DEVICE_GLOBAL_MEM_SIZE"]),
               "cl_khr_fp64" in device["CL_DEVICE_EXTENSIONS"],
               "little" if device["CL_DEVICE_ENDIAN_LITTLE"] == "CL_TRUE" else "big",
               int(device["CL_DEVICE_MAX_WORK_GROUP_SIZE"]))
              for device in clinfo_devices({**lab.env, **env})]
    assert len(ours) == 4
    assert sorted(ours) == sorted(theirs)
    assert found["problems"] == []


def test_no_cpu_or_simulator_is_called_a_gpu_although_it_claims_to_be(lab):
    env = {**lab.driver_env(*ALL), "RUSTICL_DEVICE_TYPE": "gpu"}
    claims = [device["CL_DEVICE_TYPE"] for device in clinfo_devices({**lab.env, **env})]
    assert sum("CL_DEVICE_TYPE_GPU" in claim for claim in claims) == 2
    devices = compute_devices(inventory(lab, env)["devices"])
    assert [(attrs["opencl_platform"], attrs["type"], attrs["api"]) for attrs in devices] == [
        ("Oclgrind", "emulated", ["opencl"]),
        ("Portable Computing Language", "cpu", ["opencl"]),
        ("Portable Computing Language", "cpu", ["opencl"]),
        ("rusticl", "cpu", ["opencl"]),
    ]
    assert not any("uuid" in attrs or "pci" in attrs for attrs in devices)


def test_a_platform_without_devices_is_no_problem(lab):
    found = inventory(lab, {**lab.driver_env("rusticl"), "RUSTICL_ENABLE": None})
    assert (compute_devices(found["devices"]), found["problems"]) == ([], [])


def test_a_service_account_without_a_home_still_finds_its_devices(lab):
    found = inventory(lab, {**lab.driver_env("pocl2"), "HOME": "/dev/null/home"})
    assert (len(compute_devices(found["devices"])), found["problems"]) == (2, [])


def test_broken_drivers_are_problems_and_hide_no_other_device(lab):
    env = lab.driver_env("oclgrind")
    crashing = FAKES / "crashing_driver.so"
    add_driver(env, "a-absent", "libabsent.so.1")
    add_driver(env, "b-crashing", crashing)
    add_driver(env, "c-unrelated", "libm.so.6")
    found = inventory(lab, env)
    assert [attrs["model"] for attrs in compute_devices(found["devices"])] == ["Oclgrind Simulator"]
    assert [problem["api"] for problem in found["problems"]] == ["opencl"] * 3
    absent, crashed, unrelated = (problem["message"] for problem in found["problems"])
    assert absent.startswith("libabsent.so.1: cannot open shared object file")
    assert absent.endswith("reinstall the driver, or remove its .icd file")
    assert crashed.startswith(f"{crashing}: the driver died of SIGSEGV while it listed its "
                              "devices: the firmware is missing")
    assert unrelated.startswith("libm.so.6: it is not an OpenCL driver")

    table = lab.call("ci-agent", "inventory", env=env)
    assert "Oclgrind Simulator" in table.stdout and absent in table.stdout + table.stderr


@pytest.mark.plain_only
def test_drivers_that_hang_in_both_rounds_share_one_deadline_and_hide_no_device(lab):
    env = {**lab.driver_env("oclgrind"), **FakeNvidia(lab, cards=2, nvml="hanging_driver").env,
           "CUDA_FAKE_FAULT": "hangs-masked"}
    add_driver(env, "hanging", FAKES / "hanging_driver.so")
    found = inventory(lab, env)
    assert [attrs["type"] for attrs in compute_devices(found["devices"])] == [
        "gpu", "gpu", "emulated"]
    assert [(problem["api"], re.search(r"hung for (\w+)", problem["message"])[1])
            for problem in found["problems"]] == [
        ("cuda", "5s"), ("nvml", "13s"), ("opencl", "13s")]
    assert all(problem["message"].endswith("reset the device or reboot")
               for problem in found["problems"])


def test_a_broken_driver_harms_no_job_and_reaches_the_server(lab):
    add_driver(lab.driver_env("oclgrind"), "crashing", FAKES / "crashing_driver.so")
    lab.start_server()
    lab.start_agent(drivers=["oclgrind"])
    (problem,) = lab.get("/devices")["problems"]
    assert problem["host"] == "agent" and "died of SIGSEGV" in problem["message"]
    job = lab.run_job(["clinfo", "--list"], where="api=opencl")
    assert job["verdict"] == "passed" and b"Oclgrind Simulator" in lab.log(job)


@pytest.mark.plain_only
def test_a_driver_that_is_late_is_found_automatically(lab):
    late = lab.dir / "late.so"
    add_driver(lab.driver_env(), "late", late)
    lab.start_server()
    lab.start_agent()
    assert len(lab.get("/devices")["problems"]) == 1
    late.symlink_to(DRIVERS["oclgrind"][0])
    (attrs,) = wait_for(lambda: compute_devices(lab.devices()), "the next inventory")
    assert (attrs["model"], lab.get("/devices")["problems"]) == ("Oclgrind Simulator", [])


@pytest.mark.plain_only
def test_the_selftest_passes_on_every_real_driver(lab):
    devices = selftest(lab, lab.driver_env(*ALL))
    assert len(devices) == 4
    for device in devices:
        expected = {f"opencl::{name}": "passed" for name in SELFTEST_NAMES}
        if not device["attrs"]["fp64"]:
            expected["opencl::fp64"] = "skipped"
            assert device["tests"][-2]["message"] == "the device has no double precision"
        assert (device["verdict"], statuses(device["tests"])) == ("passed", expected)
        assert min(device["figures"]["opencl"].values()) > 0


def test_the_selftest_fails_on_a_real_driver_that_computes_wrongly(lab):
    env = {**lab.driver_env("oclgrind"), "OCLGRIND_BUILD_OPTIONS": "-Dfmax=fmin"}
    (device,) = selftest(lab, env, status=1)
    assert (device["verdict"], device["counts"]) == ("failed", counts(passed=10, failed=2))
    failures = {test["name"]: test["message"] for test in device["tests"] if "message" in test}
    assert list(failures) == ["opencl::reduction", "opencl::reduction_nan"]
    assert failures["opencl::reduction"].startswith(
        "16 of 32 values are wrong; element 1 is -inf (0xff800000) and should be ")


def test_labels_reach_every_device_and_select_it(lab):
    lab.start_server()
    lab.start_agent("plain")
    lab.start_agent("racked", "--label", "rack=7", "--label", "Owner=Ada", drivers=["oclgrind"])
    labels = [(device["attrs"].get("rack"), device["attrs"].get("owner"))
              for device in lab.devices()]
    assert labels == [(None, None), ("7", "Ada"), ("7", "Ada")]
    assert lab.run_job("true", where="type=host,rack=7")["device"]["attrs"]["host"] == "racked"


def test_a_label_cannot_make_a_gpu(lab):
    token = lab.start_server().data / "enroll.token"
    refusal = lab.call("ci-agent", "--server", lab.url, "--token-file", token,
                       "--data", lab.dir / "data", "--label", "type=gpu", status=2)
    (line,) = refusal.stderr.splitlines()
    assert "type" in line and "label" in line


def test_ids_survive_restarts_and_a_drivers_absence(lab):
    lab.start_server()
    agent = lab.start_agent(drivers=["pocl2", "oclgrind"])
    before = ids_by_model(lab)
    assert len(before) == 4
    lab.server.stop()
    lab.resume_server()
    restart(lab, agent)
    assert ids_by_model(lab) == before

    def missing():
        return [d["attrs"]["model"] for d in lab.devices() if d["state"] == "missing"]
    icd = Path(agent.env["OCL_ICD_VENDORS"]) / "oclgrind.icd"
    removed = icd.rename(icd.with_suffix(".off"))
    agent.process.send_signal(signal.SIGHUP)
    assert wait_for(missing, "a missing device") == ["Oclgrind Simulator"]
    removed.rename(icd)
    agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: not missing(), "the device's return")
    assert ids_by_model(lab) == before
