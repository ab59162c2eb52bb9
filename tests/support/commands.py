"""Runs other people's programs for a test."""

import os
import socket
import subprocess

# What an outer make would pass on to ours.
MAKE_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "BUILD", "PREFIX", "DESTDIR")


def run(*argv, status=0, **options):
    """Returns all that the program printed, having checked its exit status unless that is None."""
    result = subprocess.run(argv, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            timeout=1800, **options)
    assert status in (None, result.returncode), f"exit {result.returncode}:\n{result.stdout}"
    return result.stdout


def make(folder, *args, **options):
    env = {name: value for name, value in os.environ.items() if name not in MAKE_VARIABLES}
    return run("make", *args, cwd=folder, env=env, **options)


def free_ports(count):
    """For programs that cannot be told to take any."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
