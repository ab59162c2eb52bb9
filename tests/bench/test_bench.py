"""Checks that the benchmarks still import and speak the protocol. Nothing here is timed."""

import asyncio
import collections

import pytest

import bench
from simulated_agents import DEVICES, KINDS, SimulatedAgents
from scale import keep_finishing

pytestmark = pytest.mark.plain_only("it tests the load generator")


async def run_jobs(lab):
    async with SimulatedAgents(lab.url, lab.server.data) as fleet:
        await fleet.enroll(KINDS)
        await fleet.fill(200)
        queue = list(walk_queue(lab))
        finished = collections.Counter()
        fleet.spawn(keep_finishing(fleet, finished))
        await fleet.until(lambda: min(finished[kind] for kind in range(KINDS)) > 40)
        return fleet, queue


def test_every_target_refers_to_a_benchmark():
    benchmarks = {name for part in bench.PARTS.values() for name in part}
    results = {result for row in bench.TARGETS for result in row[1:3] if result}
    assert {result.partition(".")[0] for result in results} == benchmarks


def walk_queue(lab):
    page = {"next": 0}
    while "next" in page:
        page = lab.get("/queue?limit=7" + (f"&cursor={page['next']}" if page["next"] else ""))
        yield from page["jobs"]


def test_the_simulated_agents_fill_a_queue_and_keep_it_filled(lab):
    lab.start_server()
    fleet, queue = asyncio.run(run_jobs(lab))
    assert not fleet.jobs_lost
    assert [job["id"] for job in queue] == sorted({job["id"] for job in queue})
    assert collections.Counter(job.get("reason", job["state"])[:30] for job in queue) == {
        "running": KINDS * DEVICES, "None of its 4 devices is free:": 192,
        "No device has ever met model=m": 20}
