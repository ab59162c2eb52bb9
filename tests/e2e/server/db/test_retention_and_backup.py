"""Tests retention, the minimum free space, and backups."""

import hashlib
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from xml.etree import ElementTree

import pytest

from agent_helpers import counts, only_job
from fake_fleet import FakeFleet, card
from forges import Project, Repository
from lab import wait_for

DAY = 24 * 3600
FAST_RETENTION = ("--tidy-every", "100ms")
ON_HOST = ("--where", "type=host")
MANY = "echo 1..12001; seq -f 'ok %g' 12000; echo 'not ok 12001 broken'"


def age(paths, days):
    for path in paths:
        os.utime(path, (time.time() - days * DAY,) * 2)


def logs(lab):
    return sorted((lab.server.data / "logs").glob("*/*"))


def bundles(lab):
    return [path for path in (lab.server.data / "blobs").glob("??/*") if not path.suffix]


def log_status(lab, job):
    return lab.http("GET", f"/api/v1/jobs/{job['id']}/log").status


def start(lab, *flags):
    lab.start_server(*FAST_RETENTION, *flags)
    lab.start_agent("agent", "--host-slots", 2)
    return lab


def test_old_logs_are_removed_and_reported_but_a_running_jobs_log_is_kept(lab):
    start(lab, "--keep-logs", "30d")
    old = lab.run_job("echo old")
    running = only_job(lab, lab.submit(f"echo running; {lab.gate().script}"))
    lab.await_log(running, b"running")
    ancient = logs(lab)
    new, silent = lab.run_job("echo new"), lab.run_job("true")
    age(ancient, 31)
    wait_for(lambda: log_status(lab, old) == 410, "the old log to be removed")
    assert [lab.log(job) for job in (running, new, silent)] == [b"running\n", b"new\n", b""]
    assert "retention has removed" in lab.cli("logs", old["id"], status=None).stderr


@pytest.mark.parametrize("key", [
    "keep_logs", "keep_artifacts", "keep_passes", "keep_audit", "keep_triggers", "keep_events",
    "logs_cap", "artifacts_cap", "database_cap"])
def test_a_limit_with_no_unit_is_refused_before_it_removes_anything(lab, key):
    (lab.dir / "server.yml").write_text(f"{key}: 90\n")
    flag = "--" + key.replace("_", "-")
    for source in ((flag, "90"), ("--config", lab.dir / "server.yml")):
        message = lab.call("ci-server", "--data", lab.dir / "server", "--listen", "127.0.0.1:0",
                           *source, status=2).stderr
        assert "90 has no unit" in message and (key in message or flag in message)
    lab.start_server(flag, "0")


def test_old_logs_that_were_never_sealed_are_removed_too(lab):
    start(lab, "--keep-logs", "30d")
    lab.run_job("echo sealed")
    (sealed,) = logs(lab)
    unsealed = [sealed.with_suffix(""), sealed.with_name(sealed.name + ".part")]
    for path in unsealed:  # as a crash during the sealing leaves them
        path.write_text("text")
    age(unsealed, 31)
    wait_for(lambda: logs(lab) == [sealed], "the unsealed files to be removed")


def test_the_oldest_logs_are_removed_first_above_the_cap(lab):
    start(lab, "--logs-cap", "250K")
    running = only_job(lab, lab.submit(f"seq 100000; {lab.gate().script}"))  # does not count
    lab.await_log(running, b"100000")
    jobs = [lab.run_job("head -c 100000 /dev/urandom") for _ in range(4)]
    wait_for(lambda: log_status(lab, jobs[1]) == 410, "the second log to be removed")
    assert [log_status(lab, job) for job in jobs] == [410, 410, 200, 200]


@pytest.mark.parametrize("rule", [("--keep-artifacts", "1d"), ("--artifacts-cap", "1B")])
def test_old_bundles_are_removed_unless_an_open_run_needs_them(lab, rule):
    start(lab, *rule)
    (lab.project / "file").write_text("first")
    done = lab.cli_json("run", *ON_HOST, "--artifact", "file", "--", "false", status=1)
    (lab.project / "file").write_text("second")
    waiting = lab.cli_json("run", "--detach", "--where", "type=host,rack=b", "--", "cat", "file")
    assert len(bundles(lab)) == 3
    age(bundles(lab), 2)
    wait_for(lambda: len(bundles(lab)) == 1, "two bundles to be removed")
    assert "retention has removed" in lab.cli("retry", done["id"], status=2).stderr
    lab.start_agent("late", "--label", "rack=b")
    assert lab.log(lab.finish(waiting)["jobs"][0]) == b"second"


