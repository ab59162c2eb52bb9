"""The dashboard with real agents: what it shows, how it refreshes, and what it can change."""

from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import pytest

from dashboard import COUNTS, counts_of
from lab import wait_for

pytestmark = pytest.mark.plain_only("the page is the same in both builds")


def junit(lab, cases):
    """Returns a command that writes a JUnit report. Each case is a name and the element's body."""
    path = lab.dir / f"report-{len(list(lab.dir.iterdir()))}.xml"
    path.write_text("<testsuite>" + "".join(
        f"<testcase name={quoteattr(name)}>{body}</testcase>" for name, body in cases)
        + "</testsuite>")
    return f"cp '{path}' report.xml"


def report(lab, host, passed=0, failed=0, skipped=0):
    bodies = [""] * passed + ["<failure/>"] * failed + ["<skipped/>"] * skipped
    command = junit(lab, [(f"t{number}", body) for number, body in enumerate(bodies)])
    lab.run_job(command, where=f"type=host,host={host}", reports=["report.xml"])


def test_from_an_empty_farm_to_rates_that_round_down(lab, page):
    lab.start_server("--public")
    page.open(lab.url)
    assert f"ci-agent --server {lab.url} --token-file enroll.token" in page.text("#rates")
    lab.start_agent("clean", drivers=("pocl",))
    for host in ("nearly", "broken", "skips"):
        lab.start_agent(host)
    page.await_text("#runs", "ci-farm run")
    report(lab, "clean", passed=3, skipped=1)
    report(lab, "nearly", passed=2999, failed=1)
    report(lab, "broken", failed=2)
    report(lab, "skips", skipped=2)
    page.await_column("runs", "verdict", ["empty", "failed", "failed", "passed"])
    page.await_column("rates", "rate", ["0.0%", "99.9%", "no data", "100%", "no data"])

    rows = page.rows("rates")
    (pocl,) = [device for device in lab.devices() if device["attrs"]["type"] == "cpu"]
    assert [row["bar"] for row in rows] == ["0%", "96%", None, "100%", None]
    assert [rows[2][name] for name in ("identity", *COUNTS)] == [pocl["attrs"]["model"]] + [""] * 5
    assert {row["id"]: counts_of(row) for row in rows if row["passed"]} == {
        rate["device"]["id"]: rate["counts"] for rate in lab.get("/rates")["rates"]}


def test_the_page_keeps_focus_while_it_follows_a_run_and_names_an_outage(lab, page):
    page.expected_errors += ["net::ERR_", "status of 503"]
    lab.start_server("--public")
    lab.start_agent()
    page.open(lab.url)
    page.script("document.querySelector('[name=days]').focus();"
                "getSelection().selectAllChildren(document.querySelector('#rates .detail'))")
    gate = lab.gate()
    lab.submit(gate.script)
    page.await_column("rates", "state", ["busy"])
    gate.open()
    page.await_column("rates", "rate", ["100%"])
    kept = page.script("return [document.activeElement.name, getSelection().toString()]")
    assert kept == ["days", "agent #1 · host"]

    lab.server.stop()
    page.await_text("#connection-error",
                    "The server is unreachable; trying again. The data below is")
    assert (page.text("#connection"), page.column("rates", "rate")) == ("unreachable", ["100%"])
    lab.resume_server()
    page.await_text("#connection", "live")
    assert page.text("#connection-error") == ""


def test_drain_resume_cancel_and_retry(farm, page):
    page.sign_in(farm, "#/farm")
    page.confirm("Drain agent", note="new fans")
    page.await_column("hosts", "state", ["draining"])
    assert farm.get("/hosts")["hosts"][0]["order"]["note"] == "new fans"
    assert page.text("#hosts tr.group .tag") == "drained by admin"
    run = farm.submit("true")
    page.await_column("queue", "reason", [farm.get("/queue")["jobs"][0]["reason"]])

    page.follow("#queue td.run a")
    page.confirm(f"Cancel run {run['id']}")
    page.await_text("#heading", "cancelled")
    page.confirm(f"Retry run {run['id']}")
    page.await_text("#summary", "Retry of")
    retry = farm.get("/runs")["runs"][0]
    assert (page.text("#view h1"), retry["retry_of"]) == (f"Run {retry['id']}", run["id"])

    page.go("#/farm")
    page.confirm("Resume agent")
    assert farm.finish(retry)["verdict"] == "passed"
    page.go("#/devices/1")
    assert page.column("history", "reason")[:2] == ["by admin", "by admin · new fans"]
    page.go("#/runs?verdict=cancelled")
    assert page.column("runs", "id") == [run["id"]]


