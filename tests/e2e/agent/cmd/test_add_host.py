"""`ci-farm add-host` prints a line, and `ci-agent join` is what that line runs."""

import shlex
import shutil
import socket
import subprocess

import pytest
import yaml

from lab import ROOT, TIMEOUT, Daemon
from tls import WRONG_PIN, certify


def paste(lab, line, *flags):
    """Runs the line in a shell, as a user who keeps the agent in a directory and needs no sudo."""
    script = f'sudo() {{ "$@"; }}; {line} {shlex.join(map(str, flags))}'
    return subprocess.run(["sh", "-c", script], text=True, capture_output=True, timeout=TIMEOUT,
                          env={**lab.env, "PATH": f"{lab.bin}:{lab.env['PATH']}"})


def start_joined(lab, directory, env):
    """Returns the attributes of its host device."""
    agent = Daemon([lab.bin / "ci-agent", "--config", directory / "agent.yml"], lab.env, directory)
    lab.agents.append(agent)
    agent.start()
    (device,) = agent.await_start(lambda: lab.cli_json("devices", env=env)["devices"], "the agent")
    return device["attrs"]


def start_pinned(lab):
    lab.start_server("--self-signed")
    return {"CI_FARM_FINGERPRINT": (lab.server.data / "fingerprint").read_text().strip()}


def join(lab, directory, *flags, token=None, url=None, **options):
    token = (lab.server.data / "enroll.token").read_text() if token is None else token
    return lab.call("ci-agent", "join", url or lab.url, "--into", directory, *flags, stdin=token,
                    **options)


def test_the_printed_line_adds_a_machine(lab):
    pinned, directory = start_pinned(lab), lab.dir / "it's here"
    (line,) = lab.cli("add-host", "--url", lab.url, env=pinned).stdout.splitlines()
    assert pinned["CI_FARM_FINGERPRINT"] in line and lab.token not in line

    pasted = paste(lab, line, "--into", directory, "--name", "gpu: #1", "--label", 'rack="a" 1')
    assert pasted.returncode == 0, pasted.stderr
    assert shlex.split(pasted.stdout.rpartition("with: ")[2])[-1] == str(directory / "agent.yml")
    assert (directory / "enroll.token").stat().st_mode & 0o777 == 0o600
    assert lab.cli_json("devices", env=pinned)["devices"] == []  # the check enrolled nothing
    attrs = start_joined(lab, directory, pinned)
    assert (attrs["host"], attrs["rack"]) == ("gpu: #1", '"a" 1')


@pytest.mark.plain_only("it ends with exec, so no leak check runs")
def test_root_gets_the_systems_directories_and_the_service(lab):
    """In namespaces where it is root and /etc is a test directory, with a fake of systemd."""
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode:
        pytest.skip("this machine forbids user namespaces")
    lab.start_server()
    prefix, etc = lab.dir / "prefix", lab.project
    starter = prefix / "libexec/ci-farm/start-agent-service"
    starter.parent.mkdir(parents=True)
    starter.write_text("#!/bin/sh\necho started && echo noted >&2\n")
    starter.chmod(0o755)
    (prefix / "bin").mkdir()
    agent = shutil.copy(lab.bin / "ci-agent", prefix / "bin")

    script = 'mount --bind "$0" /etc && umask 077 && exec "$@"'
    joined = subprocess.run(["unshare", "-Urm", "sh", "-c", script, etc, agent, "join", lab.url],
                            input=(lab.server.data / "enroll.token").read_text(), text=True,
                            capture_output=True, env=lab.env, timeout=TIMEOUT)
    assert (joined.returncode, joined.stderr) == (0, "noted\n")
    assert joined.stdout.endswith("/etc/ci-farm/agent.yml.\nstarted\n")
    assert {path.name: path.stat().st_mode & 0o777 for path in etc.rglob("*")} == {
        "ci-farm": 0o755, "agent.yml": 0o644, "enroll.token": 0o600}
    settings = yaml.safe_load((etc / "ci-farm/agent.yml").read_text())
    assert settings["data"] == "/var/lib/ci-farm/agent"