@pytest.mark.parametrize("rule", [("--keep-passes", "1ms"), ("--database-cap", "1B")])
def test_passes_are_pruned_in_batches_but_failures_counts_and_rates_stay(lab, rule):
    start(lab, *rule)
    job = lab.run_job(MANY)
    path = f"/jobs/{job['id']}"
    wait_for(lambda: len(lab.get(path + "/tests")["tests"]) == 1, "the passes to be removed")
    assert [test["name"] for test in lab.get(path + "/failures")["tests"]] == ["broken"]
    (rate,) = lab.get("/rates")["rates"]
    assert lab.get(path)["pruned"]
    assert lab.get(path)["counts"] == rate["counts"] == counts(passed=12000, failed=1)
    root = ElementTree.fromstring(lab.cli("export", job["run"], text=False).stdout)
    assert (root.get("tests"), len(root.findall("*/testcase"))) == ("1", 1)


def test_a_flake_is_pruned_with_its_attempts_passes_and_is_still_exported(lab):
    start(lab, "--keep-passes", "1ms")
    script = "echo 1..2; echo ok 1 a; [ $CI_FARM_ATTEMPT = 2 ] || printf 'not '; echo ok 2 b"
    job = lab.run_job(script, reruns=1)
    assert job["counts"]["flaky"] == 1
    wait_for(lambda: lab.get(f"/jobs/{job['id']}").get("pruned"), "the passes to be removed")
    assert lab.get("/tests/flakiest")["tests"] == []
    root = ElementTree.fromstring(lab.cli("export", job["run"], text=False).stdout)
    assert (root.get("tests"), len(root.findall("*/testcase/flakyFailure"))) == ("1", 1)


@pytest.mark.parametrize("rule", [("--keep-passes", "1ms"), ("--database-cap", "1B")])
def test_a_running_job_does_not_stop_the_removal_of_newer_passes(lab, rule):
    start(lab, *rule)
    gate = lab.gate()
    running = lab.submit(f"echo 1..1; {gate.script}; echo ok 1 a")
    lab.await_log(only_job(lab, running), b"1..1")
    newer = lab.run_job("echo 1..1; echo ok 1 a")
    wait_for(lambda: not lab.get(f"/jobs/{newer['id']}/tests")["tests"], "pruning")
    gate.open()
    (older,) = lab.finish(running)["jobs"]
    wait_for(lambda: not lab.get(f"/jobs/{older['id']}/tests")["tests"], "pruning")


def test_recent_passes_stay(lab):
    start(lab, "--keep-passes", "1d", "--database-cap", "1G", "--keep-logs", "1ms")
    for _ in range(2):  # the second log is deleted only after a full round has seen the first job
        job = lab.run_job("echo 1..1; echo ok 1 a")
        wait_for(lambda: log_status(lab, job) == 410, "a round of retention")
    assert len(lab.get(f"/jobs/{job['id'] - 2}/tests")["tests"]) == 1


def test_below_the_minimum_free_space_new_work_is_refused_and_running_work_waits(farm):
    gate = farm.gate()
    run = farm.submit(f"echo before; {gate.script}; echo after")
    job = only_job(farm, run)
    farm.await_log(job, b"before")
    farm.server.stop()
    farm.server.argv += ["--min-free", "1000000G"]
    farm.resume_server()

    gate.open()
    (farm.project / "file").write_text("text")
    for source in ([], ["--no-source"]):
        refusal = farm.cli("run", *ON_HOST, *source, "--", "true", status=3)
        assert "make room" in refusal.stderr
    farm.agents[0].await_log("make room")
    assert farm.log(job) == b"before\n"

    farm.server.stop()
    del farm.server.argv[-2:]
    farm.resume_server()
    assert farm.finish(run)["verdict"] == "passed"
    assert farm.log(job) == b"before\nafter\n"


def back_up(lab, out, **options):
    return lab.call("ci-server", "backup", "--data", lab.server.data, "--out", out, **options)


