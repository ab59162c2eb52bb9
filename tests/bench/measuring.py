"""Helpers for the benchmarks: a temporary lab, a keep-alive connection, and process statistics."""

import argparse
import contextlib
import ctypes
import http.client
import inspect
import json
import pathlib
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "support"))
from lab import BUILD, Lab  # noqa: E402

GENERATE_HISTORY = BUILD / "bench/generate-history"
BARE_INSERTS = BUILD / "bench/bare-inserts"
TIMEOUT = 300  # seconds, for a reply


@contextlib.contextmanager
def temporary_lab():
    """Creates a lab in $TMPDIR, which must be on a real disk for the results to be meaningful."""
    with tempfile.TemporaryDirectory(prefix="ci-farm-bench-") as directory:
        lab = Lab(BUILD, pathlib.Path(directory))
        try:
            yield lab
        finally:
            if lab.server and lab.server.running:
                assert lab.server.stop() == 0, lab.server.log.read_text()


class Connection:
    """A client of an HTTP API that reuses one connection."""

    def __init__(self, url, token=None, prefix="/api/v1/"):
        self.http = http.client.HTTPConnection(url.partition("://")[2], timeout=TIMEOUT)
        self.prefix, self.used = prefix, 0
        self.headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def open(self, method, path, body=None, headers=None):
        """Returns the response, which the caller must read to its end."""
        if time.monotonic() > self.used + 10:  # the server may have closed it since
            self.close()
        self.http.request(method, self.prefix + path, body, {**self.headers, **(headers or {})})
        reply = self.http.getresponse()
        self.used = time.monotonic()
        if reply.status not in (200, 201):
            raise RuntimeError(f"{path}: status {reply.status}: {reply.read(300)}")
        return reply

    def get(self, path):
        return json.load(self.open("GET", path))

    def post(self, path, body):
        return json.load(self.open("POST", path, json.dumps(body).encode()))

    def close(self):
        self.http.close()


def cpu_seconds(pid):
    """Returns the CPU time of all of a process's threads."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def memory_mb(pid, field="VmRSS"):
    """Returns a field of /proc/PID/status in units of 10^6 bytes. VmHWM is the peak."""
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field + ":")) * 1024 / 1e6


def run_as_script(measure):
    """Turns the function's integer parameters into flags, calls it, and prints its result."""
    parser = argparse.ArgumentParser(description=inspect.getmodule(measure).__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, parameter in inspect.signature(measure).parameters.items():
        parser.add_argument("--" + name.replace("_", "-"), type=int, default=parameter.default,
                            metavar="N", help="default %(default)s")
    print(json.dumps(measure(**vars(parser.parse_args()))))
