"""Fake hosts with AMD's kernel files or Apple's frameworks; see tests/fakes/other_root.c."""

import errno
import shutil

from agent_helpers import add_driver
from lab import FAKES

NODES = "sys/devices/virtual/kfd/kfd/topology/nodes"
FRAMEWORKS = "System/Library/Frameworks"


class FakeRoot:
    def __init__(self, lab):
        self.root = lab.dir / "root"
        self.env = {"LD_PRELOAD": str(FAKES / "other_root.so"), "FAKE_ROOT": str(self.root),
                    "ASAN_OPTIONS": lab.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def path(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def write(self, name, value=""):
        self.path(name).write_text(f"{value}\n")

    def refuse(self, name, number):
        self.write(f"{name}.errno", number)


def properties(**values):
    return "\n".join(f"{key} {value}" for key, value in values.items())


class FakeAmd(FakeRoot):
    """Starts with one CPU node and no GPU. Removes the lab's CUDA_VISIBLE_DEVICES."""

    def __init__(self, lab, opencl=True):
        super().__init__(lab)
        del lab.env["CUDA_VISIBLE_DEVICES"]
        self.env.update(lab.driver_env())
        if opencl:
            add_driver(self.env, "amdocl64", FAKES / "rocm_opencl.so")
        self.clear()

    def clear(self):
        shutil.rmtree(self.root, ignore_errors=True)
        self.nodes, self.env["AMD_FAKE_CARDS"] = 1, ""
        self.write(f"{NODES}/0/properties", properties(cpu_cores_count=64, simd_count=0))
        self.write("dev/kfd")
        self.write("sys/module/amdgpu/version", "6.8.5")

    def add(self, bus, unique_id=0, domain=0, partition=0, mode="SPX", target=90402,
            device_id=0x74a1, product=None, memory=192 << 30, denied=None):
        """denied is "cgroup", "absent" (from the container) or "mode". Returns its PCI path."""
        node, minor = f"{NODES}/{self.nodes}", 127 + self.nodes
        location = bus << 8 | partition
        self.nodes += 1
        self.write(f"{node}/properties", properties(
            cpu_cores_count=0, simd_count=1216, gfx_target_version=target, vendor_id=4098,
            device_id=device_id, location_id=location, domain=domain, drm_render_minor=minor,
            local_mem_size=0, unique_id=unique_id))
        for bank, (heap, size) in enumerate([(1, memory), (4, 65536)]):
            self.write(f"{node}/mem_banks/{bank}/properties",
                       properties(heap_type=heap, size_in_bytes=size))
        card = f"sys/bus/pci/devices/{domain:04x}:{bus:02x}:00.0"
        files = {"mem_info_vram_total": 192 << 30, "mem_info_vram_used": 300 << 20,
                 "gpu_busy_percent": 0, "hwmon/hwmon7/temp1_input": 41000,
                 "current_compute_partition": mode, "product_name": product or ""}
        for name, value in files.items():
            self.write(f"{card}/{name}", value)

        if denied != "absent":
            self.write(f"dev/dri/renderD{minor}")
        if denied == "cgroup":
            self.refuse(f"{node}/properties", errno.EPERM)
        if denied == "mode":
            self.refuse(f"dev/dri/renderD{minor}", errno.EACCES)
        if not denied:
            uuid = f"GPU-{unique_id:016x}" if unique_id else "none"
            self.env["AMD_FAKE_CARDS"] += f"{uuid} {location} gfx942:xnack- AMD Board {bus:x}\n"
        return card


class FakeMac(FakeRoot):
    def __init__(self, lab, metal=(), default=None, opencl=()):
        """Each API's devices are given by name."""
        super().__init__(lab)
        libraries = {
            "usr/lib/libobjc.A.dylib": "metal",
            f"{FRAMEWORKS}/Metal.framework/Metal": "metal",
            f"{FRAMEWORKS}/OpenCL.framework/OpenCL": "apple_opencl",
            f"{FRAMEWORKS}/CoreGraphics.framework/CoreGraphics": "cuda_listing",  # any will do
        }
        for name, fake in libraries.items():
            self.path(name).symlink_to(FAKES / f"{fake}.so")
        self.env["GPU_FAKE_METAL"] = "".join(f"{name};" for name in metal)
        self.env["GPU_FAKE_OPENCL"] = "".join(f"{name};" for name in opencl)
        if default:
            self.env["GPU_FAKE_METAL_DEFAULT"] = default