def test_the_line_names_the_server_as_other_machines_can(lab):
    pinned = start_pinned(lab)
    made = lab.cli_json("add-host", "--for", "2h", env=pinned)
    assert made["url"].lower() == lab.url.replace("127.0.0.1", socket.gethostname().lower())
    assert made["role"] == "enrol"
    assert made["expires_at"] - made["created_at"] == pytest.approx(2 * 3600 * 1000, abs=60_000)

    line = lab.cli("add-host", "--url", "https://[::1]:9/a", env=pinned).stdout
    assert " 'https://[::1]:9/a' " in line
    refused = lab.cli("add-host", "--url", "http://farm.test", env=pinned, status=2)
    assert "no fingerprint can be checked" in refused.stderr


def test_a_server_on_loopback_is_said_to_be_out_of_reach(lab):
    lab.start_server()
    assert "Only this machine can reach" in lab.cli("add-host").stderr
    lab.cli("add-host", env={"CI_FARM_TOKEN": lab.make_token("reader", "read")}, status=3)


def test_the_labs_authority_is_copied_to_where_the_service_can_read_it(lab):
    authority = certify(lab.dir, "authority")
    certificate, key = certify(lab.dir, "server", authority)
    lab.start_server("--tls-cert", certificate, "--tls-key", key)
    line = lab.cli("add-host", env={"CI_FARM_CA": str(authority[0])}).stdout.strip()
    assert paste(lab, line, "--into", lab.dir / "host", "--name", "one").returncode == 0
    moved = authority[0].rename(lab.dir / "moved.crt")
    assert start_joined(lab, lab.dir / "host", {"CI_FARM_CA": str(moved)})["host"] == "one"


def test_a_line_that_does_not_work_changes_nothing(lab):
    pin = ["--fingerprint", start_pinned(lab)["CI_FARM_FINGERPRINT"]]
    directory = lab.dir / "host"
    for flags, options, status, cause in [
        (["--fingerprint", WRONG_PIN], {}, 3, "does not have the fingerprint"),
        ([], {}, 3, "cannot verify the certificate"),
        (pin, {"token": "wrong"}, 3, "'ci-farm add-host' prints a line with a new one"),
        (pin, {"token": lab.token}, 3, "'ci-farm add-host' prints a line with a new one"),
        (pin, {"token": ""}, 2, "the token is empty"),
        ([*pin, "--label", "memory=1"], {}, 2, "memory"),
        ([*pin, "--name", "a\nb"], {}, 2, "one line"),
    ]:
        assert cause in join(lab, directory, *flags, status=status, **options).stderr
        assert not directory.exists()


def test_joining_keeps_the_other_settings_and_drops_the_last_servers_trust(lab):
    lab.start_server()
    before = (ROOT / "configs/agent.yml").read_text().replace("# fingerprint: ", "fingerprint: ")
    before = before.replace("  rack: a1\n", "  rack: a1\n\n  # old\n  row: 2\n")
    settings = lab.project / "agent.yml"
    settings.write_text(before)
    settings.chmod(0o640)
    join(lab, lab.project, "--label", "room=3")

    wanted = {**yaml.safe_load(before), "server": lab.url, "token_file": "enroll.token",
              "labels": {"room": "3"}}
    del wanted["fingerprint"], wanted["allow_http"]
    assert yaml.safe_load(settings.read_text()) == wanted
    assert settings.read_text().count("# ") == before.count("# ")
    assert settings.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", ["{server: old, grace: 1s}\n", "[a]\n", "a: [\n"])
def test_settings_that_cannot_be_edited_are_left_alone(lab, text):
    lab.start_server()
    settings = lab.project / "agent.yml"
    settings.write_text(text)
    assert str(settings) in join(lab, lab.project, status=2).stderr
    assert [path.read_text() for path in lab.project.iterdir()] == [text]
