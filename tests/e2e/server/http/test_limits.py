"""Over each limit, the server refuses clearly, uses little memory and still serves others."""

import json
import signal
import socket
from contextlib import suppress

import pytest

import raw_http
from lab import BUILD, TIMEOUT, wait_for

MIB = 1 << 20
SUITES = {"main": {"run": "true", "where": "type=host"}}


def call(lab, method, path, *args, **options):
    return lab.http(method, "/api/v1" + path, *args, **options)


def refusal(reply, status):
    assert reply.status == status and "; " in reply.json["error"], reply
    assert status not in (429, 503) or 0 < int(reply.headers["Retry-After"]) <= 60
    return reply.json["error"]


def assert_healthy(lab, mebibytes=40):
    """Checks that the server answers. Its memory is checked only without sanitizers."""
    assert call(lab, "GET", "/runs?limit=1").status == 200
    assert lab.build != BUILD or raw_http.peak_memory(lab.server) < mebibytes


def enroll(lab, name, token=None):
    token = token or (lab.server.data / "enroll.token").read_text().strip()
    return call(lab, "POST", "/agent/enrol", {"name": name}, token=token)


def test_json_that_would_use_too_much_memory(lab):
    lab.start_server()
    agent = enroll(lab, "one").json["token"]
    many = b'{"a":[' + b"{}," * 300_000 + b"{}]}"
    for method, path, token in (("POST", "/runs", lab.token), ("POST", "/agent/sync", agent),
                                ("PUT", "/secrets/A?project=p", lab.token)):
        assert "250000 values" in refusal(call(lab, method, path, many, token=token), 413)
        assert "64 deep" in refusal(call(lab, method, path, b"[" * 2000, token=token), 413)
    refusal(call(lab, "POST", "/runs", b"[" + b"{}," * 1_390_000 + b"{}]"), 413)
    assert lab.submit("echo '" + '[{,\\"' * 1000 + "'")  # text is not structure
    assert_healthy(lab)
    refusal(call(lab, "POST", "/runs", b"[" + b"{}," * 124_000 + b"{}]"), 400)
    refusal(call(lab, "POST", "/runs", b"[" + b'"",' * 249_000 + b"{}]"), 400)
    assert_healthy(lab, 64)


def test_an_endless_line_of_results(lab):
    lab.start_server()
    token = enroll(lab, "one").json["token"]
    lab.submit("true")
    (attempt,) = call(lab, "POST", "/agent/sync", {
        "start": "a", "sequence": 1, "held": [], "inventory_digest": "0",
        "inventory": {"devices": [{"key": "host", "slots": 1, "attrs": {"type": "host"}}]}},
        token=token).json["attempts"]
    outcome = json.dumps({"ending": "exited", "exit_status": 0, "report": "not_expected"}).encode()
    for start in (b"", outcome + b"\n"):
        reply = call(lab, "POST", f"/agent/attempts/{attempt['assignment']['attempt_id']}/finish",
                     start + b" " * (48 * MIB), {"CI-Farm-Attempt-Token": attempt["token"]}, token)
        assert "longer than 1 MiB" in refusal(reply, 400)
    assert_healthy(lab)


@pytest.mark.plain_only
def test_a_job_file_that_would_expand_too_far(lab):
    lab.start_server()
    token = enroll(lab, "one").json["token"]
    devices = [{"key": str(key), "slots": 1, "attrs": {"type": "gpu"}} for key in range(1000)]
    call(lab, "POST", "/agent/sync", {"start": "a", "sequence": 1, "held": [],
                                      "inventory_digest": "0", "inventory": {"devices": devices}},
         token=token)
    suite = {"run": "true", "each": "device", "shards": 1000, "matrix": {"N": list(range(256))}}
    for path in ("/runs", "/runs?dry_run=1"):
        assert "100000 jobs" in refusal(call(lab, "POST", path, {"suites": {"a": suite}}), 400)
    assert_healthy(lab, 80)


def test_bodies_that_are_declared_huge_or_never_end(lab):
    lab.start_server()
    huge = raw_http.send(lab, "POST", "/runs", lab.token, Content_Length=1 << 50)
    assert "4 MiB" in refusal(raw_http.receive(huge), 413)
    for method, path, token in (("POST", "/runs", lab.token), ("PUT", "/sources/0", "wrong")):
        with raw_http.connect(lab) as endless, pytest.raises(ConnectionError):
            endless.sendall(raw_http.head(method, path, token, Transfer_Encoding="chunked"))
            for _ in range(64):
                endless.sendall(b"100000\r\n" + b" " * MIB + b"\r\n")
    assert_healthy(lab)


