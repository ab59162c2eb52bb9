"""Reading a log by Range and by offset, while it grows and once it is compressed."""

import random
import shutil
import subprocess

import pytest

FRAME = 256 * 1024
TEXT = random.Random(1).randbytes(2 * FRAME + 1000) + b"the end"
SIZE = len(TEXT)
RANGES = {
    "0-0": (0, 1),
    f"{FRAME - 1}-{FRAME}": (FRAME - 1, FRAME + 1),
    f"5-{2 * FRAME + 5}": (5, 2 * FRAME + 6),
    f"{2 * FRAME}-": (2 * FRAME, SIZE),
    f"{SIZE - 1}-{'9' * 30}": (SIZE - 1, SIZE),
    "-7": (SIZE - 7, SIZE),
    f"-{SIZE + 1}": (0, SIZE),
}


def read(lab, job, query="", method="GET", **headers):
    return lab.http(method, f"/api/v1/jobs/{job['id']}/log{query}", headers=headers)


def print_text(lab):
    (lab.dir / "text").write_bytes(TEXT)
    return f"cat {lab.dir}/text"


def check_reads(lab, job, complete):
    whole = read(lab, job)
    assert (whole.status, whole.headers["CI-Farm-Log-Complete"]) == (200, complete)
    assert whole.body == TEXT
    head = read(lab, job, method="HEAD")
    assert (head.status, head.headers["Content-Length"], head.body) == (200, str(SIZE), b"")
    for spec, (start, end) in RANGES.items():
        reply = read(lab, job, Range=f"bytes={spec}")
        assert reply.status == 206
        assert reply.headers["Content-Range"] == f"bytes {start}-{end - 1}/{SIZE}"
        assert reply.body == TEXT[start:end]
    for spec in (f"{SIZE}-", "-0"):
        reply = read(lab, job, Range=f"bytes={spec}")
        assert (reply.status, reply.headers["Content-Range"]) == (416, f"bytes */{SIZE}")
    for ignored in ("bytes=9-1", "bytes=0-1,4-5", "lines=1-2", "bytes="):
        assert read(lab, job, Range=ignored).status == 200
    for offset in (1, FRAME, SIZE, SIZE + 1):
        assert read(lab, job, f"?offset={offset}&wait=0.01").body == TEXT[offset:]


def test_a_log_reads_the_same_live_and_sealed(farm):
    gate = farm.gate()
    run = farm.submit(f"{print_text(farm)}; {gate.script}")
    (job,) = run["jobs"]
    farm.await_log(job, b"the end")
    check_reads(farm, job, "false")
    gate.open()
    assert read(farm, job, f"?offset={SIZE}&wait=3600").body == b""
    farm.finish(run)
    check_reads(farm, job, "true")


@pytest.mark.skipif(not shutil.which("zstd"), reason="the zstd program is not installed")
def test_zstd_reads_the_stored_log(farm):
    farm.run_job(print_text(farm))
    (stored,) = (farm.server.data / "logs").glob("*/*")
    assert subprocess.run(["zstd", "-dc", stored], check=True, capture_output=True).stdout == TEXT


def test_a_job_that_printed_nothing_has_an_empty_log(farm):
    job = farm.run_job("true")
    assert farm.log(job) == b""
    assert read(farm, job, Range="bytes=0-").status == 416
    assert read(farm, job, "?attempt=2").status == 404
    assert read(farm, job, "?offset=-1").status == 400


def test_a_damaged_log_is_an_error_that_names_the_file(farm):
    job = farm.run_job("echo hello")
    (stored,) = (farm.server.data / "logs").glob("*/*")
    stored.write_bytes(stored.read_bytes()[:-1])
    message = f"{stored} is damaged; restore it from a backup"
    reply = read(farm, job)
    assert (reply.status, reply.json["error"]) == (500, message)
    assert farm.cli("logs", job["id"], status=3).stderr == f"ci-farm: {message}\n"
