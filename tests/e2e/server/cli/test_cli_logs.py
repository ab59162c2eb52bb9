"""ci-farm logs, for single jobs, whole runs and --follow."""

import signal

from lab import TIMEOUT, wait_for

EVERY_BYTE = bytes(range(256)) * 3 + b"no newline"


def test_a_log_is_byte_exact(farm):
    (farm.dir / "bytes").write_bytes(EVERY_BYTE)
    job = farm.run_job(["cat", str(farm.dir / "bytes")])
    for words in ([job["id"]], [job["run"]], [job["id"], "--follow"]):
        result = farm.cli("logs", *words, text=False)
        assert (result.stdout, result.stderr) == (EVERY_BYTE, b"")
    (entry,) = farm.cli_json("logs", job["id"])["logs"]
    assert (entry["job"], entry["attempt"], entry["complete"]) == (job["id"], 1, True)
    assert entry["text"].endswith("no newline")


def test_follow_prints_while_the_job_runs_and_across_a_restart(farm):
    gate = farm.gate()
    run = farm.submit(f"echo before; {gate.script}; echo after; exit 1")
    child = farm.spawn("ci-farm", "logs", "--follow", run["id"])
    assert child.stdout.readline() == b"before\n"
    assert farm.cli("logs", run["id"]).stdout == "before\n"
    assert farm.server.stop() == 0
    gate.open()
    farm.resume_server()
    assert child.stdout.read() == b"after\n"
    assert child.wait(TIMEOUT) == 0


def test_follow_starts_before_the_job_does_and_ends_with_a_cancel(lab):
    lab.start_server()
    run = lab.submit(f"echo started; {lab.gate().script}")
    child = lab.spawn("ci-farm", "logs", "--follow", run["id"])
    assert lab.cli("logs", run["id"]).stdout == ""
    lab.start_agent()
    assert child.stdout.readline() == b"started\n"
    lab.cli("cancel", run["id"])
    assert child.wait(TIMEOUT) == 0


def test_the_logs_of_several_jobs_are_labelled(farm):
    run = farm.finish(farm.submit("echo one; printf shard$CI_FARM_SHARD", shards=2))
    first, second = (job["id"] for job in run["jobs"])
    lines = farm.cli("logs", run["id"]).stdout.splitlines()
    assert lines[0].startswith(f"==> job {first} (main 1/2 on ")
    assert lines[3].startswith(f"==> job {second} (main 2/2 on ")
    assert lines[1:3] + lines[4:] == ["one", "shard0", "one", "shard1"]

    lines = farm.cli("logs", "--follow", run["id"]).stdout.splitlines()
    assert sorted(lines[2:]) == [
        f"[{first}] one", f"[{first}] shard0", f"[{second}] one", f"[{second}] shard1"]
    entries = farm.cli_json("logs", run["id"])["logs"]
    assert [entry["text"] for entry in entries] == ["one\nshard0", "one\nshard1"]


def test_each_attempt_has_its_log(farm):
    # With exec, no shell is left to print "Terminated" when the first attempt is ended.
    run = farm.submit("echo attempt $CI_FARM_ATTEMPT; [ $CI_FARM_ATTEMPT = 2 ] || exec sleep 600")
    (job,) = run["jobs"]
    child = farm.spawn("ci-farm", "logs", "--follow", job["id"], text=True)
    assert child.stdout.readline() == "attempt 1\n"
    farm.agents[0].stop(signal.SIGINT)
    farm.agents[0].start()
    assert child.stdout.read() == "attempt 2\n"
    assert child.stderr.read() == f"ci-farm: job {job['id']} starts again, as attempt 2\n"
    assert child.wait(TIMEOUT) == 0

    assert farm.cli("logs", job["id"]).stdout == "attempt 2\n"
    assert farm.cli("logs", job["id"], "--attempt", 1).stdout == "attempt 1\n"
    assert farm.cli("logs", job["id"], "--attempt", 3, status=2).stderr == (
        f"ci-farm: job {job['id']} has no attempt 3; it has had 2\n")


def test_a_closed_pipe_is_not_an_error(farm):
    job = farm.run_job("seq 200000")
    child = farm.spawn("ci-farm", "logs", job["id"])
    assert child.stdout.readline() == b"1\n"
    child.stdout.close()
    wait_for(lambda: child.poll() is not None, "ci-farm to end")
    assert (child.returncode, child.stderr.read()) == (0, b"")