def test_many_large_bodies_at_once(lab):
    lab.start_server()

    def offer(token):
        """Returns the connection, and whether the server asks for the body."""
        upload = raw_http.send(lab, "POST", "/runs", token, Content_Length=4 * MIB,
                               Expect="100-continue")
        taken = upload.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) == b"HTTP/1.1 100"
        return upload, taken

    first = [offer(lab.token) for _ in range(40)]
    assert [taken for _, taken in first] == [True] * 8 + [False] * 32
    for upload, taken in first:
        if taken:
            upload.sendall(b" " * (4 * MIB - 1))
        else:
            assert "this token" in refusal(raw_http.receive(upload), 429)
    lab.submit("true")
    tokens = [lab.make_token(f"t{number}", "admin") for number in range(8)]
    assert call(lab, "POST", "/runs", b" " * MIB, token=tokens[0]).status == 400

    others = [offer(token) for token in tokens[:7] for _ in range(8)]
    assert all(taken for _, taken in others)
    assert "the server holds" in refusal(raw_http.receive(offer(tokens[7])[0]), 503)
    assert_healthy(lab, 80)
    for upload, _ in first:
        upload.close()
    wait_for(lambda: offer(lab.token)[1], "room for a body")


@pytest.mark.plain_only
def test_large_answers_that_nobody_reads(lab):
    lab.start_server()
    token = enroll(lab, "one").json["token"]
    for sequence in (1, 2, 3):
        devices = [{"key": f"{sequence}.{key}", "slots": 1,
                    "attrs": {"type": "gpu", "label": "x" * 15000}} for key in range(250)]
        assert call(lab, "POST", "/agent/sync", {
            "start": "a", "sequence": sequence, "held": [], "inventory_digest": str(sequence),
            "inventory": {"devices": devices}}, token=token).status == 200
    reader = lab.make_token("reader", "read")
    unread = [raw_http.send(lab, "GET", "/devices", reader) for _ in range(4)]
    wait_for(lambda: len(raw_http.answered(unread)) == len(unread), "every answer to start")
    assert len(lab.devices()) == 750
    assert_healthy(lab, 110)
    assert sorted(raw_http.receive(each).status for each in unread) == [200] * 2 + [429] * 2


def test_connections_that_send_nothing_or_trickle(lab):
    lab.start_server("--idle-timeout", "1s")
    waiting = raw_http.send(lab, "GET", f"/runs/{lab.submit('true')['id']}?wait={TIMEOUT}",
                            lab.token)
    silent, in_head, in_body = (raw_http.connect(lab) for _ in range(3))
    in_head.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
    in_body.sendall(raw_http.head("POST", "/runs", lab.token, Content_Length=MIB))

    def are_all_closed():
        for connection in (in_head, in_body):
            with suppress(ConnectionError):
                connection.send(b" ")
        return len(raw_http.answered([silent, in_head, in_body])) == 3
    wait_for(are_all_closed, "the server to end them")
    assert call(lab, "POST", "/runs/1/cancel").status == 200
    assert raw_http.receive(waiting).json["verdict"] == "cancelled"
    assert_healthy(lab)


def test_idle_connections_are_closed_to_admit_new_ones(lab):
    lab.start_server("--max-connections", "20", "--max-waits", "21")
    path = f"/runs/{lab.submit('true')['id']}?wait={TIMEOUT}"
    silent = [raw_http.connect(lab) for _ in range(500)]
    assert_healthy(lab)
    wait_for(lambda: len(raw_http.answered(silent)) >= 480, "the oldest to be ended")

    # Once every connection has a request that waits, none can be closed.
    waits = []

    def is_full():
        waits.append(raw_http.send(lab, "GET", path, lab.token))
        return any(connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 503"
                   for connection in raw_http.answered(waits) if not is_reset(connection))
    wait_for(is_full, "a refusal")
    assert "max_connections" in refusal(call(lab, "GET", "/runs"), 503)
    for connection in waits:
        connection.close()
    wait_for(lambda: call(lab, "GET", "/runs").status == 200, "room")


