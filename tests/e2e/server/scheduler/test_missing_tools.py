"""A host that lacks a tool neither fails a run nor takes its jobs."""

import pytest


@pytest.fixture
def hosts(lab):
    """Only the host "equipped" has the command make-tiles and the Python module tiles."""
    tools = lab.dir / "tools"
    tools.mkdir()
    (tools / "make-tiles").write_text("#!/bin/sh\n")
    (tools / "make-tiles").chmod(0o755)
    (tools / "tiles.py").write_text("")
    (tools / "python3").write_text(f'#!/bin/sh\nPYTHONPATH={tools} exec /usr/bin/python3 "$@"\n')
    (tools / "python3").chmod(0o755)
    lab.start_server()
    lab.start_agent("bare", "--host-slots", "1")
    lab.start_agent("equipped", "--host-slots", "1", env={"PATH": f"{tools}:/usr/bin:/bin"})
    return lab


@pytest.mark.parametrize("command, named", [
    ("make-tiles", "make-tiles"), (["make-tiles"], "make-tiles"), ("python3 -m tiles", "tiles")],
    ids=["script", "arguments", "module"])
def test_shards_move_to_the_host_that_has_the_tool(hosts, command, named):
    run = hosts.finish(hosts.submit(command, shards=8, each="one"))
    assert run["verdict"] == "passed"
    assert {job["device"]["attrs"]["host"] for job in run["jobs"]} == {"equipped"}
    assert sum(job["attempts"] for job in run["jobs"]) == 9
    assert all(rate["counts"]["failed"] == 0 for rate in hosts.get("/rates")["rates"])

    (finding,) = hosts.cli_json("explain", run["id"])["findings"]
    assert (finding["kind"], finding["hosts"]) == ("missing-module", ["bare"])
    assert named in finding["text"]
    assert "It is missing on the host bare." in hosts.cli("explain", run["id"]).stdout


def test_a_command_that_is_missing_everywhere_fails_the_job(hosts):
    run = hosts.finish(hosts.submit("make-tlies", shards=4, each="one"))
    assert [job["verdict"] for job in run["jobs"]] == ["failed"] * 4
    (finding,) = hosts.cli_json("explain", run["id"])["findings"]
    assert sorted(finding["hosts"]) == ["bare", "equipped"]


@pytest.mark.parametrize("script", [
    "make-tlies || true; exit 1",
    "make-tlies || true; python3 -c 'assert 1 == 2, \"wrong sum\"'",
    "python3 -c 'import tlies' || true; python3 -c 'assert 1 == 2, \"wrong sum\"'"])
def test_a_missing_tool_that_the_script_tolerates_excuses_no_later_failure(hosts, script):
    job = hosts.run_job(script, each="one")
    assert (job["verdict"], job["attempts"]) == ("failed", 1)
    if "assert" in script:
        assert "wrong sum" in hosts.cli("explain", job["id"]).stdout


def test_a_failed_test_is_not_tried_elsewhere(hosts):
    job = hosts.run_job("echo 1..1; echo not ok 1 - sum; make-tlies", each="one")
    assert (job["verdict"], job["attempts"]) == ("failed", 1)
