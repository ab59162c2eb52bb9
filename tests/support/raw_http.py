"""Raw HTTP requests to the test's own server, for cases that a client library cannot produce."""

import http.client
import json
import resource
import select
import socket
from pathlib import Path

from lab import TIMEOUT, Reply


def connect(lab):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    return socket.create_connection(("127.0.0.1", int(lab.url.rpartition(":")[2])), TIMEOUT)


def head(method, path, token, **headers):
    headers = {"Host": "farm", "Authorization": f"Bearer {token}", **headers}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([f"{method} /api/v1{path} HTTP/1.1", *lines, "", ""]).encode()


def send(lab, method, path, token, body=None, **headers):
    """Returns the connection, without waiting for the answer."""
    data = b"" if body is None else json.dumps(body).encode()
    connection = connect(lab)
    connection.sendall(head(method, path, token, **{"Content_Length": len(data), **headers}) + data)
    return connection


def receive(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return Reply(response.status, response.headers, response.read())


def answered(connections):
    """Returns the connections that are readable or closed."""
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = {fd for fd, _ in poll.poll(0)}
    return [connection for connection in connections if connection.fileno() in ready]


def peak_memory(daemon):
    """Returns the daemon's peak resident memory in MiB."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
