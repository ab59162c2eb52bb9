"""Certificates, and a relay on loopback that can terminate TLS."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

from lab import TIMEOUT

WRONG_PIN = "sha256//" + "A" * 43 + "="


def certify(directory, name, signer=None, names="IP:127.0.0.1,DNS:farm.test", kind="ec"):
    """Returns a certificate and its key: an authority's, or a server's if there is a signer."""
    pair = directory / f"{name}.crt", directory / f"{name}.key"
    key = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if kind == "ec" else ["rsa:2048"]
    signing = ["-CA", signer[0], "-CAkey", signer[1], "-addext", f"subjectAltName={names}",
               "-addext", "basicConstraints=CA:false"] if signer else []
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", *key, "-subj", f"/CN={name}",
                    "-out", pair[0], "-keyout", pair[1], *signing], check=True, capture_output=True)
    return pair


class Relay(socketserver.BaseRequestHandler):
    """Forwards a connection to the lab's server, whatever host name the client asked for."""

    def handle(self):
        proxy, client = self.server, self.request
        with suppress(OSError):
            if proxy.tls:
                client = proxy.tls.wrap_socket(client, server_side=True)
            first = client.recv(65536)
            proxy.heard.append(first)
            with socket.create_connection(("127.0.0.1", proxy.target)) as server:
                if first.startswith(b"CONNECT "):
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    server.sendall(first.replace(b"http://farm.test", b"", 1))
                while ready := select.select([client, server], [], [], TIMEOUT)[0]:
                    if not (data := ready[0].recv(1 << 20)):
                        break
                    (server if ready[0] is client else client).sendall(data)
        client.close()


@contextmanager
def relay(lab, pair=None):
    """A forward proxy or, with a certificate, a reverse proxy that terminates TLS."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads, proxy.heard, proxy.tls = True, [], None
        proxy.target = int(lab.url.rpartition(":")[2])
        proxy.url = f"{'https' if pair else 'http'}://127.0.0.1:{proxy.server_address[1]}"
        if pair:
            proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            proxy.tls.load_cert_chain(*pair)
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def start_self_signed(lab, *flags):
    data = lab.start_server("--self-signed", *flags).data
    lab.tls = ssl.create_default_context(cafile=data / "tls.crt")
    return (data / "fingerprint").read_text().strip()
