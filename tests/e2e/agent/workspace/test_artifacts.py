"""Artifacts and raw reports: from a job to the server, to the jobs that need them, and to users."""

import hashlib
import json
import os
import signal
import stat

import pytest

from lab import wait_for
from scripted_agent import ScriptedAgent

REPORT = "echo '<testsuite><testcase name=\"a\"/></testsuite>' > r.xml"
DESCRIBE = r"find out -printf '%p %y %m %T@ %l\n' | sort"
BUILD = r"""
mkdir -p out/empty out/.hidden out/locked; cd out
echo 'echo ran' > tool; chmod 750 tool; ln -s tool link; ln -s /nowhere dangling
echo a > .hidden/a; echo b > "$(printf 'caf\303\251 \377')"; echo c > locked/c; chmod 555 locked
touch -d '2001-02-03 04:05:06.123456789' tool; cd ..; echo left > behind
"""


def run_suites(lab, **suites):
    for suite in suites.values():
        suite.setdefault("where", "type=host")
    reply = lab.http("POST", "/api/v1/runs", {"project": "test", "suites": suites})
    assert reply.status == 201, reply.body
    return {job["suite"]: job for job in lab.finish(reply.json)["jobs"]}


def files_of(lab, job, kind="artifacts"):
    return {file["path"]: file for file in lab.get(f"/jobs/{job['id']}/{kind}")["files"]}


def test_a_dependent_job_gets_modes_links_directories_and_times_intact(farm):
    jobs = run_suites(
        farm,
        build={"run": BUILD + f"{REPORT}; {DESCRIBE}", "artifacts": ["out/**", "r.xml"]},
        other={"run": "echo other > more", "artifacts": ["more"]},
        use={"needs": ["build", "other"], "run": f"out/link >&2; cat more; ls; {DESCRIBE}"},
        stale={"needs": ["build"], "run": "true", "reports": ["r.xml"]})
    described = farm.log(jobs["build"])
    assert b"out/tool f 750 981173106.123456789" in described
    assert farm.log(jobs["use"]) == b"ran\nother\nmore\nout\nr.xml\n" + described
    assert jobs["stale"]["verdict"] == "empty" and "not written again" in jobs["stale"]["reason"]


def test_artifacts_are_listed_served_and_unpacked(farm):
    job = farm.run_job(BUILD + f"echo '<script>' > 'out/a\"b.html'; {REPORT}",
                       artifacts=["out"], reports=["r.xml"])
    route = f"/api/v1/jobs/{job['id']}/artifacts"
    files = files_of(farm, job)
    assert files["out/tool"] == {"path": "out/tool", "type": "file", "mode": "750", "size": 9}
    assert files["out/link"] == {"path": "out/link", "type": "link", "target": "tool"}
    page = farm.get(f"/jobs/{job['id']}/artifacts?limit=4")
    rest = farm.get(f"/jobs/{job['id']}/artifacts?cursor={page['next']}")
    assert page["files"] + rest["files"] == list(files.values()) and "next" not in rest

    reply = farm.http("GET", route + "/file?path=out/a%22b.html")
    assert (reply.body, reply.headers["Content-Type"], reply.headers["X-Content-Type-Options"]) == (
        b"<script>\n", "application/octet-stream", "nosniff")
    assert reply.headers["Content-Disposition"].startswith('attachment; filename="a%22b.html"')
    assert farm.http("GET", route + "/file?path=out/caf%C3%A9%20%EF%BF%BD").body == b"b\n"
    for query, status in [("/file?path=out/link", 404), ("/file?path=../x", 404), ("/file", 400),
                          ("?attempt=2", 404), ("/bundle?offset=9999999", 400)]:
        assert farm.http("GET", route + query).status == status
    bundle = farm.http("GET", route + "/bundle").body
    assert hashlib.blake2b(bundle, digest_size=32).hexdigest() == page["digest"] == job["artifacts"]
    assert farm.http("GET", route + "/bundle?offset=7").body == bundle[7:]
    assert farm.http("GET", route + "/bundle", headers={"Range": "bytes=2-5"}).body == bundle[2:6]

    assert "out/link -> tool" in farm.cli("artifacts", job["run"]).stdout
    (listed,) = farm.cli_json("artifacts", job["id"], "--out", "new/one")["artifacts"]
    assert (listed["folder"], listed["files"]) == ("new/one", list(files.values()))
    assert stat.S_IMODE((farm.project / "new/one/out/tool").stat().st_mode) == 0o750
    farm.cli("artifacts", job["run"], "--reports", "--out", "all")
    assert "testcase" in (farm.project / f"all/{job['id']}-main/r.xml").read_text()

    (farm.project / "trap").mkdir()
    (farm.project / f"trap/{job['id']}-main").symlink_to(farm.dir / "home")
    assert farm.cli("artifacts", job["run"], "--out", "trap", status=None).returncode != 0
    assert not (farm.dir / "home/out").exists()
    assert "no job or run" in farm.cli("artifacts", 999, status=2).stderr


