"""`ci-farm retry --job` repeats one job from its stored inputs."""

import shlex

from canned_results import add_card
from fake_nvidia import FakeNvidia

PIPELINE = """
suites:
  build: {where: type=host, run: 'echo "built by $CI_FARM_JOB" > out', artifacts: out}
  test:
    where: type=host
    needs: build
    optional: true
    shards: 2
    reports: none
    run: 'echo "$(cat input out) $MODE $CI_FARM_SHARD/$CI_FARM_SHARDS"; [ $CI_FARM_SHARD = 0 ]'
"""


def refusal(lab, *words):
    return lab.cli("retry", *words, status=2).stderr


def test_a_job_is_repeated_with_its_source_artifacts_variables_and_shard(farm):
    (farm.project / "other.yml").write_text(PIPELINE)
    (farm.project / "input").write_text("sent\n")
    run = farm.cli_json("run", "-f", "other.yml", "--env", "MODE=a b", status=1)
    build, passed, failed = run["jobs"]
    (farm.project / "input").write_text("edited\n")

    for job, status in ((failed, 1), (passed, 0)):
        retry = farm.cli_json("retry", "--job", job["id"], status=status)
        carried, again = retry["jobs"]
        assert farm.log(again).decode() == (
            f"sent\nbuilt by {build['id']} a b {job['shard']}/2\n")
        assert (retry["retry_of"], retry["origin"]) == (run["id"], f"retry of job {job['id']}")
    assert farm.log(farm.cli_json("retry", "--job", again["id"])["jobs"][1]) == farm.log(passed)
    assert f"retry --job {failed['id']}" in farm.cli("explain", run["id"]).stdout

    farm.cli("drain", "1")
    retry = farm.cli_json("retry", "--job", build["id"], "--detach")
    assert farm.cli_json("retry", "--job", build["id"], "--detach")["id"] == retry["id"]
    assert "is not done" in refusal(farm, "--job", retry["jobs"][0]["id"])
    farm.cli("resume", "1")
    assert [(job["suite"], job["verdict"]) for job in farm.finish(retry)["jobs"]] == [
        ("build", "passed")]

    assert f"carries a result over from run {run['id']}" in refusal(
        farm, "--job", farm.cli_json("retry", run["id"], status=1)["jobs"][0]["id"])
    assert f"retry --job {failed['id']}" in refusal(farm, failed["id"])
    assert "there is no job" in refusal(farm, "--job", run["id"])
    assert "either one run or --job" in refusal(farm) + refusal(farm, "1", "--job", "2")

    (artifacts,) = farm.server.data.glob(f"*/??/{build['artifacts']}")
    artifacts.unlink()
    assert "removed the input artifacts of job" in refusal(farm, "--job", failed["id"])
    for bundle in artifacts.parent.parent.glob("??/*"):
        bundle.unlink()
    assert "removed the source of job" in refusal(farm, "--job", build["id"])


def test_a_job_whose_needs_failed_has_no_inputs_to_repeat(farm):
    (farm.project / "farm.yml").write_text(PIPELINE.replace("> out'", "; false'"))
    run = farm.cli_json("run", status=1)
    assert f"use 'ci-farm retry {run['id']}'" in refusal(farm, "--job", run["jobs"][1]["id"])


def test_a_job_that_could_run_anywhere_is_repeated_on_the_kind_of_device_that_it_had(farm):
    card = add_card(farm, "gpu", FakeNvidia(farm))
    job = farm.run_job("true", where=f"id=1|{card}", each="one")
    used = job["device"]["id"]
    farm.cli("drain", used)
    retry = farm.cli_json("retry", "--job", job["id"], "--detach")
    assert retry["jobs"][0]["state"] == "queued"
    farm.cli("resume", used)
    assert farm.finish(retry)["jobs"][0]["device"]["id"] == used


def test_one_repeated_job_does_not_set_its_commits_status(farm):
    suites = {name: {"run": name, "where": "type=host"} for name in ("true", "false")}
    run = farm.finish(farm.http("POST", "/api/v1/runs", {
        "project": "p", "branch": "main", "origin": "push", "suites": suites}).json)
    retry = farm.cli_json("retry", "--job", run["jobs"][0]["id"])
    assert retry["origin"] != "push"
    assert b"fail" in farm.http("GET", "/api/v1/badge.svg?project=p").body


def test_a_command_is_shown_with_its_quoting(lab):
    lab.start_server()
    words = ["A=b", "-k", "a and not b", "it's", "", "$HOME", "*"]
    (job,) = lab.submit(words)["jobs"]
    recipe = lab.get(f"/jobs/{job['id']}/recipe")
    assert shlex.split(recipe["command"]) == words
    assert recipe["command"].startswith("'A=b' -k ") and recipe["command"].endswith("'$HOME' '*'")
    assert recipe["rerun"] == f"ci-farm retry --job {job['id']}"
