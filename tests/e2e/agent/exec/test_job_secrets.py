"""Secrets appear in the job's environment, and nowhere else on the agent or in its uploads."""

import signal

import pytest

TOKEN = "tok<en&\"0123456789>"
KEY = "first-line-of-key\nsecond-line-of-key"
WRITE_REPORT = r"""
import os
from xml.sax.saxutils import escape, quoteattr
token, key = os.environ["TOKEN"], os.environ["KEY"]
long = quoteattr("x" * 1010 + token)
print(f'''<testsuite>
<testcase name={quoteattr(f"t[{token}]")}><failure message={long}>{escape(key)}</failure></testcase>
<testcase name={quoteattr(f"t[{key}]")}><system-out><![CDATA[{token}]]></system-out></testcase>
</testsuite>''', file=open("r.xml", "w"))
"""


def set_secrets(lab, **secrets):
    for name, value in secrets.items():
        lab.cli("secret", "set", name, "--project", "test", stdin=value)


def test_secrets_reach_the_job_and_no_file_or_log(farm):
    set_secrets(farm, TOKEN=TOKEN, KEY=KEY)
    gate = farm.gate()
    run = farm.submit(
        f"""echo "$TOKEN" | wc -c; echo "$KEY"; echo "$KEY" | tac | cat -n
        printf 'live: %.9s' "$TOKEN"; {gate.script}; echo "${{TOKEN#?????????}}"; printf tok""",
        secrets=["TOKEN", "KEY"])
    start = f"{len(TOKEN) + 1}\n***\n     1\t***\n     2\t***\nlive: ".encode()
    assert farm.await_log(run["jobs"][0], b"live: ") == start
    (agent,) = farm.agents
    for path in [agent.log, *agent.data.rglob("*")]:
        text = path.read_bytes() if path.is_file() else b""
        assert b"0123456789>" not in text and b"line-of-key" not in text, path

    agent.stop(signal.SIGKILL)
    agent.start()
    gate.open()
    (job,) = farm.finish(run)["jobs"]
    assert farm.log(job) == start + b"***\ntok"
    assert farm.log(farm.run_job('echo "${TOKEN-unset}"')) == b"unset\n"


def test_secrets_are_masked_in_results_and_raw_reports(farm):
    set_secrets(farm, TOKEN=TOKEN, KEY=KEY)
    job = farm.run_job(["/usr/bin/python3", "-c", WRITE_REPORT], secrets=["TOKEN", "KEY"],
                       reports=["r.xml"])
    tests = farm.get(f"/jobs/{job['id']}/tests")["tests"]
    assert [test["status"] for test in tests] == ["failed", "passed"]
    assert all(test["name"].startswith("t[***]") for test in tests)
    (failure,) = farm.get(f"/jobs/{job['id']}/failures")["tests"]
    assert failure["message"] == "x" * 1010 + "***" and "***" in failure["detail"]
    raw = farm.http("GET", f"/api/v1/jobs/{job['id']}/reports/file?path=r.xml").body
    assert raw.count(b"***") == 5 and b"0123" not in raw and b"of-key" not in raw


PRINT_QUOTED = """
import json, os, subprocess
value = os.environ["ODD"]
for text in (repr(value), repr(value + "'\\""), repr(value.encode()), json.dumps(value),
             json.dumps(value, ensure_ascii=False)):
    print(text, repr(text), json.dumps(text), sep="\\n", flush=True)
subprocess.run(["bash", "-xc", ': "$ODD"'])
"""


@pytest.mark.parametrize("odd", ["\\", '"', "'", "'\"\\", "é", "\U0001f511 <&>", "a\tb"])
def test_secrets_are_masked_when_printed_as_quoted_strings(farm, odd):
    set_secrets(farm, ODD=f"HEAD{odd}TAIL")
    lines = farm.log(farm.run_job(["/usr/bin/python3", "-c", PRINT_QUOTED], secrets=["ODD"]))
    assert [line.count(b"***") for line in lines.splitlines()] == [1] * 16, lines
    assert b"HEAD" not in lines and b"TAIL" not in lines


