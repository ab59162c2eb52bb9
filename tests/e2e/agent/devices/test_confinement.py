"""Unmodified OpenCL programs in a job see that job's device and no other."""

import json
import re
import shutil

from agent_helpers import counts, inventory, job_states

TWO_KINDS = {"POCL_DEVICES": "pthread basic"}

# Every usual way of getting a device, and what each gave.
PYOPENCL = """
import json
import pyopencl as cl

def names(devices):
    return [device.name.strip() for device in devices]

(platform,) = cl.get_platforms()
with_platform = [(cl.context_properties.PLATFORM, platform)]
print("seen:", json.dumps([
    names(platform.get_devices()),
    names(platform.get_devices(cl.device_type.DEFAULT)),
    names(cl.Context(dev_type=cl.device_type.ALL).devices),
    names(cl.Context(dev_type=cl.device_type.CPU).devices),
    names(cl.Context(dev_type=cl.device_type.DEFAULT).devices),
    names(cl.Context(dev_type=cl.device_type.ALL, properties=with_platform).devices),
    names(cl.create_some_context(interactive=False).devices),
]))
"""


def on_each_device(lab, run, count):
    jobs = lab.finish(lab.submit(run, where="api=opencl", each="device"))["jobs"]
    assert [job["verdict"] for job in jobs] == ["passed"] * count, list(map(lab.log, jobs))
    assert len({job["device"]["id"] for job in jobs}) == count
    return jobs


def listed_devices(log):
    return re.findall(r"Device #\d+: (.*\S)", log.decode())


def test_clinfo_sees_its_jobs_device_alone(lab):
    lab.start_server()
    lab.start_agent(drivers=["pocl", "oclgrind", "rusticl"], env=TWO_KINDS)
    assert lab.get("/devices")["problems"] == []
    jobs = on_each_device(lab, "clinfo --list; clinfo >/dev/null", 4)
    assert len({job["device"]["attrs"]["model"] for job in jobs}) == 4
    for job in jobs:
        assert listed_devices(lab.log(job)) == [job["device"]["attrs"]["model"]]
        assert lab.log(job).count(b"Platform #") == 1

    on_host = lab.run_job(["clinfo", "--list"])
    assert (on_host["verdict"], lab.log(on_host)) == ("passed", b"")


def test_pyopencl_gets_its_jobs_device_however_it_asks(lab):
    lab.start_server()
    lab.start_agent(drivers=["pocl"], env=TWO_KINDS)
    for job in on_each_device(lab, ["/usr/bin/python3", "-c", PYOPENCL], 2):
        seen = json.loads(re.search(rb"seen: (.*)", lab.log(job))[1])
        assert seen == [[job["device"]["attrs"]["model"]]] * 7


def test_identical_devices_are_granted_apart_and_work_in_parallel(lab):
    lab.start_server()
    lab.start_agent(drivers=["pocl2"])
    gate = lab.gate()
    script = f'clinfo --list; echo "granted $CI_FARM_OPENCL_DEVICES"; {gate.script}'
    run = lab.submit(script, where="api=opencl", each="device")
    logs = [lab.await_log(job, b"granted") for job in run["jobs"]]
    assert job_states(lab, run) == ["running", "running"]
    assert [len(listed_devices(log)) for log in logs] == [1, 1]
    assert logs[0] != logs[1]


def test_a_jobs_own_settings_cannot_lift_the_masks(farm):
    for mask in ("CUDA_VISIBLE_DEVICES", "OCL_ICD_VENDORS", "OPENCL_LAYERS"):
        refusal = farm.cli("run", "--no-source", "--env", f"{mask}=0", "--", "true", status=2)
        assert f"{mask} confines a job to its device" in refusal.stderr


def copy_build(lab, directory):
    for name in ("bin", "libexec"):
        shutil.copytree(lab.build / name, lab.dir / directory / name)
    return lab.dir / directory


def test_a_path_that_the_loader_cannot_take_is_named(lab):
    lab.bin = copy_build(lab, "a:b") / "bin"
    (problem,) = inventory(lab, lab.driver_env("pocl2"))["problems"]
    assert problem["message"].endswith("move the agent to a path without a colon")


def start_without_layer(lab):
    """Starts a farm from a copy of the build whose layer is not a library."""
    copy = copy_build(lab, "copy")
    (copy / "libexec/ci-farm/opencl-layer.so").write_text("junk")
    lab.start_server()
    lab.bin = copy / "bin"
    agent = lab.start_agent(drivers=["pocl"], env=TWO_KINDS)
    lab.bin = lab.build / "bin"
    return agent


def test_without_the_layer_a_host_says_so_and_runs_one_device_job_at_a_time(lab):
    agent = start_without_layer(lab)
    (problem,) = lab.get("/devices")["problems"]
    assert "this host runs one device job at a time" in problem["message"]
    assert "warning: " + problem["message"] in agent.await_log(problem["message"])

    gate = lab.gate()
    run = lab.submit(f"clinfo --list; {gate.script}", where="api=opencl", each="device")
    assert lab.run_job("true")["verdict"] == "passed"  # the host device is not held back
    assert sorted(job_states(lab, run)) == ["queued", "running"]
    gate.open()
    first, second = lab.finish(run)["jobs"]
    assert (first["counts"], second["counts"]) == (counts(passed=1), counts(passed=1))
    assert len(listed_devices(lab.log(first))) == 2
