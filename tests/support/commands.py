"""Runs external programs for a test."""

import os
import socket
import subprocess

# An outer make would pass these on to the make that a test runs.
MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "BUILD", "PREFIX", "DESTDIR")


def run(*argv, status=0, **options):
    """Returns the program's output, and checks its exit status unless status is None."""
    result = subprocess.run(argv, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            timeout=1800, **options)
    assert status in (None, result.returncode), f"exit {result.returncode}:\n{result.stdout}"
    return result.stdout


def make(directory, *args, **options):
    env = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    return run("make", *args, cwd=directory, env=env, **options)


def free_ports(count):
    """Finds unused ports, for programs that cannot listen on port 0."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