def test_artifacts_are_kept_however_the_command_ends(farm):
    endings = {"failed": "exit 1", "crashed": "kill -SEGV $$", "timeout": "sleep 600"}
    jobs = run_suites(farm, **{
        verdict: {"run": f"echo > dump; {ending}", "artifacts": ["dump"],
                  "timeout": "2s" if verdict == "timeout" else "1h"}
        for verdict, ending in endings.items()})
    for verdict, job in jobs.items():
        assert (job["verdict"], list(files_of(farm, job))) == (verdict, ["dump"])


def test_a_glob_that_matches_nothing_is_reported(farm):
    jobs = run_suites(
        farm,
        some={"run": "touch a", "artifacts": ["a", "b*"]},
        none={"run": "mkdir out", "artifacts": ["out/**"]},
        tests={"run": REPORT, "reports": ["r.xml"], "artifacts": ["core*"]},
        needed={"run": REPORT, "reports": ["r.xml"], "artifacts": ["out"]},
        dependant={"run": "true", "needs": ["needed"]})
    assert {name: job["verdict"] for name, job in jobs.items()} == {
        "some": "passed", "none": "failed", "tests": "passed", "needed": "failed",
        "dependant": "blocked"}
    for name, glob in [("some", "b*"), ("none", "out/**"), ("tests", "core*")]:
        assert f"nothing matches {glob}." in jobs[name]["reason"]
    assert "has no artifacts." in farm.cli("artifacts", jobs["none"]["id"]).stdout


def test_no_link_is_followed_out_of_the_workspace(farm):
    outside = farm.dir / "home"
    (outside / "private.xml").write_text('<testsuite><testcase name="a"/></testsuite>')
    job = farm.run_job(
        f"mkdir lib64; touch lib64/a.so; ln -s lib64 lib; ln -s {outside} away; ln -s .. up",
        artifacts=["lib/*.so", "away/*", "up/**", "away"], reports=["away/*.xml"])
    assert {path: file["type"] for path, file in files_of(farm, job).items()} == {
        "away": "link", "lib": "link", "lib64": "folder", "lib64/a.so": "file"}
    assert "away/* passes a link that leads out" in job["reason"]
    assert files_of(farm, job, "reports") == {}


class Attempt:
    def __init__(self, agent):
        self.agent = agent
        (self.assignment,) = agent.take()

    def call(self, method, route, body, token=None):
        return self.agent.lab.http(
            method, f"/api/v1/agent/attempts/{self.assignment['attempt_id']}/{route}", body,
            {"CI-Farm-Attempt-Token": self.assignment["token"]}, token or self.agent.token)

    def put(self, digest, piece, offset, size=10, **options):
        return self.call("PUT", f"artifacts?digest={digest}&size={size}&offset={offset}", piece,
                         **options)

    def finish(self, digest):
        outcome = {"ending": "exited", "report": "not_expected", "artifacts": digest}
        return self.call("POST", "finish", json.dumps(outcome).encode() + b"\n")


def test_an_upload_is_authorized_verified_and_resumed(lab):
    lab.start_server()
    agent = ScriptedAgent(lab)
    enroll_token = (lab.server.data / "enroll.token").read_text().strip()
    stranger = agent.post("enrol", {"name": "stranger"}, enroll_token)["token"]
    lab.http("POST", "/api/v1/runs", {"project": "test", "suites": {
        "build": {"where": "type=host", "run": "true", "artifacts": ["a"]},
        "use": {"where": "type=host", "run": "true", "needs": ["build"]}}})
    build = Attempt(agent)
    digest = hashlib.blake2b(b"0123456789", digest_size=32).hexdigest()
    source = f"/api/v1/agent/sources/{digest}"

    assert build.put(digest, b"0123456789", 0, token=stranger).status == 410
    assert build.put(digest, b"damaged!!!", 0).status == 409
    assert build.put(digest, b"too long a piece", 0).status == 400
    assert build.put(digest, b"0123", 0).json == {"stored": 4, "done": False}
    refusal = build.finish(digest)
    assert (refusal.status, refusal.json["lacks"]) == (409, digest)
    lab.server.stop(signal.SIGKILL)
    lab.resume_server()
    assert [build.put(digest, piece, offset).json["stored"]
            for piece, offset in [(b"01", 0), (b"89", 8), (b"23456", 2)]] == [4, 4, 7]
    assert build.put(digest, b"789", 7).json == {"stored": 10, "done": True}
    assert lab.http("GET", source, token=agent.token).status == 403
    assert build.finish(digest).status == 200

    assert Attempt(agent).assignment["inputs"] == [digest]
    assert lab.http("GET", source, token=agent.token).body == b"0123456789"
    assert lab.http("GET", source, token=stranger).status == 403


