"""What the benchmarks share: a server, a connection that stays open, and readings of processes."""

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

CHRONICLER = BUILD / "bench/chronicler"
BARE_INSERTS = BUILD / "bench/bare-inserts"
TIMEOUT = 300  # seconds, for a reply


@contextlib.contextmanager
def temporary_lab():
    """In $TMPDIR, which must be on a real disk for the figures to mean anything."""
    with tempfile.TemporaryDirectory(prefix="ci-farm-bench-") as folder:
        lab = Lab(BUILD, pathlib.Path(folder))
        try:
            yield lab
        finally:
            if lab.server and lab.server.running:
                assert lab.server.stop() == 0, lab.server.log.read_text()


class Connection:
    """An HTTP API, over one connection that is kept alive."""

    def __init__(self, url, token=None, prefix="/api/v1/"):
        self.link = http.client.HTTPConnection(url.partition("://")[2], timeout=TIMEOUT)
        self.prefix, self.used = prefix, 0
        self.headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def open(self, method, path, body=None, headers=None):
        """Returns the reply, to be read to its end."""
        if time.monotonic() > self.used + 10:  # the server may have closed it since
            self.close()
        self.link.request(method, self.prefix + path, body, {**self.headers, **(headers or {})})
        reply = self.link.getresponse()
        self.used = time.monotonic()
        if reply.status not in (200, 201):
            raise RuntimeError(f"{path}: status {reply.status}: {reply.read(300)}")
        return reply

    def get(self, path):
        return json.load(self.open("GET", path))

    def post(self, path, body):
        return json.load(self.open("POST", path, json.dumps(body).encode()))

    def close(self):
        self.link.close()


def cpu_seconds(pid):
    """The time for which all of a process's threads have run."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def memory_mb(pid, field="VmRSS"):
    """VmHWM gives the peak. A megabyte is 10^6 bytes."""
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(field + ":")) * 1024 / 1e6


def run_as_script(measure):
    """Makes a flag of each of the function's numbers, and prints what it returns."""
    parser = argparse.ArgumentParser(description=inspect.getmodule(measure).__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, parameter in inspect.signature(measure).parameters.items():
        parser.add_argument("--" + name.replace("_", "-"), type=int, default=parameter.default,
                            metavar="N", help="default %(default)s")
    print(json.dumps(measure(**vars(parser.parse_args()))))
