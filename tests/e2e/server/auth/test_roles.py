"""Every route against every kind of caller."""

import re

import pytest

from lab import ROOT
from route_roles import ANYONE, ROUTES, SOURCE

JOB_FILE = {"project": "mine", "source": SOURCE, "suites": {"main": {"run": "true"}}}


def test_every_route_has_a_row():
    source = (ROOT / "server/api/routes.c").read_text()
    routes = re.findall(r'\{"([A-Z]+)",\s*"([^"]+)"', source)
    assert len(routes) == len(re.findall(r'"(?:GET|POST|PUT|PATCH|DELETE)"', source))

    def route_of(row):
        """Returns the first route that matches, as the server does."""
        return next(route for route in routes if re.fullmatch(
            re.sub(r"\*+", "[^/]+", " ".join(route)), row.partition("?")[0]))
    assert set(routes) - {route_of(row) for row in ROUTES} == set()


def make_callers(lab):
    """Maps each caller to its role in ROUTES (None if it has none) and its headers."""
    def bearer(token):
        return {"Authorization": f"Bearer {token}"}

    def cookie(token):
        reply = lab.http("POST", "/api/v1/session", token=token)
        return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}

    enrol, read = lab.make_token("racks", "enrol"), lab.make_token("wall", "read")
    revoked = lab.make_token("gone", "admin")
    callers = {
        "no token": (None, {}),
        "wrong token": (None, bearer("0" * 64)),
        "revoked token": (None, bearer(revoked)),
        "its cookie": (None, cookie(revoked)),
        "admin.token": ("admin", bearer(lab.token)),
        "named admin": ("admin", bearer(lab.make_token("ada", "admin"))),
        "admin's cookie": ("admin", cookie(lab.token)),
        "read": ("read", bearer(read)),
        "reader's cookie": ("read", cookie(read)),
        "owner": ("owner", bearer(lab.make_token("own", "submit", project="mine"))),
        "stranger": ("stranger", bearer(lab.make_token("other", "submit", project="theirs"))),
        "enrol": ("enrol", bearer(enrol)),
        "agent": ("agent", bearer(
            lab.http("POST", "/api/v1/agent/enrol", {"name": "one"}, token=enrol).json["token"])),
        "sign-in code": ("sign-in", bearer(lab.http("POST", "/api/v1/sign-in-codes").json["code"])),
    }
    assert lab.http("DELETE", "/api/v1/tokens/gone").status == 200
    return callers


@pytest.mark.plain_only
@pytest.mark.parametrize("public", [False, True], ids=["private", "public"])
def test_each_route_against_each_role(lab, public):
    lab.start_server(*["--public"] * public)
    callers = make_callers(lab)
    owner = callers["owner"][1]
    assert lab.http("PUT", f"/api/v1/sources/{SOURCE}", b"bundle", owner, None).status == 201
    run = lab.http("POST", "/api/v1/runs", JOB_FILE, owner, None).json

    for row, allowed in ROUTES.items():
        method, path = row.format(run=run["id"], job=run["jobs"][0]["id"], source=SOURCE).split()
        body = JOB_FILE if row == "POST /api/v1/runs" else None
        is_public = public and method == "GET" and "read" in allowed
        for name, (role, headers) in callers.items():
            reply = lab.http(method, path, body, {**headers, "CI-Farm-Page": "1"}, None)
            is_hidden = reply.status == 404 and b"the project '" in reply.body and "{" in row
            is_wrong = not role and "Authorization" in headers
            what = (row, name, reply.status, reply.body[:200])
            if allowed == ANYONE or role in allowed or (is_public and not is_wrong):
                assert reply.status not in (401, 403, 429) and reply.status < 500, what
                assert not is_hidden, what
            elif role == "stranger" and "owner" in allowed and "{" in row:
                assert is_hidden, what
            else:
                assert reply.status == (403 if role else 401), what
                assert "; " in reply.json["error"], what
