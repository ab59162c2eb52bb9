"""Watching a run and listing files transfer only the data that is needed."""

import json

from scripted_agent import ScriptedAgent


def test_a_watcher_gets_only_the_jobs_that_changed(lab):
    lab.start_server()
    agent = ScriptedAgent(lab)
    agent.poll()
    other = lab.submit("true", where="type=gpu")["jobs"][0]["id"]
    run = lab.submit("true", shards=150)
    ids = [job["id"] for job in run["jobs"]]

    def changes(query):
        answer = lab.get(f"/runs/{run['id']}?{query}")
        return [job["id"] for job in answer["jobs"]], answer

    listed, first = changes("since=0")
    assert listed == ids and changes(f"since={first['position']}")[0] == []

    done = agent.take()[0]
    outcome = {"ending": "exited", "exit_status": 0, "report": "not_expected"}
    lab.http("POST", f"/api/v1/agent/attempts/{done['attempt_id']}/finish", outcome,
             {"CI-Farm-Attempt-Token": done["token"]}, agent.token)
    listed, second = changes(f"since={first['position']}")
    assert listed == [done["job_id"], ids[100]]  # the agent has 100 slots
    assert (second["jobs_done"], second["job_count"]) == (1, 150)

    listed, answer = changes(f"since=now&also={ids[-1]},{other}")
    assert listed == [ids[-1]] and "is busy" in answer["jobs"][0]["reason"]
    assert lab.http("GET", f"/api/v1/runs/{run['id']}?since=now&also=x").status == 400

    lab.server.stop()
    lab.resume_server()
    assert changes(f"since={second['position']}")[0] == ids
    lab.cli("cancel", run["id"])
    listed, last = changes("since=now")
    assert (listed, last["verdict"]) == (ids, "cancelled") and "position" not in last


def test_a_list_of_several_pages_and_jobs_is_printed_whole(farm):
    script = "mkdir out; cd out; seq $((CI_FARM_SHARD ? 1 : 5100)) | xargs touch"
    run = farm.finish(farm.submit(script, shards=2, artifacts="out", reports="none"))
    expected = [{"out", *(f"out/{n + 1}" for n in range(count))} for count in (5100, 1)]
    listed = json.loads(farm.cli("artifacts", run["id"], "--json").stdout)["artifacts"]
    assert [{file["path"] for file in bundle["files"]} for bundle in listed] == expected
    heading, *rows = farm.cli("artifacts", run["id"]).stdout.splitlines()
    assert heading.split() == ["JOB", "SIZE", "PATH"] and len(rows) == 5103
    assert {row.index("out") for row in rows} == {heading.index("PATH")}
    assert farm.cli_json("artifacts", run["id"], "--reports") == {"reports": []}
