"""Bad input gets one line that names the cause and the remedy, and the right exit status."""

import contextlib
import json
import socket
import sqlite3

import pytest


ANY_PORT = ("--listen", "127.0.0.1:0")


def error_line(lab, program, *args, status=2, **options):
    """Runs a program that must fail. Returns its one-line error, without the program's name."""
    result = lab.call(program, *args, status=status, **options)
    assert result.stdout == ""
    assert result.stderr.startswith(f"{program}: ") and result.stderr.count("\n") == 1, result
    return result.stderr.removeprefix(f"{program}: ").removesuffix("\n")


@pytest.fixture
def reserved_port():
    """A bound socket that reserves its port, and refuses connections until it listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder


def address_of(holder):
    return f"127.0.0.1:{holder.getsockname()[1]}"


def agent_flags(lab, data, token_file=None):
    token_file = token_file or lab.server.data / "enroll.token"
    return ["--server", lab.url, "--token-file", token_file, "--data", data]


def commands_with_data_dir(lab, data):
    return [("ci-server", "--data", data, *ANY_PORT),
            ("ci-agent", *agent_flags(lab, data)),
            ("ci-farm", "up", "--data", data, *ANY_PORT)]


def test_an_unknown_flag(lab):
    lab.start_server()
    for words in (["ci-server"], ["ci-agent"], ["ci-agent", "inventory"], ["ci-farm"],
                  ["ci-farm", "run"], ["ci-farm", "logs"]):
        assert error_line(lab, *words, "--frobnicate") == (
            f"unknown flag --frobnicate; see '{' '.join(words)} --help'")
    assert error_line(lab, "ci-farm", "run", "--wher", "type=host", "--", "true") == (
        "unknown flag --wher; did you mean --where?")
    assert error_line(lab, "ci-server", "--data") == "--data needs a value; see 'ci-server --help'"
    assert error_line(lab, "ci-server") == "no data directory is given; add --data DIR"


def test_an_unknown_command_or_id(lab):
    lab.start_server()
    assert error_line(lab, "ci-farm", "devcies") == (
        "unknown command 'devcies'; did you mean 'devices'?")
    assert error_line(lab, "ci-agent", "frobnicate") == (
        "unknown command 'frobnicate'; see 'ci-agent --help'")
    assert error_line(lab, "ci-farm") == "a command must come first; see 'ci-farm --help'"
    assert error_line(lab, "ci-farm", "show") == "an argument is missing; use 'ci-farm show RUN'"
    assert error_line(lab, "ci-farm", "show", "two\nlines").endswith("that 'ci-farm run' printed")
    for command in ("show", "wait", "cancel"):
        assert error_line(lab, "ci-farm", command, 7) == "there is no run 7; check the id"
    assert error_line(lab, "ci-farm", "logs", 7) == "there is no job or run 7; check the id"


def test_a_job_id_in_place_of_a_run_id(lab):
    lab.start_server()
    run = lab.submit("true")
    (job,) = run["jobs"]
    for command in ("show", "wait", "cancel"):
        assert error_line(lab, "ci-farm", command, job["id"]) == (
            f"{job['id']} is a job, not a run; give its run's id, {run['id']}")
    assert lab.get(f"/runs/{run['id']}")["state"] == "queued"


def test_a_nul_in_a_submission(lab):
    lab.start_server()
    reply = lab.http("POST", "/api/v1/runs", {"suites": {"main": {"run": "a\0b"}}})
    assert reply.status == 400 and "text cannot hold \\u0000" in reply.json["error"]


def test_a_bad_selector_or_value_submits_nothing(lab):
    lab.start_server()
    for flag, value, culprit in [
            ("--where", "memory>=lots", "lots"), ("--where", "type=gpus", "gpus"),
            ("--where", "cuda", "cuda"), ("--timeout", "soon", "soon"),
            ("--each", "a b", "a b"), ("--env", "NAME", "NAME"),
            ("--report", "../out.xml", "../out.xml"), ("--project", "a\nb", "project"),
            ("--env", b"NAME=\xff", "UTF-8")]:
        line = error_line(lab, "ci-farm", "run", "--detach", flag, value, "--", "true")
        cause, _, remedy = line.rpartition("; ")
        assert culprit in cause and remedy, line
    assert "not UTF-8" in error_line(lab, "ci-farm", "run", "--", "echo", b"\xff")
    assert lab.get("/runs")["runs"] == []
    assert list((lab.server.data / "blobs").iterdir()) == []


def test_a_wrong_token(lab):
    lab.start_server()
    wrong = "0" * 64
    for words in (["devices"], ["run", "--", "true"], ["logs", 1]):
        line = error_line(lab, "ci-farm", *words, env={"CI_FARM_TOKEN": wrong}, status=3)
        assert line.startswith("the server does not know this token, or no longer does; use admin.")
    assert error_line(lab, "ci-farm", "devices", env={"CI_FARM_TOKEN": None}, status=3).startswith(
        "a token is needed; use admin.token")
    assert "admin.token" in error_line(lab, "ci-farm", "login", lab.url, stdin=wrong, status=3)
    assert not list((lab.dir / "home").rglob("login.json"))

    token_file = lab.dir / "wrong.token"
    flags = agent_flags(lab, lab.dir / "agent", token_file)
    assert error_line(lab, "ci-agent", *flags).endswith("a copy of the server's enroll.token")
    for token in (wrong, lab.token):
        token_file.write_text(token)
        line = error_line(lab, "ci-agent", *flags, status=3)
        assert str(token_file) in line and "; use enroll.token" in line


def test_a_server_that_is_down(lab, reserved_port):
    url = f"http://{address_of(reserved_port)}"
    env = {"CI_FARM_URL": url, "CI_FARM_TOKEN": "token"}
    for words in (["devices"], ["run", "--", "true"], ["wait", 1], ["logs", 1], ["login", url]):
        assert error_line(lab, "ci-farm", *words, env=env, stdin="token", status=3) == (
            f"cannot reach the server at {url}: Connection refused; "
            "check the URL, and that ci-server is running")


def test_an_agent_waits_for_a_server_that_is_down(lab):
    server = lab.start_server()
    agent = lab.start_agent()
    assert (agent.stop(), server.stop()) == (0, 0)
    agent.start()
    agent.await_log("trying again")
    lab.resume_server()
    assert lab.run_job("true")["verdict"] == "passed"
    assert agent.log.read_text().count(f"cannot reach the server at {lab.url}") == 1


def test_a_port_in_use(lab, reserved_port):
    reserved_port.listen()
    address = address_of(reserved_port)
    for words in (["ci-server"], ["ci-farm", "up"]):
        line = error_line(lab, *words, "--data", lab.dir / "data", "--listen", address)
        assert line.endswith(f"cannot listen on {address}: Address already in use; stop the "
                             "program that holds the port, or choose another with --listen")
        line = error_line(lab, *words, "--data", lab.dir / "data", "--listen", "nonsense")
        assert line.endswith("give --listen as HOST:PORT")


def test_an_unwritable_data_directory(lab):
    lab.start_server()
    # Modes do not stop root, so use a file in the path, and a directory in place of the lock.
    (lab.dir / "file").touch()
    (lock,) = [path.name for path in lab.server.data.glob(".*")]
    (lab.dir / "blocked" / lock).mkdir(parents=True)
    for data in (lab.dir / "file" / "data", lab.dir / "blocked"):
        for words in commands_with_data_dir(lab, data):
            line = error_line(lab, *words)
            assert str(data) in line
            assert line.endswith("; give --data a directory that this user can write to")


def test_a_data_directory_that_another_process_has_locked(farm):
    for holder in (farm.server, farm.agents[0]):
        for words in commands_with_data_dir(farm, holder.data):
            assert error_line(farm, *words) == (
                f"the data directory {holder.data} is in use by process {holder.process.pid}; "
                "stop it, or choose another with --data")
    assert (farm.server.data / "url").read_text().strip() == farm.url
    assert farm.run_job("true")["verdict"] == "passed"


def test_a_command_that_does_not_exist(farm):
    words = ("run", "--no-source", "--where", "type=host", "--", "no-such-program")
    (job,) = json.loads(farm.cli("--json", *words, status=1).stdout)["jobs"]
    assert (job["verdict"], job["attempts"]) == ("failed", 1)
    cause, _, remedy = job["reason"].partition("; ")
    assert "no-such-program" in cause and remedy and "\n" not in job["reason"]
    assert farm.cli("show", job["run"]).stdout.count(job["reason"]) == 1


def test_a_database_that_is_not_ours_is_left_untouched(lab):
    database = lab.start_server().data / "farm.db"
    assert lab.server.stop() == 0

    def execute(statement):
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.execute(statement)

    def refused():
        before = database.read_bytes()
        line = error_line(lab, "ci-server", "--data", database.parent, *ANY_PORT)
        assert database.read_bytes() == before
        return line.removeprefix(f"cannot open {database}: ")

    execute("PRAGMA user_version = 9999")
    assert refused().startswith("its schema is version 9999 and this ci-server knows ")
    database.unlink()
    execute("CREATE TABLE recipes (name)")
    assert refused() == "it is another program's database; choose another --data"
    database.write_text("plain text\n" * 100)
    assert refused() == "file is not a database; restore it from a backup, or choose another --data"


def test_output_that_cannot_be_written(farm):
    job = farm.run_job("echo hello")
    with open("/dev/full", "w") as full:
        for words in (["logs", job["id"]], ["show", "--json", job["run"]]):
            assert farm.cli(*words, stdout=full, status=2).stderr == (
                "ci-farm: cannot write to standard output; check the disk that it goes to\n")