def test_new_known_and_flaky_are_distinguished_and_each_attempt_has_its_log(real, page):
    def run(commit, first, second):
        script = (f'echo "try $CI_FARM_ATTEMPT"; if [ $CI_FARM_ATTEMPT = 1 ]; '
                  f"then {junit(real, first)}; else {junit(real, second)}; fi")
        (real.dir / "regressions.sh").write_text(script)  # a baseline needs the same command
        suite = {"where": "type=host", "reports": ["report.xml"], "reruns": 1,
                 "expect": [{"test": "known", "result": "fail"}],
                 "run": f". {real.dir}/regressions.sh"}
        return real.finish(real.http("POST", "/api/v1/runs", {
            "project": "regressions", "branch": "main", "commit": commit * 40,
            "suites": {"unit": suite}}).json)

    def cases(*failing):
        return [(name, f'<failure message="{name} broke"/>' * (name in failing))
                for name in ("old", "fresh", "known", "shaky")]

    run("a", cases("old", "known"), cases("old", "known"))
    last = run("b", cases("old", "fresh", "known", "shaky"), cases("old", "fresh", "known"))
    page.open(f"{real.url}/#/runs/{last['id']}")
    assert dict(zip(page.all("#tests .name"), page.all("#tests .tag"))) == {
        "old": "already failing", "fresh": "new", "known": "known", "shaky": "flaky"}

    page.follow("#jobs a.name")
    page.await_text(".log-rows", "try 2")
    page.follow("#attempts .job a")
    page.await_text(".log-rows", "try 1")
    assert page.text("#rerun pre") == real.get(f"/jobs/{last['jobs'][0]['id']}/recipe")["rerun"]


def test_hostile_text_stays_text_in_every_view(lab, page):
    def hostile(number):
        return f"</option>\"'><img src=x onerror=alert({number})><script>&amp;" + "W" * 120

    host, project, branch, label, test, message, note, line = map(hostile, range(8))
    artifact = "<svg onload=alert(1)>.html"
    lab.start_server()
    lab.start_agent(host, "--label", f"rack={label}")
    (lab.project / "line").write_text(f"{line}\x1b]8;;javascript:alert(1)\x07link\u202e\n")
    (lab.project / artifact).write_text("<script>alert(1)</script>")
    command = junit(lab, [(test, f"<failure message={quoteattr(message)}/>")]) + "; cat line"
    run = lab.cli_json("run", "--where", "type=host", "--project", project, "--branch", branch,
                       "--commit", "c" * 40, "--report", "report.xml", "--artifact", "*.html",
                       "--env", f"A={label}", "--", "sh", "-c", command, status=1)
    lab.cli("drain", "1", "--note", note)
    job = run["jobs"][0]["id"]

    page.sign_in(lab, "#/")
    for address, *texts in [
        (f"#/?project={quote(project)}", host, project, branch, message),
        ("#/commits", host, project, branch),
        (f"#/runs?project={quote(project)}", project, branch),
        (f"#/runs/{run['id']}", host, project, branch, test, message),
        ("#/tests?match=img", test, project),
        ("#/tests?text=img", test, message),
        ("#/tests/1", test, host, message),
        ("#/farm", host, note),
        ("#/devices/1", host, label, note),
        (f"#/jobs/{job}", host, label, test, message, artifact, f"{line}link\ufffd"),
    ]:
        page.go(address)
        wait_for(lambda: all(text in page.all("#view")[0] for text in texts), address)
        assert page.all("#view :is(img:not(#badge *), script, [onerror], [onload])") == []
        assert page.all("#view a[href]:not([href^='#/'], [href^='api/v1/'])") == []
        for width in (320, 800, 1280):
            page.set_screen(width)
            assert not page.overflows(), (address, width)

    (link,) = page.all("#artifacts td a", "href")
    reply = lab.http("GET", link.removeprefix(lab.url))
    assert reply.body == b"<script>alert(1)</script>"
    assert reply.headers["Content-Disposition"].startswith("attachment")
    policy = lab.http("GET", "/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
