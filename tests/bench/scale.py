"""Measures the real server under the load of thousands of simulated agents."""

import asyncio
import collections
import contextlib
import itertools
import json
import multiprocessing
import random
import resource
import signal
import statistics
import time

from crowd import DEVICES, JOBS_IN_A_RUN, AttemptIsOver, Crowd, Line
from fake_fleet import result
from gauges import cpu_seconds, memory_mb, temporary_lab
from peer_farm import Farm
from work import start_delays

LEASE = 60  # the server's default
FINISHES_AT_ONCE = 128


@contextlib.contextmanager
def real_server(*flags):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with temporary_lab() as lab:
        lab.start_server(*flags)
        yield lab


# ---- Holding a large farm ----

async def keep_printing(crowd, agent):
    """As ci-agent does, it sends logs on a second connection: a line every 10 s."""
    with contextlib.closing(Line(crowd, None)) as line:
        for job in itertools.cycle(list(agent.jobs.values())):
            await asyncio.sleep(random.uniform(5, 15))
            with contextlib.suppress(OSError, EOFError, AttemptIsOver):
                await job.print(line, b"test_kernel PASSED\n")


async def hold_on(lab, agents):
    async with Crowd(lab.url, lab.server.data) as crowd:
        await crowd.enrol(agents)
        await crowd.fill(0)
        for agent in crowd.agents:
            crowd.spawn(keep_printing(crowd, agent))
        spent = cpu_seconds(lab.server.process.pid)
        await asyncio.sleep(LEASE + 10)
        spent = cpu_seconds(lab.server.process.pid) - spent
        peak = memory_mb(lab.server.process.pid, "VmHWM")

        lab.server.stop(signal.SIGKILL)
        await crowd.until(lambda: not any(agent.connected for agent in crowd.agents))
        await asyncio.to_thread(lab.resume_server)
        await asyncio.sleep(LEASE + 10)
        with contextlib.closing(Line(crowd, crowd.admin)) as line:
            farm = await line.call("GET", "/farm?limit=1")
        return {"peak_mb": max(peak, memory_mb(lab.server.process.pid, "VmHWM")),
                "cpu_percent": 100 * spent / (LEASE + 10), "jobs_lost": crowd.taken_away,
                "devices_not_busy": agents * DEVICES - farm["states"].get("busy", 0)}


def hold(agents=5000, tls=False):
    """Keeps every device busy for longer than a lease, both before and after a kill -9."""
    with real_server(*["--self-signed"] * tls) as lab:
        return asyncio.run(hold_on(lab, agents))


# ---- Dispatch ----

async def keep_finishing(crowd, finished, results=b"", pace=None, **suite):
    """Finishes the oldest jobs and submits as many new ones, so the queue keeps its length."""
    with contextlib.closing(Line(crowd, crowd.admin)) as line:
        while True:
            await asyncio.sleep(next(pace) - time.monotonic() if pace else 0)
            job = await crowd.running.get()
            await job.finish(line, results)
            finished[job.agent.kind] += 1
            if finished[job.agent.kind] % JOBS_IN_A_RUN == 0:
                await crowd.submit(line, job.agent.kind, **suite)


async def dispatch_on(lab, agents, queued, seconds):
    def totals():
        return (time.monotonic(), crowd.started, cpu_seconds(lab.server.process.pid),
                time.process_time())

    async with Crowd(lab.url, lab.server.data) as crowd:
        await crowd.enrol(agents)
        await crowd.fill(queued)
        finished = collections.Counter()
        for _ in range(FINISHES_AT_ONCE):
            crowd.spawn(keep_finishing(crowd, finished))
        await asyncio.sleep(3)
        before = totals()
        await asyncio.sleep(seconds)
        elapsed, jobs, server, own = (new - old for new, old in zip(totals(), before))
        assert not crowd.taken_away
        return {"jobs_per_s": jobs / elapsed, "server_us_per_job": 1e6 * server / jobs,
                "generator_us_per_job": 1e6 * own / jobs,
                "peak_mb": memory_mb(lab.server.process.pid, "VmHWM"),
                "queued_at_end": lab.get("/farm?limit=1")["jobs"]["queued"]}


