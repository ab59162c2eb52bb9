"""Runs the real programs under random kills, then checks that nothing was lost or left behind.

Growth shows only in a process that lives long, so there are two farms. One server is never killed,
and each farm has an agent that is killed and one that is not.
"""

import argparse
import ctypes
import os
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import BUILD, Lab, wait_for
from processes import descendants, process_tree, kill, name_of
from workload import JOBS_PER_RUN, Workload

JOBS_PER_MINUTE = 600
KILLS_PER_MINUTE = 30
VICTIMS = ("server", "agent", "launcher", "supervisor")
PR_SET_CHILD_SUBREAPER = 36
# Caches and thread pools fill up at first, so a shorter soak cannot detect a leak.
MINUTES_TO_CHECK_GROWTH = 5
GROWTH_ALLOWED = {"KiB": 2048, "descriptors": 8}


class Farm(Lab):
    def __init__(self, directory):
        directory.mkdir()
        super().__init__(BUILD, directory)

    def start(self):
        self.start_server()
        self.spared = self.start_agent("spared", "--host-slots", "4")
        self.victim = self.start_agent("victim", "--host-slots", "4")


def launchers_of(parent, tree):
    """A supervisor is a fork of its launcher, and has its name."""
    return [child for child in tree[parent] if name_of(child) == "ci-launcher"]


class Killer:
    def __init__(self, farms, rng):
        self.farms, self.rng = farms, rng
        self.kills = Counter()

    def restart(self, daemon, start):
        assert daemon.running, f"{daemon.log} ended by itself"
        daemon.stop(signal.SIGKILL)
        time.sleep(self.rng.uniform(0, 0.5))
        start()
        return True

    def kill_one_of(self, pids):
        return bool(pids) and kill(self.rng.choice(pids))

    def kill_server(self, _):
        return self.restart(self.farms[-1].server, self.farms[-1].resume_server)

    def kill_agent(self, farm):
        return self.restart(farm.victim, farm.victim.start)

    def kill_launcher(self, farm):
        return self.kill_one_of(launchers_of(farm.victim.process.pid, process_tree()))

    def kill_supervisor(self, farm):
        """Kills a busy supervisor or an orphaned launcher. As orphans, they look the same."""
        tree = process_tree()
        parents = [launcher for agent in farm.agents
                   for launcher in launchers_of(agent.process.pid, tree)]
        adopted = launchers_of(os.getpid(), tree)
        return self.kill_one_of([pid for parent in parents + adopted
                                 for pid in launchers_of(parent, tree) if tree[pid]] + adopted)

    def run(self, count, seconds):
        start = time.monotonic()
        victims = [VICTIMS[i % len(VICTIMS)] for i in range(count)]
        self.rng.shuffle(victims)
        for victim, moment in zip(victims, sorted(self.rng.uniform(0, seconds)
                                                  for _ in victims)):
            time.sleep(max(0, start + moment - time.monotonic()))
            kill_victim = getattr(self, f"kill_{victim}")
            wait_for(lambda: kill_victim(self.rng.choice(self.farms)), f"a {victim} to kill")
            self.kills[victim] += 1


class Gauges:
    """The memory and descriptors of the processes that are never killed."""

    def __init__(self, farms):
        self.farms = farms
        self.samples = defaultdict(list)

    def sample(self):
        pids = {"server": self.farms[0].server.process.pid}
        tree = process_tree()
        for farm in self.farms:
            agent = pids[f"agent of the {farm.dir.name} server"] = farm.spared.process.pid
            for launcher in launchers_of(agent, tree):
                pids[f"launcher of the {farm.dir.name} server"] = launcher
        for name, pid in pids.items():
            status = Path(f"/proc/{pid}/status").read_text()
            self.samples[name, "KiB"].append(int(status.partition("RssAnon:")[2].split()[0]))
            self.samples[name, "descriptors"].append(len(os.listdir(f"/proc/{pid}/fd")))

    def check_growth(self):
        grown = []
        for (name, unit), values in self.samples.items():
            size = len(values) // 4
            quarters = [statistics.median_low(values[i * size:][:size]) for i in range(4)]
            print(f"{name}: {unit} by quarter:", *quarters)
            if quarters[3] - quarters[1] > GROWTH_ALLOWED[unit]:
                grown.append((name, unit))
        assert not grown, f"these grew: {grown}"


def await_no_orphan(farms):
    """This process adopts every orphan, so all that the farms have started descends from it."""
    def orphans():
        tree = process_tree()
        daemons = [daemon.process.pid for farm in farms for daemon in (farm.server, *farm.agents)]
        expected = daemons + [pid for daemon in daemons for pid in launchers_of(daemon, tree)]
        return set(descendants(os.getpid(), tree)) - set(expected)

    def leftover_files():
        return [path for farm in farms for agent in farm.agents for name in ("work", "spool")
                for path in (agent.data / name).iterdir()]
    try:
        wait_for(lambda: not orphans() and not leftover_files(), "orphans and spools to go")
    finally:
        for left in [*map(name_of, orphans()), *leftover_files()]:
            print("left behind:", left)


def soak(farms, options):
    seconds = options.minutes * 60
    runs = -(-options.jobs // (JOBS_PER_RUN * len(farms)))
    workloads = [Workload(farm, random.Random(f"{options.seed} {farm.dir.name}"))
                 for farm in farms]
    killer, gauges = Killer(farms, random.Random(options.seed)), Gauges(farms)
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(killer.run, options.kills, seconds)
        tasks = [killing] + [pool.submit(workload.run, runs, seconds, killing.done)
                             for workload in workloads]
        while not all(task.done() for task in tasks):
            gauges.sample()
            time.sleep(1)
        for task in tasks:
            task.result()

    total = sum((workload.totals for workload in workloads), Counter())
    print(killer.kills.total(), "kills:", dict(killer.kills))
    print(f"{total['jobs']} jobs, {total['attempts']} attempts, {total['log bytes']} bytes of logs")
    await_no_orphan(farms)
    repeats = sum(workload.count_repeats() for workload in workloads)
    print(f"{repeats} commands were started again")
    assert repeats <= killer.kills["supervisor"], "only a killed supervisor excuses a second start"
    for workload in workloads:
        workload.check_database()
    if options.minutes >= MINUTES_TO_CHECK_GROWTH:
        gauges.check_growth()


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, help=f"default {KILLS_PER_MINUTE} a minute")
    parser.add_argument("--jobs", type=int, help=f"at least; default {JOBS_PER_MINUTE} a minute")
    options = parser.parse_args()
    options.kills = options.kills or round(KILLS_PER_MINUTE * options.minutes)
    options.jobs = options.jobs or round(JOBS_PER_MINUTE * options.minutes)
    return options


def main():
    options = read_options()
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        sys.exit("soak.py: this system has no subreapers, so orphans cannot be counted")
    directory = Path(tempfile.mkdtemp(prefix="ci-farm-soak-"))
    print(f"seed {options.seed}; after a failure, see {directory}", flush=True)
    farms = [Farm(directory / "spared"), Farm(directory / "killed")]
    start = time.monotonic()
    try:
        for farm in farms:
            farm.start()
        soak(farms, options)
    finally:
        for pid in descendants(os.getpid()):
            kill(pid)
    shutil.rmtree(directory)
    print(f"{time.monotonic() - start:.0f} s: no fault")


if __name__ == "__main__":
    main()