def is_reset(connection):
    return connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0


def test_the_limit_on_long_polls_per_token(lab):
    lab.start_server("--max-waits", "200")
    reader = lab.make_token("reader", "read")
    path = f"/runs/{lab.submit('true')['id']}?wait={TIMEOUT}"
    waits = [raw_http.send(lab, "GET", path, reader) for _ in range(210)]
    wait_for(lambda: len(raw_http.answered(waits)) == 10, "the refusals")
    other = raw_http.send(lab, "GET", path, lab.token)
    assert call(lab, "GET", "/runs", token=reader).status == 200
    assert_healthy(lab)
    call(lab, "POST", "/runs/1/cancel")
    replies = [raw_http.receive(wait) for wait in waits + [other]]
    assert ["max_waits" in refusal(r, 429) for r in replies if r.status != 200] == [True] * 10


def test_the_limit_on_concurrent_reads_per_token(lab):
    lab.start_server()
    reader = lab.make_token("reader", "read")
    connections = [raw_http.send(lab, "GET", "/session", reader) for _ in range(701)]
    assert {raw_http.receive(connection).status for connection in connections} == {200}
    # Stopped, so that they all arrive before the first is answered.
    lab.server.process.send_signal(signal.SIGSTOP)
    for connection, token in zip(connections, [reader] * 700 + [lab.token]):
        connection.sendall(raw_http.head("GET", "/runs", token))
    lab.server.process.send_signal(signal.SIGCONT)
    *replies, other = (raw_http.receive(connection) for connection in connections)
    refused = [refusal(reply, 429) for reply in replies if reply.status != 200]
    assert other.status == 200 and 0 < len(refused) <= 700 - 512
    assert_healthy(lab)


def test_invalid_tokens_never_lock_out_a_valid_one(lab):
    lab.start_server()
    with raw_http.connect(lab) as connection:
        replies = []
        while len(replies) < 1300 and (not replies or replies[-1].status == 401):
            connection.sendall(raw_http.head("GET", "/runs", f"wrong-{len(replies)}"))
            replies.append(raw_http.receive(connection))
    assert len(replies) > 600 and "wrong tokens" in refusal(replies[-1], 429)
    lab.server.await_log("127.0.0.1 has sent more than 600 wrong tokens")
    lab.cli("devices", env={"CI_FARM_TOKEN": "wrong"}, status=3)  # it does not retry
    assert_healthy(lab)


def test_the_limit_on_writes_per_token(lab):
    lab.start_server("--max-writes", "3")
    script, other = (lab.make_token(name, "submit", project="p") for name in ("script", "other"))
    job_file = {"project": "p", "suites": SUITES}
    runs = [call(lab, "POST", "/runs", job_file, token=script).json["id"] for _ in range(3)]
    for method, path in (("POST", "/runs"), ("POST", f"/runs/{runs[0]}/retry"),
                         ("PUT", "/sources/" + "0" * 64)):
        reply = call(lab, method, path, token=script)
        assert "3 writes a minute" in refusal(reply, 429) and "max_writes" in reply.json["error"]
        assert int(reply.headers["Retry-After"]) <= 20
    unsent = raw_http.send(lab, "POST", "/runs", script, Content_Length=MIB, Expect="100-continue")
    refusal(raw_http.receive(unsent), 429)
    assert lab.server.await_log("the token script is past max_writes").count("max_writes") == 1
    assert len(call(lab, "GET", "/runs", token=script).json["runs"]) == 3
    assert call(lab, "POST", f"/runs/{runs[0]}/cancel", token=script).status == 200
    assert call(lab, "POST", "/runs", job_file, token=other).status == 201

    # A browser uses its parent token's rate limit. An admin over the limit can still revoke.
    code = call(lab, "POST", "/sign-in-codes").json["code"]
    refusal(call(lab, "POST", "/session", token=code), 429)
    assert call(lab, "DELETE", "/tokens/script").status == 200


def test_agents_have_no_limit_on_writes(lab):
    lab.start_server("--max-writes", "1")
    lab.start_agent()
    job = lab.run_job("echo done")
    assert (job["verdict"], lab.log(job)) == ("passed", b"done\n")
    assert "max_writes" not in lab.server.log.read_text()


