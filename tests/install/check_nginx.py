"""A farm behind a real nginx, set up by deploy/nginx/ci-farm.conf with its addresses changed."""

import os
import ssl
import subprocess
from urllib.parse import quote

import pytest

from commands import free_ports, is_listening, run
from lab import BUILD, ROOT, TIMEOUT, wait_for

pytestmark = pytest.mark.plain_only("this tests nginx")

# The short timeout here plays the part of nginx's 60 s default, which the example must override.
MAIN = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    proxy_read_timeout 500ms;
    include ci-farm.conf;
}
"""


@pytest.fixture
def proxied(lab):
    """Every client of this lab, its agent included, goes through nginx."""
    run(ROOT / "tools/find-nginx.sh", BUILD / "nginx")
    lab.start_server()
    root, (port,) = lab.dir / "nginx", free_ports(1)
    root.mkdir()
    run("openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=farm", "-addext",
        "subjectAltName=IP:127.0.0.1", "-out", "fullchain.pem", "-keyout", "key.pem", cwd=root)
    example = (ROOT / "deploy/nginx/ci-farm.conf").read_text()
    for old, new in [("127.0.0.1:8470", lab.url.partition("://")[2]), ("/etc/ssl/farm", root),
                     ("listen 443", f"listen 127.0.0.1:{port}")]:
        assert old in example
        example = example.replace(old, str(new))
    (root / "ci-farm.conf").write_text(example)
    (root / "nginx.conf").write_text(MAIN + f"error_log {root}/log;")
    nginx = subprocess.Popen([BUILD / "nginx/nginx", "-p", root, "-c", "nginx.conf"])
    try:
        wait_for(lambda: nginx.poll() is not None or is_listening(port), "nginx")
        assert nginx.poll() is None
        lab.url = f"https://127.0.0.1:{port}/farm"
        lab.tls = ssl.create_default_context(cafile=root / "fullchain.pem")
        lab.env["CI_FARM_CA"] = str(root / "fullchain.pem")
        lab.start_agent()
        yield lab
    finally:
        nginx.terminate()
        nginx.wait(TIMEOUT)
    assert (root / "log").read_text() == ""


def test_long_polls_stay_open_and_logs_are_live(proxied):
    gate = proxied.gate()
    submitted = proxied.submit(f"echo first; {gate.script}; echo second")
    follower = proxied.spawn("ci-farm", "logs", "--follow", submitted["jobs"][0]["id"])
    assert follower.stdout.readline() == b"first\n"
    assert proxied.get(f"/runs/{submitted['id']}?wait=2")["state"] == "running"
    gate.open()
    assert follower.communicate(timeout=TIMEOUT)[0] == b"second\n"
    assert proxied.finish(submitted)["verdict"] == "passed"
    assert "trying again" not in proxied.agents[0].log.read_text()


def test_big_sources_and_artifacts_arrive_intact(proxied):
    noise = os.urandom(64 << 20)
    (proxied.project / "noise").write_bytes(noise)
    done = proxied.cli_json("run", "--where", "type=host", "--artifact", "copy", "--",
                            "cp", "noise", "copy")
    proxied.cli("artifacts", done["jobs"][0]["id"], "--out", proxied.dir / "out")
    (copy,) = (proxied.dir / "out").rglob("copy")
    assert copy.read_bytes() == noise


def test_the_dashboard_and_odd_names_work_under_the_prefix(proxied):
    assert proxied.cli("dashboard").stdout.startswith(f"{proxied.url}/#sign-in=")
    page = proxied.http("GET", "", token=None)  # follows the redirect
    assert page.status == 200 and b"<html" in page.body

    name = "agent:rack/1 //b?"
    proxied.start_agent(name.partition(":")[2]).stop()
    assert proxied.http("DELETE", f"/api/v1/tokens/{quote(name, safe='')}").json["name"] == name
