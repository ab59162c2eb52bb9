"""A farm of 200 fake devices with two weeks of history, which includes several known failures."""

import zlib

from fake_fleet import GIB, FakeFleet, card, result

KINDS = [  # host name prefix, number of hosts, and the card of which each host has four
    ("hopper", 16, card("NVIDIA H100 80GB HBM3", arch="sm_90")),
    ("ampere", 14, card("NVIDIA A100-SXM4-80GB", arch="sm_80")),
    ("turing", 8, card("Tesla T4", driver="535.183", arch="sm_75", memory=16 * GIB)),
    ("instinct", 7, card("AMD Instinct MI300X", "amd", "6.1.2", arch="gfx942", memory=192 * GIB)),
    ("ponte", 4, card("Intel Data Center GPU Max 1550", "intel", "24.22", memory=128 * GIB)),
    ("power", 1, card("Tesla V100-SXM2-32GB", arch="sm_70", memory=32 * GIB, endian="big")),
]
SUITES = ("blas", "fft", "sparse")
DAYS = 13
IDLE_DAYS = (5, 6)  # days ago
UPGRADE_DAY = 3  # days ago; since then, the new AMD driver fails test_gemm
SWAP_DAY = 1  # days ago; since then, the big-endian host fails three tests

DRIFT = ("AssertionError: Not equal to tolerance rtol=1e-05\n"
         "Max absolute difference: 0.00031\nMax relative difference: 0.0002\n"
         " x: array([1.50031, 2.25011, 3.12502], dtype=float32)\n"
         " y: array([1.5, 2.25, 3.125], dtype=float32)")
SWAPPED = ("AssertionError: Arrays are not equal\n"
           " x: array([16777216, 33554432, 50331648, 67108864], dtype=int32)\n"
           " y: array([1, 2, 3, 4], dtype=int32)")
OPERATIONS = ("gemm", "axpy", "dot", "reduce", "scan", "copy")


def results_on(days_ago):
    def results(suite, attrs):
        def outcome(operation):
            if (suite, operation, attrs["driver"]) == ("blas", "gemm", "6.2.0"):
                return "failed", DRIFT
            if (suite, attrs["endian"]) == ("fft", "big") and days_ago <= SWAP_DAY \
                    and operation in ("reduce", "scan", "copy"):
                return "failed", SWAPPED
            if (suite, operation, attrs["model"]) == ("sparse", "scan", "Tesla T4") \
                    and days_ago % 4 == 0:
                return "flaky", "TimeoutError: the stream did not drain"
            if (operation, attrs["vendor"]) == ("dot", "intel"):
                return "skipped", "no fp64"
            return "passed", None

        def microseconds(operation):
            noise = zlib.crc32(f"{days_ago} {attrs['id']}".encode()) % 30
            return zlib.crc32(f"{suite} {operation}".encode()) % 9000 * (100 + noise)

        return [result(f"tests/test_{suite}.py::test_{operation}", *outcome(operation),
                       microseconds(operation)) for operation in OPERATIONS]
    return results


def populate(lab):
    """Returns the fleet and the last run, which ran on every device."""
    fleet = FakeFleet(lab)
    for prefix, count, attrs in KINDS:
        for number in range(1, count + 1):
            fleet.add(f"{prefix}-{number:02}", *(dict(attrs) for _ in range(4)))
    for days_ago in range(DAYS, 0, -1):
        for host in fleet.hosts.values():
            if days_ago == UPGRADE_DAY and host.name.startswith("instinct"):
                host.cards = [{**attrs, "driver": "6.2.0"} for attrs in host.cards]
                host.poll()
        if days_ago not in IDLE_DAYS:
            fleet.run(results_on(days_ago), SUITES, commit=days_ago, each="kind")
        fleet.backdate(days_ago)
    run = fleet.run(results_on(0), SUITES[:2], commit=0)

    for number, host in enumerate(fleet.hosts.values()):
        host.health = {str(key): {"state": "fit", "readings": {
            "temperature": 34 + (number + 3 * key) % 20, "memory_total": attrs["memory"],
            "memory_used": (key + number) % 5 * GIB}} for key, attrs in enumerate(host.cards)}
        if host.name == "ampere-03":
            host.health["2"] = {"state": "sick", "reason": "it raised Xid 79: fallen off the bus"}
        if host.name == "turing-02":
            host.problems = [{"api": "opencl", "message": "libnvidia-opencl.so.1 cannot be loaded"}]
        host.poll()
    return fleet, run
