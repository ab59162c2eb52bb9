"""Commit statuses and announcements are retried, stay in order, and survive a crash."""

import json
import signal

from forges import TOKEN, Project, Repository, sign
from lab import wait_for
from scripted_agent import ScriptedAgent

ACCEPTED = (201, {}, b"{}")


def push_and_cancel(lab, repository, project):
    project.send_push(commit := repository.push())
    lab.cli("cancel", project.await_run(commit)["id"], status=None)
    return commit


def await_undelivered(project, text):
    return wait_for(lambda: [each for each in project.show()["undelivered"]
                             if text in each["cause"]], text)[0]


def test_statuses_keep_their_order_through_an_outage_and_a_crash(lab, service):
    lab.start_server()
    repository = Repository(lab)
    project = Project(lab, repository.url, service=service)
    service.answer = lambda request: (502, {}, b"Bad Gateway")
    stuck = push_and_cancel(lab, repository, project)
    assert not await_undelivered(project, "status 502: Bad Gateway")["abandoned"]

    service.answer = lambda request: (500, {}, b"") if stuck in request.path else ACCEPTED
    other = push_and_cancel(lab, repository, project)
    assert service.await_states(other, 2) == ["pending", "error"]
    lab.server.stop(signal.SIGKILL)
    assert {json.loads(each.body)["state"] for each in service.refused} == {"pending"}

    answers = [(403, {"Retry-After": 1}, b"You have exceeded a secondary rate limit")]
    service.answer = lambda request: answers.pop() if answers else ACCEPTED
    lab.resume_server()
    assert service.await_states(stuck, 2) == ["pending", "error"]
    assert "target_url" not in service.await_bodies(stuck, 2)[0]
    wait_for(lambda: project.show()["undelivered"] == [], "an empty outbox")


def test_a_permanently_refused_message_is_dropped_and_shown(lab, service):
    lab.start_server()
    repository = Repository(lab)
    project = Project(lab, repository.url, service=service)
    answers = [(307, {"Location": service.url + "/moved"}, TOKEN.encode()),
               (401, {}, b'{"message": "Bad credentials"}')]
    service.answer = lambda request: answers.pop() if answers else ACCEPTED
    push_and_cancel(lab, repository, project)
    assert await_undelivered(project, "status 307")["abandoned"]
    shown = lab.cli("project", "show", "mylib").stdout
    assert 'gave up after status 401: {"message": "Bad credentials"}' in shown
    assert TOKEN not in shown + lab.server.await_log("status 307")
    assert (len(service.refused), service.accepted) == (2, [])


def test_finished_runs_and_quarantined_devices_are_announced(lab, service):
    lab.start_server("--announce-url", service.url + "/lab", "--url", "http://farm.invalid")
    added = lab.cli_json("project", "add", "mylib", "--announce-url-file", "-",
                         stdin=service.url + "/team")
    assert added["announces_to"] == service.url
    for project in ("mylib", "other"):
        run = lab.http("POST", "/api/v1/runs", {
            "project": project, "branch": "<!channel>", "suites": {"a": {"run": "true"}}}).json
        lab.cli("cancel", run["id"], status=None)
    agent = ScriptedAgent(lab)
    for state in ("held", "fit", "sick", "fit"):
        agent.report_health(state, "its canary failed" if state == "sick" else None)

    events = service.await_bodies("/lab", 4)
    assert [each["event"] for each in events] == [
        "run.finished", "run.finished", "device.fenced", "device.recovered"]
    assert events[2]["text"] == "scripted on scripted (device 1) is quarantined: its canary failed"
    (ours,) = service.await_bodies("/team", 1)
    assert ours["text"] == (
        "mylib, run 1 on &lt;!channel&gt;: Cancelled http://farm.invalid/#/runs/1")
    assert (ours["run"]["id"], ours["run"]["verdict"]) == (1, "cancelled")
    secrets = {"/team": added["announce_secret"],
               "/lab": (lab.server.data / "announce.secret").read_text().strip()}
    assert len(service.accepted) == 5
    for each in service.accepted:
        assert each.headers["CI-Farm-Signature"] == "sha256=" + sign(secrets[each.path], each.body)
