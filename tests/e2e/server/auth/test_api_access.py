"""The token files, sessions, attempt tokens, and the format of the API's errors."""

import hashlib
import json
import stat

import pytest

DIGEST = "0" * 64


def call(lab, method, path, *args, **options):
    return lab.http(method, "/api/v1" + path, *args, **options)


def error_of(reply, status):
    assert (reply.status, reply.headers["Content-Type"]) == (status, "application/json"), reply
    return reply.json["error"]


def enroll_token(lab):
    return (lab.server.data / "enroll.token").read_text().strip()


def enroll(lab, name):
    return call(lab, "POST", "/agent/enrol", {"name": name}, token=enroll_token(lab)).json


def open_session(lab, token):
    return call(lab, "POST", "/session", token=token).headers["Set-Cookie"].partition(";")[0]


def test_token_files_are_private_and_stay_the_same(lab):
    data = lab.start_server().data
    files = [data / "admin.token", data / "enroll.token"]
    tokens = [path.read_bytes().strip() for path in files]
    assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [0o600, 0o600]
    assert tokens[0] != tokens[1]
    assert lab.server.stop() == 0
    written = (data / "farm.db").read_bytes() + lab.server.log.read_bytes()
    assert not any(token in written for token in tokens)

    files[0].unlink()
    lab.resume_server()
    assert files[1].read_bytes().strip() == tokens[1]
    assert call(lab, "GET", "/runs").status == 401
    assert call(lab, "GET", "/runs", token=files[0].read_text().strip()).status == 200


def test_a_sign_in_link_works_once(lab):
    lab.start_server()
    code = lab.cli_json("dashboard")["dashboard"].partition("#sign-in=")[2]
    cookie = {"Cookie": open_session(lab, code)}
    assert call(lab, "POST", "/session", token=code).status == 401
    assert call(lab, "GET", "/runs", headers=cookie, token=None).status == 200
    assert call(lab, "GET", "/session", headers=cookie, token=None).json["role"] == "admin"


@pytest.mark.parametrize("public", [False, True], ids=["private", "public"])
def test_a_cookie_makes_changes_only_from_the_page_and_until_sign_out(lab, public):
    lab.start_server(*["--public"] * public)
    cookie = {"Cookie": open_session(lab, lab.token)}
    page = {**cookie, "CI-Farm-Page": "1"}
    cancel = f"/runs/{lab.submit('true')['id']}/cancel"

    def send(method, path, headers):
        return call(lab, method, path, headers=headers, token=None)

    for forged in (cookie, {**page, "Sec-Fetch-Site": "same-site"}):
        assert "CI-Farm-Page" in error_of(send("POST", cancel, forged), 403)
        assert "CI-Farm-Page" in error_of(send("DELETE", "/session", forged), 403)
    assert "Access-Control-Allow-Origin" not in send("OPTIONS", cancel, {}).headers
    assert lab.get("/runs")["runs"][0]["state"] == "queued"
    assert send("GET", "/session", cookie).json["may"] == ["read", "cancel", "retry", "order"]
    assert send("POST", cancel, page).json["verdict"] == "cancelled"

    assert "Max-Age=0" in send("DELETE", "/session", page).headers["Set-Cookie"]
    assert send("POST", cancel, page).status == 401
    assert send("GET", "/session", cookie).json == {"may": ["read"] * public, "public": public}


def test_a_cookie_is_secure_on_a_secure_page(lab):
    lab.start_server()
    for origin, last in (("http://farm", "SameSite=Strict"), ("https://farm", "Secure")):
        reply = call(lab, "POST", "/session", headers={"Origin": origin})
        assert "HttpOnly" in reply.headers["Set-Cookie"]
        assert reply.headers["Set-Cookie"].endswith(last)


