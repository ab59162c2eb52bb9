"""A test that runs in several shards counts once."""

import signal

from lab import wait_for

IGNORES = "The command ignores its shard"


def tap(*lines):
    return f"echo 1..{len(lines)}; " + "; ".join(f'echo "{line}"' for line in lines)


def totals(counts):
    return counts["passed"], counts["failed"], counts["skipped"]


def rated(lab):
    (rate,) = lab.get("/rates")["rates"]
    return totals(rate["counts"])


def test_a_command_that_ignores_its_shard_is_counted_once_and_told_so(farm):
    script = tap("ok 1 - add", "not ok 2 - scan", "ok 3 - sort", "ok 4 - half # SKIP no fp16")
    run = farm.finish(farm.submit(script, shards=3))
    assert totals(run["counts"]) == rated(farm) == (2, 1, 1)
    assert [job["verdict"] for job in run["jobs"]] == ["failed"] * 3
    assert [totals(job["counts"]) for job in run["jobs"]] == [(2, 1, 1)] * 3
    assert sum(IGNORES in job["reason"] for job in run["jobs"]) == 2
    assert IGNORES in " ".join(farm.cli("show", run["id"], status=None).stdout.split())


def test_shards_that_divide_the_tests_are_summed(farm):
    run = farm.finish(farm.submit(tap("ok 1 - part $CI_FARM_SHARD"), shards=3))
    assert totals(run["counts"]) == rated(farm) == (3, 0, 0)
    assert not any(IGNORES in job["reason"] for job in run["jobs"])


def test_a_test_that_every_shard_adds_counts_with_its_worst_result(farm):
    script = "smoke=ok; [ $CI_FARM_SHARD != 1 ] || smoke='not ok'; " + tap(
        "ok 1 - part $CI_FARM_SHARD", "$smoke 2 - smoke")
    run = farm.finish(farm.submit(script, shards=3))
    assert (run["verdict"], totals(run["counts"])) == ("failed", (3, 1, 0))
    assert sum(f"{IGNORES} for 1 test " in job["reason"] for job in run["jobs"]) == 2


def test_finished_shards_are_remembered_across_a_restart(farm):
    gate = farm.gate()
    run = farm.submit(f"[ $CI_FARM_SHARD = 0 ] || {gate.script}; " + tap("ok 1 - add"), shards=2)
    wait_for(lambda: farm.get(f"/runs/{run['id']}")["jobs_done"], "the first shard")
    farm.server.stop(signal.SIGKILL)
    farm.resume_server()
    gate.open()
    run = farm.finish(run)
    assert (run["verdict"], totals(run["counts"])) == ("passed", (1, 0, 0))
    assert IGNORES in " ".join(farm.cli("show", run["id"]).stdout.split())