def dispatch(agents=500, queued=10_000, seconds=20):
    """Measures the jobs that are submitted, assigned and finished per second on a busy farm."""
    with real_server() as lab:
        return asyncio.run(dispatch_on(lab, agents, queued, seconds))


# ---- Starting a job on a busy server ----

RESULTS_IN_A_JOB, FINISHES_PER_S = 2000, 25
STREAMS, PIECE_LINES, PIECES_PER_S, PIECES_IN_A_LOG = 8, 2500, 10, 40
READS_PER_S = 20
READS = ("/trends?days=30", "/farm?limit=50", "/runs?limit=30", "/grid?project=project-1", "/stamp",
         "/queue?state=queued&limit=50", "/tests/slowest?project=project-1", "/names")


def beats(rate):
    """Yields times at a fixed rate, so that the load does not drop when the server slows down."""
    start = time.monotonic() + random.random() / rate
    return (start + count / rate for count in itertools.count())


async def keep_streaming(crowd, done):
    piece = "".join(f"test_kernel checksum={random.getrandbits(128):032x} PASSED ".ljust(99, ".")
                    + "\n" for _ in range(PIECE_LINES)).encode()
    pace = beats(PIECES_PER_S)
    with contextlib.closing(Line(crowd, crowd.admin)) as line:
        while True:
            job = await crowd.running.get()
            for _ in range(random.randint(PIECES_IN_A_LOG // 2, PIECES_IN_A_LOG * 3 // 2)):
                await asyncio.sleep(next(pace) - time.monotonic())
                await job.print(line, piece)
                done["log_mb"] += len(piece) / 1e6
            await job.finish(line)
            await crowd.submit(line, job.agent.kind, shards=1)


async def keep_reading(crowd, done, path):
    with contextlib.closing(Line(crowd, crowd.admin)) as line:
        for beat in beats(READS_PER_S / len(READS)):
            await asyncio.sleep(beat - time.monotonic())
            await line.call("GET", path)
            done["reads"] += 1


async def load_on(url, data, pipe):
    """Reports that the load has started, keeps it up until stopped, and sends back its rates."""
    results = "".join(json.dumps(result(f"tests/test_{number // 50}.py::test_case[{number}]"))
                      + "\n" for number in range(RESULTS_IN_A_JOB)).encode()
    async with Crowd(url, data) as crowd:
        await crowd.enrol(48)
        await crowd.fill(1000)
        finished, done, start = collections.Counter(), collections.Counter(), time.monotonic()
        pace = beats(FINISHES_PER_S)
        for _ in range(8):
            crowd.spawn(keep_finishing(crowd, finished, results, pace))
        for _ in range(STREAMS):
            crowd.spawn(keep_streaming(crowd, done))
        for path in READS:
            crowd.spawn(keep_reading(crowd, done, path))
        await asyncio.sleep(3)
        pipe.send("on")
        await asyncio.to_thread(pipe.recv)
        done["results"] = finished.total() * RESULTS_IN_A_JOB
        rates = {f"{name}_per_s": count / (time.monotonic() - start)
                 for name, count in done.items()}
    pipe.send(rates)


def busy_start(samples=500):
    """A real agent starts jobs on an idle server, and then under ingest, logs and reads."""
    with Farm() as farm:
        idle = start_delays(farm, samples // 5, pause=(0.01, 0.05))
        ours, theirs = multiprocessing.Pipe()
        load = multiprocessing.Process(
            target=lambda: asyncio.run(load_on(farm.url, farm.data, theirs)))
        load.start()
        theirs.close()
        ours.recv()
        busy = start_delays(farm, samples, pause=(0.01, 0.05))
        ours.send("off")
        rates = ours.recv()
        load.join()
    return {"idle_median_ms": statistics.median(idle), "median_ms": statistics.median(busy),
            "p99_ms": statistics.quantiles(busy, n=100)[-1], **rates}
