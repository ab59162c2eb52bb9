"""HTTPS: whom clients trust, proxies on either side, and the refusal of plain HTTP."""

import signal
import socket
import ssl
from contextlib import closing, suppress
from pathlib import Path

import pytest

from lab import TIMEOUT, wait_for
from tls import WRONG_PIN, certify, relay, start_self_signed

NO_LOGIN = {"CI_FARM_URL": None, "CI_FARM_TOKEN": None}


def start_with_authority(lab, **options):
    authority = certify(lab.dir, "authority")
    certificate, key = certify(lab.dir, "server", authority, **options)
    lab.start_server("--tls-cert", certificate, "--tls-key", key)
    lab.tls = ssl.create_default_context(cafile=authority[0])
    return authority


def call_agent(lab, url, *flags, **options):
    return lab.call("ci-agent", "--server", url, "--data", lab.dir / "refused", "--token-file",
                    lab.server.data / "enroll.token", *flags, **options)


def test_a_self_signed_farm_works_by_its_fingerprint(lab):
    pin = start_self_signed(lab)
    assert lab.url.startswith("https://") and f"--fingerprint {pin}" in lab.server.log.read_text()
    assert (lab.server.data / "tls.key").stat().st_mode & 0o077 == 0
    lab.start_agent("agent", "--fingerprint", pin)
    lab.cli("login", lab.url, "--fingerprint", pin, stdin=lab.token, env=NO_LOGIN)
    (lab.project / "large").write_bytes(ssl.RAND_bytes(3 << 20))
    run = lab.cli_json("run", "--where", "type=host", "--", "cat", "large", env=NO_LOGIN)
    assert lab.log(run["jobs"][0]) == (lab.project / "large").read_bytes()
    assert lab.http("POST", "/api/v1/session").headers["Set-Cookie"].endswith("; Secure")

    lab.server.stop()
    (lab.server.data / "tls.crt").unlink()
    lab.resume_server()
    lab.cli("run", "--no-source", "--where", "type=host", "--", "true", env=NO_LOGIN)
    assert "(http or https)" in lab.cli(
        "runs", env={"CI_FARM_URL": lab.url.replace("https", "http")}, status=3).stderr


@pytest.mark.plain_only
def test_a_big_endian_agent_verifies_too(lab):
    pin = start_self_signed(lab)
    lab.start_agent("agent", "--fingerprint", pin, "--ca", lab.server.data / "tls.crt",
                    machine="s390x")
    job = lab.run_job("echo over TLS")
    assert (job["device"]["attrs"]["endian"], lab.log(job)) == ("big", b"over TLS\n")


def test_no_token_goes_to_a_server_that_is_not_verified(lab):
    lab.start_server()
    authority, other = certify(lab.dir, "authority"), certify(lab.dir, "other")
    misnamed = certify(lab.dir, "server", authority, names="DNS:farm.test")
    with relay(lab, misnamed) as proxy:
        for flags, words in (((), "cannot verify"), (("--ca", other[0]), "cannot verify"),
                             (("--ca", authority[0]), "cannot verify"),
                             (("--ca", authority[1]), "PEM"),
                             (("--fingerprint", WRONG_PIN), "does not have the fingerprint")):
            assert words in lab.cli("login", proxy.url, *flags, stdin=lab.token, status=3).stderr
        assert "cannot verify" in call_agent(lab, proxy.url, status=3).stderr
        assert "does not have the fingerprint" in call_agent(
            lab, proxy.url, status=3, env={"CI_FARM_FINGERPRINT": WRONG_PIN}).stderr
        for url, flags, words in ((proxy.url, ("--fingerprint", "ab:cd"), "is no fingerprint"),
                                  (proxy.url, ("--ca", "absent.crt"), "absent.crt"),
                                  (lab.url, ("--fingerprint", WRONG_PIN), "plain HTTP")):
            assert words in lab.cli("login", url, *flags, stdin=lab.token, status=2).stderr
        assert not any(proxy.heard)


def test_the_labs_own_authority_and_a_renewal(lab):
    authority = start_with_authority(lab, kind="rsa")
    agent = lab.start_agent("agent", "--ca", authority[0])
    lab.cli("login", lab.url, "--ca", "authority.crt", stdin=lab.token, cwd=lab.dir)
    lab.cli("devices", env=NO_LOGIN)
    fingerprint = lab.server.data / "fingerprint"
    old = fingerprint.read_text()

    (lab.dir / "server.key").write_bytes(authority[1].read_bytes())
    lab.server.process.send_signal(signal.SIGHUP)
    assert "is not that of" in lab.server.await_log("stays in use")
    lab.cli("devices", env={"CI_FARM_FINGERPRINT": old})

    certify(lab.dir, "server", authority)
    lab.server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: fingerprint.read_text() != old, "the new certificate")
    lab.cli("devices", env={"CI_FARM_FINGERPRINT": fingerprint.read_text()})
    lab.cli("devices", env={"CI_FARM_FINGERPRINT": old}, status=3)

    # An agent that has connected before keeps retrying while the certificate is bad.
    for signer in (certify(lab.dir, "other"), authority):
        certify(lab.dir, "server", signer)
        lab.server.process.send_signal(signal.SIGHUP)
        if signer is not authority:
            lab.server.stop()
            agent.await_log("trying again")
            lab.resume_server()
            lab.cli("devices", status=3)
    wait_for(lambda: lab.cli("devices", status=None).returncode == 0, "the good certificate")
    assert lab.run_job("true")["verdict"] == "passed"