def test_writes_are_regained_and_a_command_waits_for_one(lab):
    lab.start_server("--max-writes", "30")
    wait_for(lambda: call(lab, "POST", "/runs", {"suites": SUITES}).status == 429, "a refusal")

    def has_waited():
        return "max_writes; trying again" in lab.cli("secret", "set", "A", "--project", "p",
                                                     stdin="value").stderr
    wait_for(has_waited, "a command to meet the limit with its first request")


def test_the_cli_retries_a_download_after_429(lab, service):
    answers = [(429, {"Retry-After": 1}, b'{"error": "busy; wait"}'), (200, {}, b"<testsuites/>")]
    service.answer = lambda request: answers.pop(0)
    done = lab.cli("export", 1, env={"CI_FARM_URL": service.url, "CI_FARM_TOKEN": "any"})
    assert done.stdout == "<testsuites/>" and "busy; wait; trying again" in done.stderr


@pytest.mark.plain_only
def test_a_burst_of_runs_is_within_the_default_limits(lab):
    lab.start_server()
    body = json.dumps({"suites": SUITES}).encode()
    request = raw_http.head("POST", "/runs", lab.token, Content_Length=len(body)) + body
    connections = [raw_http.connect(lab) for _ in range(100)]
    for _ in range(200):
        for connection in connections:
            connection.sendall(request)
        assert {raw_http.receive(connection).status for connection in connections} == {201}


def test_the_limits_on_open_runs(lab):
    lab.start_server("--max-open-jobs", "3", "--max-open-size", "10K")
    key = {"Idempotency-Key": "k"}
    first = call(lab, "POST", "/runs", {"suites": SUITES}, key).json
    runs = [lab.submit("true") for _ in range(2)]
    assert "max_open_jobs" in refusal(call(lab, "POST", "/runs", {"suites": SUITES}), 503)
    assert call(lab, "POST", "/runs", {"suites": SUITES}, key).json["id"] == first["id"]
    for run in runs:
        call(lab, "POST", f"/runs/{run['id']}/cancel")

    large = lab.submit("true " + "x" * 11_000)
    lab.server.stop()
    lab.resume_server()
    assert "max_open_size" in refusal(call(lab, "POST", f"/runs/{runs[0]['id']}/retry"), 503)
    patient = lab.spawn("ci-farm", "run", "--detach", "--", "true", text=True)
    assert "the queue is full" in patient.stderr.readline()
    call(lab, "POST", f"/runs/{large['id']}/cancel")
    assert patient.wait(TIMEOUT) == 0
    assert_healthy(lab)


@pytest.mark.plain_only
def test_the_limits_on_hosts_and_devices(lab):
    lab.start_server("--max-hosts", "2", "--max-devices", "2052")
    tokens = [enroll(lab, name).json["token"] for name in ("a", "b")]
    assert "max_hosts" in refusal(enroll(lab, "c"), 403)
    assert enroll(lab, "c", lab.make_token("more", "enrol")).status == 201

    def report(token, sequence, count, **attrs):
        devices = [{"key": f"{sequence}.{key}", "slots": 1, "attrs": {"type": "gpu", **attrs}}
                   for key in range(count)]
        return call(lab, "POST", "/agent/sync", {
            "start": "a", "sequence": sequence, "held": [], "inventory_digest": str(sequence),
            "inventory": {"devices": devices}}, token=token)

    assert "16 KiB" in refusal(report(tokens[0], 1, 1, label="x" * 20_000), 413)
    assert [report(tokens[0], sequence, 1024).status for sequence in (1, 2)] == [200] * 2
    assert "2048 devices" in refusal(report(tokens[0], 3, 1), 413)
    assert "max_devices" in refusal(report(tokens[1], 1, 5), 413)
    assert report(tokens[1], 1, 4).status == 200
    call(lab, "DELETE", "/tokens/agent:a")
    assert enroll(lab, "d").status == 201
    assert_healthy(lab)


def test_a_browser_may_bring_large_cookies_from_a_sign_on_proxy(lab):
    lab.start_server()
    for path in ("/", "/api/v1/runs"):
        assert lab.http("GET", path, headers={"Cookie": "sso=" + "x" * 5000}).status == 200
        assert lab.http("GET", path, headers={"X-Padding": "x" * 10_000}).status == 200
    assert lab.http("GET", "/", headers={"X-Padding": "x" * 13_000}).status == 431
