"""The commands of ci-farm, used as a script would use them."""

import json
import re
import signal
import stat

import pytest

from lab import TIMEOUT, wait_for

ON_HOST = ("--where", "type=host")
NO_LOGIN = {"CI_FARM_URL": None, "CI_FARM_TOKEN": None}
JOB_FILE = """\
project: mylib
env: {SHARED: top, KEPT: top}
suites:
  good:
    where: type=host
    env: {OWN: good}
    run: echo $SHARED $KEPT $OWN
  bad:
    where: type=host
    run: exit 7
  nowhere:
    where: type=gpu
    wait: 0s
    run: echo $SHARED $KEPT
"""


def verdicts(run):
    return {job["suite"]: job["verdict"] for job in run["jobs"]}


def commands(lab):
    return re.findall(r"^  ([a-z]+)  ", lab.cli("--help").stdout, re.MULTILINE)


def test_help_and_version(lab):
    assert {"up", "login", "run", "wait", "show", "logs", "cancel", "retry", "devices", "rates",
            "diagnose", "secret"} < set(commands(lab))
    version = lab.cli("--version").stdout
    assert re.fullmatch(r"ci-farm \d+\.\d+\.\d+\n", version)
    for command in commands(lab):
        text = lab.cli(command, "--help").stdout
        assert text.startswith(f"Usage: ci-farm {command} ") and "--json" in text
        assert lab.cli_json(command, "--version")["version"] == version.split()[1]
    for program in ("ci-server", "ci-agent"):
        assert lab.call(program, "--help").stdout.startswith(f"Usage: {program} ")
        assert lab.call(program, "--version").stdout == version.replace("ci-farm", program)


def test_an_error_is_one_json_document_too(lab):
    lab.start_server()
    for words in [[command, "--json", "--frobnicate"] for command in commands(lab)] + [
            ["--json", "show", 7], ["frobnicate", "--json"], ["run", "--json"],
            ["show", "--frobnicate", "--json"]]:
        result = lab.cli(*words, status=2)
        assert result.stderr == f"ci-farm: {json.loads(result.stdout)['error']}\n"


def test_arguments_reach_the_command_unchanged(farm):
    words = ["", "two words", "$HOME", "*", "'\"\\", "--json", "--", "a\nb", "007", "1e3", "é☃"]
    run = farm.cli_json("run", *ON_HOST, "--", "/usr/bin/printf", "%s\\0", *words)
    assert (run["project"], verdicts(run)) == ("project", {"printf": "passed"})
    assert farm.log(run["jobs"][0]).decode().split("\0") == words + [""]


def test_flags_name_the_run_and_set_its_environment(farm):
    run = farm.cli_json("run", *ON_HOST, "--project", "p", "--suite", "s", "--branch", "b",
                        "--commit", "c0ffee", "--env", "A=1=2", "--env", "B=", "--",
                        "sh", "-c", 'echo "$A,${B-unset},$CI_FARM_COMMIT"')
    assert (run["project"], run["branch"], run["commit"]) == ("p", "b", "c0ffee")
    assert verdicts(run) == {"s": "passed"}
    assert farm.log(run["jobs"][0]) == b"1=2,,c0ffee\n"


def test_exit_statuses(farm):
    for verdict, status, words in [
            ("passed", 0, ["--", "true"]),
            ("failed", 1, ["--", "sh", "-c", "exit 3"]),
            ("crashed", 1, ["--", "sh", "-c", "ulimit -c 0; kill -SEGV $$"]),
            ("timeout", 1, ["--timeout", "0.1s", "--", "sleep", "600"]),
            ("empty", 1, ["--report", "r.xml", "--", "sh", "-c", "echo '<testsuite/>' >r.xml"])]:
        run = farm.cli_json("run", *ON_HOST, *words, status=status)
        assert (run["state"], run["verdict"]) == ("done", verdict)
        assert farm.cli("wait", run["id"], status=status).stdout.endswith(f": {verdict}\n")
        assert farm.cli_json("show", run["id"])["verdict"] == verdict


