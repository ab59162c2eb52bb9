"""Which interpreter runs a job's script, and that no failure inside the script is hidden."""

import subprocess
import sys

import pytest

from agent_helpers import await_clean, restart

CRASH = "ulimit -c 0; sh -c 'kill -SEGV $$'"
SHELL_LINES = ["", "#!\n", "#!/bin/bash\n", "#! /bin/bash -u\n", "#!/usr/bin/env bash\n",
               "#!/usr/bin/env -S bash -eu\n", "#!/usr/bin/env -u X A=1 bash\n", "#!/bin/sh\n",
               "#!/usr/bin/env sh\n", "#!/bin/bash --noprofile -\n", "#!/bin/bash # a comment\n",
               "#!/usr/bin/env -Sbash -u\n"]


def results(lab, scripts):
    """Returns the verdict and the log of each script."""
    runs = {script: lab.submit(script) for script in scripts}
    jobs = {script: lab.finish(run)["jobs"][0] for script, run in runs.items()}
    return {script: (job["verdict"], lab.log(job).decode()) for script, job in jobs.items()}


def test_a_failed_line_or_pipe_ends_a_shell_script(farm):
    bodies = {"true | cat": "passed", "false": "failed", "false | cat": "failed",
              f"{CRASH} | tee log": "crashed"}
    expected = {f"{line}{body}\necho reached\n": verdict
                for line in SHELL_LINES for body, verdict in bodies.items()}
    for script, (verdict, log) in results(farm, expected).items():
        assert (verdict, "reached" in log) == (expected[script], verdict == "passed"), script


def test_a_script_gets_its_interpreter_and_its_options(farm):
    python = sys.executable
    expected = {
        "set -o pipefail; a=(x y); echo ${a[1]}": "y\n",
        "#!/bin/bash +e\nfalse\necho on": "on\n",
        "#!/bin/bash -euo pipefail\n[[ $- == *u* ]] && echo strict": "strict\n",
        "set +o pipefail; yes | head -1": "y\n",
        "#!/bin/dash\necho ${BASH_VERSION-dash} $-": "dash e\n",
        f"#!{python} -O\nprint(__debug__)": "False\n",
        f"\n  #!{python}\nimport sys; print(repr(sys.stdin.read()))": "''\n",
        f"#!/usr/bin/env -S A='b c' {python}\nimport os; print(os.environ['A'])": "b c\n",
        "#!/usr/bin/awk -f\nBEGIN { print 6 * 7 }": "42\n",
        "\ufeff#!/usr/bin/env bash\r\nif true; then\r\n  echo crlf\r\nfi\r\n": "crlf\n",
        "cd .\r\necho crlf\r\n": "crlf\n",
        "cat <<END\nkept\r\nEND": "kept\r\n",
    }
    assert results(farm, expected) == {key: ("passed", log) for key, log in expected.items()}
    await_clean(farm.agents[0])


def test_a_script_may_be_longer_than_an_argument(farm):
    padding = ": padding padding padding\n" * 20000
    found = results(farm, [f"{padding}echo end", f"{padding}false | cat\necho end"])
    assert list(found.values()) == [("passed", "end\n"), ("failed", "")]


@pytest.mark.parametrize("line", ["/opt/absent/python9", "/usr/bin/env python9"])
def test_a_missing_interpreter_is_named(farm, line):
    job = farm.run_job(f"#!{line}\nprint(1)")
    assert job["verdict"] == "failed"
    assert "python9' was not found on the host" in job["reason"] and "#! line" in job["reason"]


@pytest.mark.plain_only
def test_a_host_without_bash_uses_sh(farm):
    hide = ["unshare", "-Urm", "sh", "-ec", 'mount --bind /dev/null /bin/bash; exec "$@"', "sh"]
    if subprocess.run([*hide, "true"]).returncode:
        pytest.skip("this system forbids mounts in a user namespace")
    farm.agents[0].argv[:0] = hide
    restart(farm, farm.agents[0])
    found = results(farm, ["echo $0; false; echo on", "#!/bin/sh\nfalse\necho on"])
    assert list(found.values()) == [("failed", "/bin/sh\n"), ("failed", "")]


@pytest.mark.plain_only
def test_a_failed_pipe_in_the_setup_script_is_an_infrastructure_error(lab):
    (lab.dir / "setup.sh").write_text("false | cat\nexport READY=1\n")
    lab.start_server()
    lab.start_agent("agent", "--setup", lab.dir / "setup.sh")
    job = lab.run_job("true", retries=0)
    assert job["verdict"] == "infra" and "setup.sh failed with status 1" in job["reason"]