@pytest.mark.plain_only
def test_through_a_proxy_on_either_side(lab):
    authority = start_with_authority(lab)
    with relay(lab) as proxy:
        env = {"https_proxy": proxy.url, "CI_FARM_CA": str(authority[0])}
        lab.start_agent("agent", "--server", "https://farm.test", env=env)
        lab.cli("run", "--where", "type=host", "--", "true",
                env={**env, "CI_FARM_URL": "farm.test"})
        assert {first.split(b" HTTP")[0] for first in proxy.heard} == {b"CONNECT farm.test:443"}
        assert lab.agents[0].stop() == 0

    lab.server.stop()
    lab.start_server()
    with relay(lab, certify(lab.dir, "front", authority)) as proxy:
        lab.start_agent("second", "--server", proxy.url, "--ca", authority[0])
        lab.cli("run", "--where", "host=second", "--each", "one", "--where", "type=host", "--",
                "true", env={"CI_FARM_URL": proxy.url, "CI_FARM_CA": str(authority[0])})
        assert any(b"/agent/" in first for first in proxy.heard)
        assert lab.agents[1].stop() == 0


def test_plain_http_beyond_loopback_needs_a_setting(lab):
    refusal = lab.call("ci-server", "--data", "data", "--listen", "192.0.2.1:8470", status=2).stderr
    assert "--self-signed" in refusal and "--allow-http" in refusal

    lab.start_server()
    with relay(lab) as proxy:  # so that nothing leaves this machine, whatever a client does
        env = {"http_proxy": proxy.url}
        for url in ("http://192.0.2.1:8470", "http://127.0.0.1.farm.test",
                    "http://localhost:1@farm.test"):
            refused = lab.cli("runs", env={**env, "CI_FARM_URL": url}, status=2)
            assert "unencrypted" in refused.stderr
        url = "http://farm.test"
        assert "--allow-http" in lab.cli("login", url, stdin=lab.token, env=env, status=2).stderr
        assert "--allow-http" in call_agent(lab, url, env=env, status=2).stderr
        assert proxy.heard == []

        lab.cli("runs", env={**env, "CI_FARM_URL": url, "CI_FARM_ALLOW_HTTP": "1"})
        lab.cli("login", url, "--allow-http", stdin=lab.token, env=env)
        lab.cli("runs", env={**env, **NO_LOGIN})
        lab.cli("runs", env={**env, "CI_FARM_URL": "http://other.test"}, status=2)
        assert len(proxy.heard) == 3


def test_bad_certificate_settings_are_named(lab):
    certificate, key = certify(lab.dir, "server")
    for flags, words in ((("--tls-cert", certificate), "give both"),
                         (("--tls-cert", key, "--tls-key", key), "holds no certificate"),
                         (("--tls-cert", certificate, "--tls-key", certificate), "no private key"),
                         (("--tls-cert", "absent.crt", "--tls-key", key), "absent.crt"),
                         (("--tls-cert", certificate, "--tls-key", key, "--self-signed"), "leave")):
        done = lab.call("ci-server", "--data", "data", "--listen", "127.0.0.1:0", *flags, status=2)
        assert words in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.plain_only
def test_up_can_use_a_self_signed_certificate(lab):
    up = lab.spawn("ci-farm", "up", "--listen", "127.0.0.1:0", "--self-signed", text=True)
    assert "is up at https://" in up.stdout.readline()
    lab.cli("run", "--no-source", "--where", "type=host", "--", "true")
    up.send_signal(signal.SIGINT)
    assert up.wait(TIMEOUT) == 0


def test_a_reload_does_not_end_a_server_that_has_no_certificate(lab):
    lab.start_server().process.send_signal(signal.SIGHUP)
    lab.server.await_log("SIGHUP changes nothing")
    assert lab.devices() == []


class SlowClient:
    """Sends its side of a handshake only when told to."""

    def __init__(self, lab):
        self.socket = socket.create_connection(("127.0.0.1", int(lab.url.rpartition(":")[2])),
                                               TIMEOUT)
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = lab.tls.wrap_bio(self.incoming, self.outgoing, server_hostname="127.0.0.1")

    def listen(self):
        received = self.socket.recv(1 << 16)
        assert received, "the server hung up"
        self.incoming.write(received)

    def next_flight(self):
        """Returns the next bytes to send, which are empty once the handshake has ended."""
        while True:
            with suppress(ssl.SSLWantReadError):
                self.tls.do_handshake()
                return self.outgoing.read()
            if self.outgoing.pending:
                return self.outgoing.read()
            self.listen()

    def get(self, path):
        self.tls.write(f"GET {path} HTTP/1.1\r\nHost: farm\r\n\r\n".encode())
        self.socket.sendall(self.outgoing.read())
        while True:
            self.listen()
            with suppress(ssl.SSLWantReadError):
                return self.tls.read()

    def close(self):
        self.socket.close()


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_the_server_sleeps_while_a_handshake_waits_for_its_client(lab, version):
    start_self_signed(lab)
    lab.tls.maximum_version = ssl.TLSVersion[version]
    status = Path(f"/proc/{lab.server.process.pid}/status")
    with closing(SlowClient(lab)) as client, closing(SlowClient(lab)) as stalled:
        stalled.socket.sendall(stalled.next_flight())
        stalled.listen()
        while flight := client.next_flight():
            for piece in (flight[:3], flight[3:20], flight[20:]):
                client.socket.sendall(piece)
                assert lab.get("/runs")["runs"] == []
                wait_for(lambda: "S (sleeping)" in status.read_text(), "the server to sleep")
        assert client.get("/api/v1/runs").startswith(b"HTTP/1.1 401")
        assert lab.server.stop() == 0


def test_a_handshake_that_never_ends_is_dropped(lab):
    start_self_signed(lab, "--idle-timeout", "1s")
    with closing(SlowClient(lab)) as client:
        client.socket.sendall(client.next_flight()[:20])
        assert client.socket.recv(1) == b""
    assert lab.get("/runs")["runs"] == []
