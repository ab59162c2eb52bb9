"""Inspects processes through /proc, for tests that kill processes that they started."""

import os
import signal
from collections import defaultdict
from pathlib import Path


def process_tree():
    """Maps each process id to its children, without zombies."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            state, parent = Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if state != "Z":
            children[int(parent)].append(int(name))
    return children


def descendants(pid, tree=None):
    """Returns the descendants of a process. Parents come before their children."""
    tree = tree or process_tree()
    return [each for child in tree[pid] for each in (child, *descendants(child, tree))]


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None


def kill(pid, how=signal.SIGKILL):
    """Sends the signal, and returns whether the process existed."""
    try:
        os.kill(pid, how)
    except ProcessLookupError:
        return False
    return True