def test_a_job_file_and_the_choice_of_suites(farm):
    (farm.project / "farm.yml").write_text(JOB_FILE)
    run = farm.cli_json("run", status=1)
    assert run["project"] == "mylib"
    assert verdicts(run) == {"good": "passed", "bad": "failed", "nowhere": "expired"}
    assert verdicts(farm.cli_json("run", "good")) == {"good": "passed"}
    assert verdicts(farm.cli_json("run", "nowhere", status=3)) == {"nowhere": "expired"}
    assert farm.cli("run", "ugly", status=2).stderr.startswith(
        "ci-farm: farm.yml has no suite 'ugly'; choose good, bad or nowhere")


def test_flags_override_the_job_file(farm):
    (farm.project / "other.yml").write_text(JOB_FILE.replace("    wait: 0s\n", ""))
    run = farm.cli_json("run", "-f", "other.yml", "good", "nowhere", *ON_HOST,
                        "--project", "renamed", "--env", "SHARED=flag", "--env", "OWN=flag")
    assert run["project"] == "renamed"
    assert [farm.log(job) for job in run["jobs"]] == [b"flag top flag\n", b"flag top\n"]


def test_an_error_in_a_job_file_names_its_line(lab):
    lab.start_server()
    assert "name a job file with -f" in lab.cli("run", status=2).stderr
    for line, culprit in [("    timeuot: 5m", "did you mean"), ("    timeout: soon", "soon"),
                          ("    where: memory>=lots", "lots"), ("\twhere: tab", "tab")]:
        (lab.project / "farm.yml").write_text(f"suites:\n  unit:\n    run: make\n{line}\n")
        (message,) = lab.cli("run", status=2).stderr.splitlines()
        assert message.startswith("ci-farm: farm.yml:4") and culprit in message
    assert lab.get("/runs")["runs"] == []


def test_detach_show_cancel_and_wait(farm):
    words = ("run", "--detach", *ON_HOST, "--", "sh", "-c", f"echo held; {farm.gate().script}")
    run = farm.cli_json(*words)
    farm.await_log(run["jobs"][0], b"held")
    queued = int(re.fullmatch(r"Run (\d+) is submitted; follow it with 'ci-farm wait \1'.\n",
                              farm.cli(*words).stdout)[1])
    shown = farm.cli("show", queued).stdout
    assert farm.get(f"/runs/{queued}")["jobs"][0]["reason"] in shown
    assert shown.endswith(f"Run {queued}: queued\n")

    assert farm.cli("cancel", queued).stdout == f"Run {queued} is cancelled.\n"
    assert farm.cli_json("cancel", run["id"])["verdict"] == "cancelled"
    assert farm.cli_json("wait", run["id"], status=3)["verdict"] == "cancelled"
    done = farm.run_job("true")["run"]
    assert farm.cli("cancel", done).stdout == f"Run {done} had already ended: passed.\n"


def test_ctrl_c_leaves_the_run_and_says_so(farm):
    gate = farm.gate()
    child = farm.spawn("ci-farm", "run", *ON_HOST, "--", "sh", "-c", gate.script, text=True)
    assert child.stdout.readline() == "Run 1: project\n"
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=TIMEOUT)[1] == (
        "\nRun 1 continues on the server. Follow it with 'ci-farm wait 1', "
        "or stop it with 'ci-farm cancel 1'.\n")
    assert child.returncode == 130
    gate.open()
    farm.cli("wait", 1)


def test_run_survives_a_restart_of_the_server(farm):
    gate = farm.gate()
    child = farm.spawn("ci-farm", "run", "--json", *ON_HOST, "--", "sh", "-c", gate.script,
                       text=True)
    assert child.stderr.readline() == "Run 1: project\n"
    farm.server.stop(signal.SIGKILL)
    assert any("lost the server; trying again" in line for line in child.stderr)
    gate.open()
    farm.resume_server()
    assert json.loads(child.stdout.read())["verdict"] == "passed"
    assert child.wait(TIMEOUT) == 0
    assert len(farm.get("/runs")["runs"]) == 1


def test_devices(lab):
    lab.start_server()
    assert lab.cli("devices").stdout.startswith("No agent has joined the farm yet")
    agent = lab.start_agent("bench", "--label", "rack=3")
    (device,) = lab.cli_json("devices")["devices"]
    assert (device["state"], device["attrs"]["rack"]) == ("idle", "3")
    agent.stop()
    wait_for(lambda: not lab.is_online("bench"), "the agent to leave")
    heading, row = [line.split() for line in lab.cli("devices").stdout.splitlines()[:2]]
    assert heading[:3] == ["ID", "HOST", "TYPE"]
    assert (row[:3], row[-1]) == ([str(device["id"]), "bench", "host"], "offline")