def test_a_backup_of_a_busy_server_restores_completely(lab):
    start(lab)
    out = lab.dir / "backup"
    (lab.project / "file").write_text("text")
    lab.cli("secret", "set", "WORD", "--project", "test", stdin="sesame-seed")
    done = lab.cli_json("run", *ON_HOST, "--artifact", "file", "--", "sh", "-c", MANY, status=1)
    back_up(lab, out)
    gate = lab.gate()
    running = lab.submit(f"echo before; {gate.script}; echo after")
    lab.await_log(only_job(lab, running), b"before")
    assert "3 more were there already" in back_up(lab, out).stdout  # the log and two bundles
    rates, log = lab.get("/rates")["rates"][0]["counts"], lab.log(done["jobs"][0])
    lab.run_job("echo after the backup")

    lab.server.stop(signal.SIGKILL)
    shutil.rmtree(lab.server.data)
    shutil.copytree(out, lab.server.data)
    lab.resume_server()
    assert lab.get("/rates")["rates"][0]["counts"] == rates
    assert lab.log(done["jobs"][0]) == log
    lab.cli("artifacts", done["id"], "--out", "fetched")
    assert [path.read_text() for path in (lab.project / "fetched").rglob("file")] == ["text"]

    gate.open()
    (job,) = lab.finish(running)["jobs"]
    assert (job["attempts"], lab.log(job)) == (1, b"before\nafter\n")
    again = lab.run_job("echo ${#WORD}", secrets="WORD")  # under an id that was given out before
    assert lab.log(again) == b"11\n"
    with closing(sqlite3.connect(out / "farm.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_backup_overwrites_nothing_else(farm):
    (farm.project / "notes").write_text("mine")
    for out in (farm.project, farm.server.data):
        assert "not a backup of" in back_up(farm, out, status=2).stderr
    assert os.listdir(farm.project) == ["notes"]
    assert "; give --out" in back_up(farm, farm.project / "notes", status=None).stderr
    refusal = farm.call("ci-server", "backup", "--data", farm.project, "--out", "x", status=2)
    assert "holds no farm.db" in refusal.stderr


def stop_all(lab):
    lab.agents[-1].stop(signal.SIGINT)
    lab.server.stop()


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*")
            if path.is_file() and not path.name.startswith(".")}


@pytest.mark.parametrize("restored", [False, True])
def test_a_backup_is_not_replaced_by_a_farm_that_has_lost_its_history(lab, restored):
    """As a nightly backup would do, after a server came up on a new disk or an older backup."""
    start(lab)
    older, newer = lab.dir / "older", lab.dir / "newer"
    lab.run_job("echo first")
    back_up(lab, older)
    lab.run_job("echo second")
    back_up(lab, newer)
    before = contents(newer)
    stop_all(lab)
    shutil.rmtree(lab.server.data)
    if restored:
        shutil.copytree(older, lab.server.data)
    lab.resume_server()
    lab.token = (lab.server.data / "admin.token").read_text().strip()
    assert "does not have" in back_up(lab, newer, status=2).stderr

    lab.start_agent("other")
    for _ in range(2):  # the same ids again, and logs of the same size
        lab.run_job("echo SECOND")
    assert "does not have" in back_up(lab, newer, status=2).stderr
    assert contents(newer) == before
    back_up(lab, older, status=0 if restored else 2)


def test_a_backup_knows_when_a_bundle_was_last_used(lab):
    lab.start_server()
    out = lab.dir / "backup"
    (lab.project / "file").write_text("text")
    lab.cli("run", "--detach", "--", "true")
    age(bundles(lab), 100)
    back_up(lab, out)
    lab.cli("run", "--detach", "--", "true")
    assert "1 more were there already" in back_up(lab, out).stdout
    (copy,) = (out / "blobs").glob("??/*")
    assert copy.stat().st_mtime > time.time() - DAY


@pytest.mark.parametrize("which", ["logs/0", "logs/0/1.log.zst", "secrets.key"])
def test_a_backup_that_cannot_read_something_fails_and_drops_nothing(farm, which):
    out = farm.dir / "backup"
    farm.cli("secret", "set", "WORD", "--project", "test", stdin="sesame-seed")
    farm.run_job("echo kept")
    back_up(farm, out)
    broken = farm.server.data / which
    broken.rename(farm.dir / "aside")
    broken.symlink_to(broken.name)  # which root cannot read either
    refusal = back_up(farm, out, status=None)
    assert refusal.returncode and str(broken) in refusal.stderr
    assert (out / "logs/0/1.log.zst").exists()


def test_a_partly_restored_directory_is_refused(lab):
    """Ids are reused after a restore, so a leftover log would be mistaken for a new job's."""
    start(lab)
    data, out = lab.server.data, lab.dir / "backup"
    back_up(lab, out)
    lab.run_job("echo after the backup")
    lab.agents[0].stop(signal.SIGINT)
    lab.server.stop(signal.SIGKILL)

    def refusal(data_dir):
        return lab.call("ci-server", "--data", data_dir, "--listen", "127.0.0.1:0", status=2).stderr

    shutil.copytree(out, data, dirs_exist_ok=True)
    assert "farm.db-wal" in refusal(data)
    assert (data / "farm.db").read_bytes() == (out / "farm.db").read_bytes()
    for path in data.glob("farm.db-*"):
        path.unlink()
    assert "the log of attempt 1, which farm.db does not know" in refusal(data)
    (data / "farm.db").unlink()
    assert "no farm.db" in refusal(data)
    (out / "farm.db").rename(out / "farm.db.part")  # as a first backup that was cut short
    assert "no farm.db" in refusal(out)
    assert not (data / "farm.db").exists() and not (out / "farm.db").exists()


def rows(lab, sql):
    with closing(sqlite3.connect(lab.server.data / "farm.db", timeout=60)) as db, db:
        return [row[0] for row in db.execute(sql)]


def test_old_audit_entries_and_triggers_are_removed_unless_their_work_is_open(lab):
    lab.start_server(*FAST_RETENTION, "--keep-audit", "1d", "--keep-triggers", "1d")
    repository = Repository(lab)
    project = Project(lab, repository.url)
    ended, running, held, new = map(repository.push, ("a", "b", "refs/pull/1/head", "c"))
    project.send_push(ended, "refs/heads/a")
    project.send_push(running, "refs/heads/b")
    project.send_pull(1, held)
    project.send_push(new, "refs/heads/c")
    for commit in (ended, new):
        lab.http("POST", f"/api/v1/runs/{project.await_run(commit)['id']}/cancel")
    lab.server.stop()
    rows(lab, f"UPDATE triggers SET at = 1 WHERE commit_id <> '{new}'")
    rows(lab, "UPDATE audit SET at = 1, id = id + 20000")
    rows(lab, "WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 6000)"
              " INSERT INTO audit SELECT i, 1, 'a', 'admin', 0, '', 'POST', '/', NULL, NULL FROM n")
    lab.resume_server()
    lab.make_token("new", "read")
    assert "removed 6003 audit records" in lab.server.await_log("removed 1 trigger")
    assert [entry["path"] for entry in lab.get("/audit")["entries"]] == ["/api/v1/tokens"]
    assert {each["commit"] for each in project.show()["triggers"]} == {running, held, new}


def test_old_events_are_removed_but_each_device_keeps_its_last_event_and_state(lab):
    def set_admin_state(device, verb):
        assert lab.http("POST", f"/api/v1/devices/{device}/{verb}", {"note": "fan"}).status == 200

    lab.start_server(*FAST_RETENTION, *FakeFleet.FLAGS, "--keep-events", "1d")
    host = FakeFleet(lab).add("one", card("A"), card("A"))
    set_admin_state(1, "quarantine")
    set_admin_state(2, "drain")
    old = rows(lab, "UPDATE device_events SET at = 1, id = id + 20000 RETURNING id")
    for verb in ("resume", "drain"):
        set_admin_state(2, verb)
    lab.server.stop()
    rows(lab, "WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 6000)"
              " INSERT INTO device_events SELECT i, 1 + i % 2, 1, 'offline', NULL, NULL FROM n")
    lab.resume_server()
    wait_for(lambda: rows(lab, "SELECT id FROM device_events WHERE at = 1") == [old[-2]],
             "the old events to be removed")
    lab.server.stop()
    lab.resume_server()
    first, second = lab.get("/devices/1"), lab.get("/devices/2")
    assert [(event["text"], event["at"]) for event in first["events"]] == [("fan", 1)]
    assert len(second["events"]) == 2
    host.poll()
    assert [(each["state"], each["order"]["note"]) for each in lab.get("/devices")["devices"]] == [
        ("quarantined", "fan"), ("draining", "fan")]


def test_a_source_grant_is_removed_with_its_bundle(lab):
    lab.start_server(*FAST_RETENTION, "--keep-artifacts", "1d")
    token = lab.make_token("script", "submit", project="mine")
    old, new = (hashlib.blake2b(data, digest_size=32).hexdigest() for data in (b"old", b"new"))
    for digest, data in ((old, b"old"), (new, b"new")):
        assert lab.http("PUT", f"/api/v1/sources/{digest}", data, token=token).status == 201
    age([path for path in bundles(lab) if path.name == old], 2)
    wait_for(lambda: rows(lab, "SELECT source FROM source_grants") == [new],
             "the old grant's removal")
