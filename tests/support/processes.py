"""A look at this machine's processes, through /proc, for tests that kill their own."""

import os
import signal
from collections import defaultdict
from pathlib import Path


def process_tree():
    """The living children of each process."""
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
    """Parents come before their children."""
    tree = tree or process_tree()
    return [each for child in tree[pid] for each in (child, *descendants(child, tree))]


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None


def kill(pid, how=signal.SIGKILL):
    """Returns whether it was still there."""
    try:
        os.kill(pid, how)
    except ProcessLookupError:
        return False
    return True