def test_rates_and_their_filters(farm):
    assert farm.cli("rates").stdout == "No results match.\n"
    farm.run_job("true", project="a&b c")
    farm.run_job("false", project="a&b c")
    farm.cli("run", *ON_HOST, "--suite", "unit", "--branch", "topic", "--", "true")

    def rates(*flags):
        return [(rate["counts"]["passed"], rate["counts"]["failed"], rate["pass_rate"])
                for rate in farm.cli_json("rates", *flags)["rates"]]

    assert rates() == rates("--days", 2) == [(2, 1, pytest.approx(2 / 3))]
    assert rates("--project", "a&b c") == rates("--suite", "main") == [(1, 1, 0.5)]
    assert rates("--branch", "topic") == [(1, 0, 1)]
    assert rates("--project", "a&b c", "--suite", "unit") == []
    assert farm.cli("rates").stdout.split()[-6:] == ["66.6%", "2", "1", "0", "0", "0"]


def test_login_is_saved_and_is_sent_only_to_its_own_server(lab):
    lab.start_server()
    env = {**NO_LOGIN, "XDG_CONFIG_HOME": str(lab.dir / "config")}
    output = lab.cli("login", lab.url + "/", stdin=f" {lab.token}\r\n", env=env).stdout
    assert output == f"Logged in to {lab.url}.\n"
    assert lab.cli_json("login", lab.url, stdin=lab.token, env=env) == {"url": lab.url}
    saved = lab.dir / "config" / "ci-farm" / "login.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert lab.cli_json("devices", env=env)["devices"] == []

    other_name = lab.url.replace("127.0.0.1", "127.1")  # the same address in another form
    refused = lab.cli("devices", env={**env, "CI_FARM_URL": other_name}, status=3)
    assert "a token is needed" in refused.stderr
    lab.cli("devices", env={**env, "CI_FARM_TOKEN": "wrong"}, status=3)
    saved.write_text("{")
    assert "remove the file" in lab.cli("devices", env=env, status=2).stderr


def test_selftest_runs_on_each_device(lab):
    lab.start_server()
    lab.start_agent(drivers=["oclgrind"])
    run = lab.cli_json("selftest")
    types = sorted(job["device"]["attrs"]["type"] for job in run["jobs"])
    assert (run["verdict"], types) == ("passed", ["emulated", "host"])
    assert all(job["counts"]["passed"] > 0 for job in run["jobs"])


def test_a_device_must_match_every_where_flag(lab):
    lab.start_server()
    for name, rack in [("a", "1"), ("b", "2"), ("c", "2")]:
        lab.start_agent(name, "--label", f"rack={rack}")
    run = lab.cli_json("run", "--no-source", "--each", "device", "--where", "rack=2",
                       "--where", "host!=c", "--where", "type=host", "--", "true")
    assert [job["device"]["attrs"]["host"] for job in run["jobs"]] == ["b"]


def test_a_pass_that_took_a_second_try_says_so(farm):
    (farm.project / "both").write_text(
        '<testsuite tests="1">'  # the total shows that both cases are one test
        '<testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>')
    result = farm.cli("run", "--where", "type=host", "--report", "r.xml", "--",
                      "cp", "both", "r.xml")
    assert "1 test passed, 1 of them flaky." in result.stdout


def test_flaky_passes_do_not_crowd_out_a_failure(farm):
    run = farm.submit("""
        echo '<testcase name="a"><flakyFailure/></testcase>' > r.xml
        [ $CI_FARM_SHARD != 9 ]""", shards=10, reports=["r.xml"])
    shown = farm.cli("wait", run["id"], status=1).stdout
    assert shown.index("The command exited with status 1") < shown.index("of them flaky")
    assert "The reasons of 2 more jobs are in --json." in shown


def test_a_waiting_run_says_when_its_reason_changes(lab):
    lab.start_server()
    run = lab.submit("true", where="model=none")
    waiting = lab.spawn("ci-farm", "wait", run["id"], text=True)
    assert any("No agent has joined" in line for line in iter(waiting.stdout.readline, ""))
    lab.start_agent()
    assert "No device has ever met model=none" in waiting.stdout.readline()