@pytest.mark.plain_only("the sanitizers see the same code with small files")
def test_large_transfers_show_progress_and_outlast_restarts(farm):
    (agent,) = farm.agents
    noise = os.urandom(17 << 20)
    (farm.project / "noise").write_bytes(noise)
    gate = farm.gate()
    command = ("run", "--json", "--detach", "--where", "type=host", "--artifact", "noise", "--",
               "sh", "-c", f"echo started; {gate.script}")
    first = farm.cli(*command)
    assert "Packing the source: 50% of 17" in first.stderr
    assert "Sending the source: 100% of 17" in first.stderr
    run = json.loads(first.stdout)
    farm.await_log(run["jobs"][0], b"started")
    farm.server.stop(signal.SIGKILL)
    gate.open()
    wait_for(lambda: list(agent.data.glob("spool/*/outcome.json")), "the outcome")
    agent.stop(signal.SIGKILL)
    farm.resume_server()
    agent.start()
    (job,) = farm.finish(run)["jobs"]
    assert (job["verdict"], job["attempts"]) == ("passed", 1)

    assert ": 75% of 17" in farm.cli("artifacts", job["id"], "--out", "../got").stderr
    assert (farm.dir / "got/noise").read_bytes() == noise
    assert "Sending" not in farm.cli(*command).stderr


def test_variants_and_shards_may_not_overwrite_one_another(farm):
    matrix = {"matrix": {"P": ["a", "b"]}, "artifacts": ["out"]}
    jobs = run_suites(
        farm,
        same={"run": "mkdir out; echo $P > out/tool", **matrix},
        link={"run": "mkdir out; ln -s $P out/link", **matrix},
        split={"run": "mkdir out; echo $CI_FARM_SHARD > out/n", "shards": 2, "artifacts": ["out"]},
        apart={"run": "mkdir out; echo $P > out/$P; echo alike > out/tool", **matrix},
        later={"run": "mkdir out; echo later > out/tool", "artifacts": ["out"]},
        one={"needs": ["same"], "matrix": {"P": ["b"]}, "run": "cat out/tool"},
        use={"needs": ["apart", "later"], "run": "cat out/a out/b out/tool"},
        **{f"use-{name}": {"needs": [name], "run": "true"} for name in ("same", "link", "split")})
    assert farm.log(jobs["use"]) == b"a\nb\nlater\n"
    assert farm.log(jobs["one[P=b]"]) == b"b\n"
    for name, path in (("same", "out/tool"), ("link", "out/link"), ("split", "out/n")):
        job = jobs[f"use-{name}"]
        assert job["verdict"] == "failed" and f"differ in '{path}'" in job["reason"], job
    assert all(name in jobs["use-same"]["reason"] for name in ("same[P=a]", "same[P=b]"))


def test_unreadable_files_are_named_and_the_rest_are_uploaded(lab):
    lab.start_server()
    agent = lab.start_agent()
    if not os.getuid():  # Root reads any file while it has these capabilities.
        agent.stop()
        agent.argv = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *agent.argv]
        agent.start()
    job = lab.run_job("""
        mkdir -p out/private out/unsearchable logs/closed
        touch out/kept out/locked out/private/a out/unsearchable/b logs/a.log logs/closed/b.log
        chmod 0 out/locked out/private logs/closed; chmod 400 out/unsearchable""",
                      artifacts=["out/**", "logs/**/*.log"])
    assert job["verdict"] == "passed"
    assert list(files_of(lab, job)) == ["logs", "logs/a.log", "out", "out/kept", "out/unsearchable"]
    for name in ("out/locked", "out/private", "out/unsearchable/b", "logs/closed"):
        assert f"{name} (Permission denied)" in job["reason"]
