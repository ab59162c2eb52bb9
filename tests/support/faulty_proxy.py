"""A loopback HTTP proxy between an agent and its server, which injects the faults a test picks."""

import enum
import socket
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Fault = enum.Enum("Fault", "NONE LOSE_REQUEST LOSE_REPLY CUT_REPLY REPEAT SLOW ERROR_500 ERROR_404")
SLOW_PIECES = 4
SLOW_PAUSE = 0.03


class Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    is_silent = False

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.connections.add(self)
        with suppress(OSError, HTTPException):
            super().handle()
        self.server.connections.discard(self)

    def ask_server(self, body):
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            return reply.status, reply.read()

    def stall_if_silent(self):
        if self.is_silent:
            self.rfile.read()
            raise ConnectionError

    def answer(self, status, body, fault):
        self.stall_if_silent()
        whole = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        if fault == Fault.CUT_REPLY:
            self.wfile.write(whole[:-1 - len(body) // 2])
            raise ConnectionError
        size = len(whole) // SLOW_PIECES if fault == Fault.SLOW else len(whole)
        for start in range(0, len(whole), size):
            time.sleep(SLOW_PAUSE if fault == Fault.SLOW else 0)
            self.wfile.write(whole[start:start + size])

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.stall_if_silent()
        fault = self.server.choose(self.path)
        self.server.faults[fault] += 1
        if fault == Fault.LOSE_REQUEST:
            raise ConnectionError
        if fault == Fault.ERROR_500:  # JSON, as the server would send
            return self.answer(500, b'{"error": "its disk is broken"}', fault)
        if fault == Fault.ERROR_404:  # plain text, as a proxy would send
            return self.answer(404, b"no such backend", fault)
        status, reply = self.ask_server(body)
        if fault == Fault.REPEAT:
            status, reply = self.ask_server(body)
        if fault == Fault.LOSE_REPLY:
            raise ConnectionError
        return self.answer(status, reply, fault)

    do_GET = do_POST = do_PUT = relay


class FaultyProxy(ThreadingHTTPServer):
    """Set `choose` to a function from a request's path to its Fault. `faults` counts them."""
    request_queue_size = 64

    def __init__(self, upstream_url):
        super().__init__(("127.0.0.1", 0), Connection)
        self.upstream = upstream_url.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.connections, self.faults = set(), Counter()
        self.restore()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def restore(self):
        self.choose = lambda path: Fault.NONE

    def cut(self):
        self.choose = lambda path: Fault.LOSE_REQUEST
        for connection in list(self.connections):
            with suppress(OSError):
                connection.request.shutdown(socket.SHUT_RDWR)

    def forget_connections(self):
        """Like a NAT timeout: existing connections stay open but carry nothing."""
        for connection in list(self.connections):
            connection.is_silent = True

    def close(self):
        self.cut()
        self.shutdown()
        self.server_close()
