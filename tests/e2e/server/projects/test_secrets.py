"""The server stores secrets encrypted, and sends them only to the suites that name them."""

import signal
import stat

import pytest

from scripted_agent import ScriptedAgent

VALUE = "first-line-of-the-secret\nsecond-line-é\n"


def set_secret(lab, name, value, project="mylib", **options):
    return lab.cli("secret", "set", name, "--project", project, stdin=value, text=False, **options)


def submit(lab, names, **run):
    suite = {"where": "type=host", "run": "true", "secrets": names}
    return lab.http("POST", "/api/v1/runs", {"project": "mylib", "suites": {"a": suite}, **run})


def test_a_secret_is_encrypted_and_reaches_only_the_suites_that_name_it(lab):
    data = lab.start_server().data
    set_secret(lab, "TOKEN", b"replaced")
    set_secret(lab, "TOKEN", (VALUE + "\n").encode())
    set_secret(lab, "WIDE", "saved-by-a-shell\r\n".encode("utf-16"))
    set_secret(lab, "UNNAMED", b"unnamed")
    set_secret(lab, "TOKEN", b"another's", project="other")
    lab.server.stop(signal.SIGKILL)
    lab.resume_server()

    runs = [submit(lab, ["TOKEN", "WIDE"]), submit(lab, []), submit(lab, "TOKEN", untrusted=True)]
    sent = {each["run_id"]: each.get("secrets") for each in ScriptedAgent(lab).take()}
    assert [sent[run.json["id"]] for run in runs] == [
        {"TOKEN": VALUE, "WIDE": "saved-by-a-shell"}, None, None]

    listed = lab.cli("secret", "list", "--project", "mylib").stdout
    assert [line.split()[1] for line in listed.splitlines()[1:]] == ["TOKEN", "UNNAMED", "WIDE"]
    assert {key for secret in lab.get("/secrets")["secrets"] for key in secret} == {
        "project", "name", "set_at"}
    assert stat.S_IMODE((data / "secrets.key").stat().st_mode) == 0o600
    for path in [lab.server.log, *data.glob("farm.db*")]:
        assert b"first-line" not in path.read_bytes()

    lab.cli("secret", "remove", "TOKEN", "--project", "mylib")
    refusal = submit(lab, "TOKEN")
    assert refusal.status == 400
    assert "no secret TOKEN; give it to 'ci-farm secret set TOKEN" in refusal.json["error"]


def test_bad_input_is_refused_without_quoting_the_value(lab):
    lab.start_server()
    for name, value, cause in [
            ("A", b"\n", b"empty"), ("A", b"hunter2\xff", b"not text"),
            ("A", b"hunter2" * 10000, b"too long"), ("A=hunter2", b"x", b"cannot name"),
            ("1A", b"x", b"cannot name"), ("CUDA_VISIBLE_DEVICES", b"0", b"confines")]:
        error = set_secret(lab, name, value, status=2).stderr
        assert cause in error and b"hunter2" not in error
    for words, cause in [(["set", "A", "hunter2"], "takes 1 argument"), (["set", "A"], "--project"),
                         (["lst"], "did you mean 'list'"), ([], "add set, list or remove"),
                         (["remove", "A", "--project", "p"], "has no secret A")]:
        error = lab.cli("secret", *words, status=2).stderr
        assert cause in error and "hunter2" not in error
    reply = lab.http("PUT", "/api/v1/secrets/A?project=p", b'{"value": hunter2}')
    assert reply.status == 400 and b"hunter2" not in reply.body
    assert lab.get("/secrets") == {"secrets": []}


@pytest.mark.plain_only("the same paths are sanitized above")
def test_a_lost_key_is_reported_and_can_be_restored(lab):
    key = lab.start_server().data / "secrets.key"
    set_secret(lab, "TOKEN", b"value")
    lab.server.stop()
    backup = key.rename(lab.dir / "backup.key")
    lab.resume_server()
    lab.server.await_log("TOKEN of the project mylib was not encrypted with this secrets.key")
    assert "set it again" in lab.cli("secret", "list").stdout
    assert submit(lab, "TOKEN").status == 400
    lab.server.stop()
    backup.replace(key)
    lab.resume_server()
    assert submit(lab, "TOKEN").status == 201
