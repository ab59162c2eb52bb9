"""Measures what a large transfer adds to each process: python3 tests/bench/transfers.py [BYTES]

It sends a checkout that holds one file of random bytes, has a job keep that file as an artifact,
and downloads it: first with a small file, then with 1 GB. It prints each process's peak memory in
both, and fails if the second is 32 MB higher or the file comes back changed.
"""

import filecmp
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

from measuring import memory_mb
from lab import BUILD, Lab  # measuring has set the path

MEGABYTE = 1_000_000
GROWTH_LIMIT = 32 * MEGABYTE


def peak_of(pid):
    try:
        return memory_mb(pid, "VmHWM") * MEGABYTE
    except OSError:
        return 0


def children_of(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []


def run(lab, peaks, name, *argv, cwd=None):
    """Runs a program under GNU time, and watches the agent's supervisors meanwhile."""
    env = {**lab.env, "CI_FARM_URL": lab.url, "CI_FARM_TOKEN": lab.token}
    usage, output = lab.dir / "usage", lab.dir / "output"
    with output.open("w") as out:
        child = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", usage, *argv], env=env,
                                 cwd=cwd or lab.project, stdin=subprocess.DEVNULL, stdout=out)
    while child.poll() is None:
        for launcher in children_of(lab.agents[0].process.pid):
            for supervisor in children_of(launcher):
                peaks["supervisor"] = max(peaks.get("supervisor", 0), peak_of(supervisor))
        time.sleep(0.02)
    assert child.returncode == 0, output.read_text()
    peaks[name] = int(usage.read_text()) * 1024
    return output.read_text()


def run_helper(lab, peaks):
    """Runs ci-workspace directly, since with a small file it exits before it can be sampled."""
    helper, spool = BUILD / "libexec/ci-farm/ci-workspace", lab.dir / "spool"
    spool.mkdir()
    run(lab, peaks, "ci-workspace pack", helper, "pack", spool, "noise")
    (spool / "artifacts").rename(spool / "source")
    run(lab, peaks, "ci-workspace unpack", helper, "unpack", spool, cwd=lab.dir / "out")


def measure(size):
    peaks = {}
    with tempfile.TemporaryDirectory() as directory:
        lab = Lab(BUILD, pathlib.Path(directory))
        lab.start_server()
        agent = lab.start_agent()
        try:
            subprocess.run(["git", "init", "-q"], cwd=lab.project, env=lab.env, check=True)
            with (lab.project / "noise").open("wb") as noise:
                for done in range(0, size, MEGABYTE):
                    noise.write(os.urandom(min(MEGABYTE, size - done)))
            cli = lab.bin / "ci-farm"
            (job,) = json.loads(run(lab, peaks, "ci-farm run", cli, "run", "--json", "--where",
                                    "type=host", "--artifact", "noise", "--", "sleep", "1"))["jobs"]
            run(lab, peaks, "ci-farm artifacts", cli, "artifacts", str(job["id"]), "--out=../out")
            assert filecmp.cmp(lab.project / "noise", lab.dir / "out/noise", shallow=False)
            peaks["ci-server"] = peak_of(lab.server.process.pid)
            peaks["ci-agent"] = peak_of(agent.process.pid)
            run_helper(lab, peaks)
        finally:
            agent.stop()
            lab.server.stop()
    return peaks


def main():
    small, large = measure(1000), measure(int(sys.argv[1]) if sys.argv[1:] else 1000 * MEGABYTE)
    print(f"{'Peak memory, MB':22}{'small':>8}{'large':>8}{'added':>8}")
    for name in large:
        measurements = small[name], large[name], large[name] - small[name]
        print(f"{name:22}" + "".join(f"{value / MEGABYTE:8.1f}" for value in measurements))
    return any(large[name] - small[name] >= GROWTH_LIMIT for name in large)


if __name__ == "__main__":
    sys.exit(main())
