"""Measures the time and peak memory of `ci-farm artifacts` for a job that left many files."""

import hashlib
import json
import subprocess
import tarfile
import time

from measuring import memory_mb, run_as_script, temporary_lab

from fake_fleet import FakeFleet, card

PIECE = 4 << 20


def make_bundle(path, files):
    with path.open("wb") as out, subprocess.Popen(["zstd"], stdin=subprocess.PIPE,
                                                  stdout=out) as zstd:
        for number in range(files):
            zstd.stdin.write(tarfile.TarInfo(f"out/{number // 1000}/{number}.bin").tobuf())
        zstd.stdin.write(bytes(1024))
    return path.read_bytes()


def finish_with(host, job, bundle):
    route, digest = f"attempts/{job['attempt_id']}", hashlib.blake2b(bundle, digest_size=32)
    query = f"digest={digest.hexdigest()}&size={len(bundle)}"
    for offset in range(0, len(bundle), PIECE):
        host.call("PUT", f"{route}/artifacts?{query}&offset={offset}",
                  bundle[offset:offset + PIECE], attempt_token=job["token"])
    outcome = {"ending": "exited", "report": "not_expected", "artifacts": digest.hexdigest()}
    host.call("POST", f"{route}/finish", json.dumps(outcome).encode(), attempt_token=job["token"])


def measure(files=1_000_000):
    with temporary_lab() as lab:
        lab.start_server(*FakeFleet.FLAGS)
        host = FakeFleet(lab).add("host", card("H100"))
        lab.submit("true", where="type=gpu", artifacts="out")
        (job,) = host.poll()
        finish_with(host, job, make_bundle(lab.dir / "bundle", files))
        lab.get(f"/jobs/{job['job_id']}/artifacts")  # the server lists the bundle once
        answer = {}
        for name, flags in (("table", []), ("json", ["--json"])):
            start, peak = time.monotonic(), 0
            child = lab.spawn("ci-farm", "artifacts", job["job_id"], *flags,
                              stdout=subprocess.DEVNULL)
            while child.poll() is None:
                peak = max(peak, memory_mb(child.pid, "VmHWM"))
                time.sleep(0.02)
            assert child.returncode == 0
            answer[f"{name}_seconds"] = round(time.monotonic() - start, 1)
            answer[f"{name}_cli_mb"] = round(peak)
        answer["server_mb"] = round(memory_mb(lab.server.process.pid, "VmHWM"))
        return answer


if __name__ == "__main__":
    run_as_script(measure)