def test_sessions_and_codes_outlive_a_restart_but_not_their_token(lab):
    lab.start_server()
    code = call(lab, "POST", "/sign-in-codes").json["code"]
    session = open_session(lab, lab.token).partition("=")[2]
    lab.server.stop()
    lab.resume_server()
    assert call(lab, "GET", "/runs", token=session).status == 200
    lab.server.stop()
    (lab.server.data / "admin.token").unlink()
    lab.resume_server()
    assert call(lab, "GET", "/runs", token=session).status == 401
    assert call(lab, "POST", "/session", token=code).status == 401


def test_errors_are_json_with_a_fitting_status(lab):
    lab.start_server()
    assert "no route /api/v1/nothing" in error_of(call(lab, "GET", "/nothing"), 404)
    for path in ("/runs/7", "/runs/7?wait=600", "/jobs/7", "/jobs/7/log", "/jobs/7/tests"):
        assert error_of(call(lab, "GET", path), 404).endswith(" 7; check the id")
    reply = call(lab, "DELETE", "/runs")
    assert error_of(reply, 405).endswith("use GET, POST") and reply.headers["Allow"] == "GET, POST"
    assert "4 MiB" in error_of(call(lab, "POST", "/runs", headers={
        "Content-Length": str(5 << 20), "Expect": "100-continue"}), 413)
    assert "4 KiB" in error_of(
        call(lab, "POST", "/agent/enrol", b" " * 5000, token=enroll_token(lab)), 413)
    for path in ("/runs/x", "/runs/%ff", "/runs/" + "9" * 30, "/runs/1?wait=soon", "/runs?limit=0",
                 "/rates?days=-1", "/sources/short"):
        assert "; " in error_of(call(lab, "GET", path), 400)
    for body in (b"", b"{", b"\xff", [], {}, {"suites": {"a": {}}},
                 {"suites": {"a": {"run": "true", "where": "memory>=lots"}}},
                 {"suites": {"a": {"run": "true"}}, "source": DIGEST}):
        assert "; " in error_of(call(lab, "POST", "/runs", body), 400)
    assert "digest" in error_of(call(lab, "PUT", f"/sources/{DIGEST}", b"other bytes"), 400)
    assert lab.get("/runs")["runs"] == []


def test_an_agent_cannot_touch_the_attempt_of_another(lab):
    lab.start_server()
    owner, other = (enroll(lab, name)["token"] for name in ("owner", "other"))
    source = hashlib.blake2b(b"bundle", digest_size=32).hexdigest()
    assert call(lab, "PUT", f"/sources/{source}", b"bundle").status == 201
    run = call(lab, "POST", "/runs", {
        "source": source, "suites": {"main": {"run": "true", "where": "type=host"}}}).json
    inventory = {"devices": [{"key": "host", "slots": 1, "attrs": {"type": "host"}}]}
    poll = {"start": "a", "sequence": 1, "held": [], "inventory_digest": DIGEST,
            "inventory": inventory}
    (attempt,) = call(lab, "POST", "/agent/sync", poll, token=owner).json["attempts"]
    outcome = json.dumps({"ending": "exited", "exit_status": 0, "report": "not_expected"}).encode()

    def statuses(token, attempt_token, text):
        path = f"/agent/attempts/{attempt['assignment']['attempt_id']}"
        options = {"headers": {"CI-Farm-Attempt-Token": attempt_token}, "token": token}
        return [call(lab, "GET", f"/agent/sources/{source}", token=token).status,
                call(lab, "PUT", f"{path}/log?offset=0", text, **options).status,
                call(lab, "POST", f"{path}/finish", outcome + b"\n", **options).status]

    assert statuses(other, attempt["token"], b"other") == [403, 410, 410]
    assert statuses(owner, DIGEST, b"stale") == [200, 410, 410]
    assert statuses(owner, attempt["token"], b"owner") == [200, 200, 200]
    assert statuses(owner, attempt["token"], b"owner, again") == [403, 410, 410]
    (job,) = lab.finish(run)["jobs"]
    assert (job["verdict"], lab.log(job)) == ("passed", b"owner")
