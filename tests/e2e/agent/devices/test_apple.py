"""Apple's GPUs without a Mac: fakes of Metal, its runtime and its OpenCL, opened by their paths."""

from agent_helpers import compute_devices, inventory
from fake_root import FRAMEWORKS, FakeMac
from lab import FAKES

ULTRA = "Apple M2 Ultra"
RADEON = "AMD Radeon Pro W6800X"


def listed(found, *names):
    return [tuple(attrs.get(name) for name in names) for attrs in compute_devices(found["devices"])]


def test_a_gpu_is_one_device_and_is_found_where_there_is_no_default(lab):
    found = inventory(lab, FakeMac(lab, metal=[ULTRA], opencl=[ULTRA]).env)
    assert listed(found, "type", "api", "vendor", "model", "memory", "fp64") == [
        ("gpu", ["metal", "opencl"], "apple", ULTRA, 48 << 30, False)]
    assert found["problems"] == []


def test_the_default_device_is_taken_where_the_list_is_empty(lab):
    found = inventory(lab, {**FakeMac(lab, default=ULTRA).env, "GPU_FAKE_METAL_OLD": "1"})
    assert (listed(found, "api", "model", "memory"), found["problems"]) == (
        [(["metal"], ULTRA, None)], [])


def test_no_device_at_all_is_a_problem(lab):
    (problem,) = inventory(lab, FakeMac(lab).env)["problems"]
    assert problem["api"] == "metal" and "Metal shows no device" in problem["message"]


def test_a_paravirtual_device_is_no_gpu(lab):
    name = "Apple Paravirtual device"
    found = inventory(lab, FakeMac(lab, metal=[name], opencl=[name]).env)
    assert listed(found, "type", "api") == [("emulated", ["metal", "opencl"])]


def test_identical_gpus_are_not_paired_and_several_gpus_take_turns(lab):
    intel = "Intel(R) UHD Graphics 630"
    found = inventory(lab, FakeMac(lab, metal=[RADEON, intel, RADEON],
                                   opencl=[intel] + [f"{RADEON} Compute Engine"] * 2).env)
    assert listed(found, "vendor", "api") == [
        ("amd", ["metal"]), ("intel", ["metal", "opencl"]), ("amd", ["metal"]),
        ("amd", ["opencl"]), ("amd", ["opencl"])]
    assert [problem["api"] for problem in found["problems"]] == ["metal", "opencl"]
    assert all("one device job at a time; macOS has no mask" in problem["message"]
               for problem in found["problems"])


def test_a_crash_in_metal_leaves_the_gpu_to_opencl(lab):
    mac = FakeMac(lab, opencl=[ULTRA])
    mac.path(f"{FRAMEWORKS}/Metal.framework/Metal").unlink()
    mac.path(f"{FRAMEWORKS}/Metal.framework/Metal").symlink_to(FAKES / "crashing_driver.so")
    found = inventory(lab, mac.env)
    assert listed(found, "type", "api") == [("gpu", ["opencl"])]
    assert "died of SIGSEGV" in found["problems"][0]["message"]


def test_a_job_that_asks_for_a_gpu_gets_apples_and_no_layer(lab):
    lab.start_server()
    mac = FakeMac(lab, metal=[ULTRA], opencl=[ULTRA])
    # The canary inherits no LD_PRELOAD, so it finds the fake framework in the loader's place.
    mac.path("lib/libOpenCL.so.1").symlink_to(FAKES / "apple_opencl.so")
    lab.start_agent(env={**mac.env, "LD_LIBRARY_PATH": str(mac.path("lib"))})
    job = lab.run_job('echo "$CI_FARM_DEVICE_MODEL/${OPENCL_LAYERS-none}"; ls "$OCL_ICD_VENDORS"',
                      where="type=gpu")
    assert lab.log(job).decode() == f"{ULTRA}/none\n"