def test_pytest_reveals_no_secret_in_a_failed_comparison(farm):
    set_secrets(farm, ODD="HEAD\"a'ss\\w<o>&rd-TAIL")
    job = farm.run_job("""
        printf 'import os\\ndef test_it(): assert os.environ["ODD"] == "x"' > test_it.py
        /usr/bin/python3 -m pytest --junitxml r.xml""", secrets=["ODD"], reports=["r.xml"])
    assert job["counts"]["failed"] == 1
    for route in ("log", "failures", "reports/file?path=r.xml"):
        text = farm.http("GET", f"/api/v1/jobs/{job['id']}/{route}").body
        assert b"***" in text and b"HEAD" not in text and b"TAIL" not in text, text


def test_a_secret_that_is_a_word_of_the_report_changes_no_verdict(farm):
    set_secrets(farm, WORD="failure")
    report = '<testsuite><testcase name="a"><failure message="a failure"/></testcase></testsuite>'
    job = farm.run_job(f"echo '{report}' | tee a.xml | iconv -t utf-16 > b.xml", secrets=["WORD"],
                       reports=["*.xml"])
    failures = farm.get(f"/jobs/{job['id']}/failures")["tests"]
    assert [test["message"] for test in failures] == ["a ***", "a ***"]
    assert [file["path"] for file in farm.get(f"/jobs/{job['id']}/reports")["files"]] == ["a.xml"]


PRINT_ENCODED = """
import base64, json, os, subprocess, urllib.parse
login = json.loads(os.environ["LOGIN"])
token = login["token"]
print(login, urllib.parse.quote(token), urllib.parse.urlencode({"t": token}), sep="\\n")
print(base64.urlsafe_b64encode(token.encode()).decode(), flush=True)
subprocess.run('echo "$LOGIN" | base64', shell=True)
"""


def test_secrets_are_masked_in_base64_in_urls_and_as_json_fields(farm):
    token = "maple 5Hd20/harbour?>~ and enough to be wrapped"
    set_secrets(farm, LOGIN=f'{{\n  "user": "bot",\n  "token": "{token}"\n}}')
    job = farm.run_job(["/usr/bin/python3", "-c", PRINT_ENCODED], secrets=["LOGIN"])
    assert farm.log(job) == b"{'user': 'bot', 'token': '***'}\n***\nt=***\n***\n***\n"


@pytest.mark.parametrize("script, name", [
    ('{ head -c 65530 /dev/zero; echo "$TOKEN"; } > out/core', "out/core"),
    ('echo "bot:$TOKEN" | base64 > out/header', "out/header"),
    ('ln -s "/run/$TOKEN" out/link', "out/link"),
    ('touch "out/$TOKEN.log"', "out/***.log")])
def test_an_artifact_with_a_secret_is_not_uploaded_and_fails_the_job(farm, script, name):
    set_secrets(farm, TOKEN=TOKEN, SHORT="hunter2")
    job = farm.run_job(f'mkdir out; echo "$SHORT" > out/kept; {script}', artifacts=["out"],
                       secrets=["TOKEN", "SHORT"])
    assert job["verdict"] == "failed" and f"artifact {name} contains a secret" in job["reason"]
    files = farm.get(f"/jobs/{job['id']}/artifacts")["files"]
    assert [file["path"] for file in files] == ["out", "out/kept"]


def test_the_job_fails_if_all_its_artifacts_have_a_secret(farm):
    set_secrets(farm, TOKEN=TOKEN)
    job = farm.run_job('for i in $(seq 100); do echo "$TOKEN" > $i.env; done', artifacts=["*.env"],
                       secrets=["TOKEN"])
    assert job["verdict"] == "failed"
    assert "artifacts 1.env, 10.env" in job["reason"] and "more contain secrets" in job["reason"]
