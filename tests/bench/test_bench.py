"""Checks that the benchmarks still import and speak the protocol. Nothing here is timed."""

import asyncio
import collections

import pytest

from crowd import DEVICES, KINDS, Crowd
from scale import keep_finishing

pytestmark = pytest.mark.plain_only("it tests the load generator")


async def play(lab):
    async with Crowd(lab.url, lab.server.data) as crowd:
        await crowd.enrol(KINDS)
        await crowd.fill(200)
        queue = list(walk_queue(lab))
        finished = collections.Counter()
        crowd.spawn(keep_finishing(crowd, finished))
        await crowd.until(lambda: min(finished[kind] for kind in range(KINDS)) > 40)
        return crowd, queue


def walk_queue(lab):
    page = {"next": 0}
    while "next" in page:
        page = lab.get("/queue?limit=7" + (f"&cursor={page['next']}" if page["next"] else ""))
        yield from page["jobs"]


def test_the_crowd_fills_a_queue_and_keeps_it_filled(lab):
    lab.start_server()
    crowd, queue = asyncio.run(play(lab))
    assert not crowd.taken_away
    assert [job["id"] for job in queue] == sorted({job["id"] for job in queue})
    assert collections.Counter(job.get("reason", job["state"])[:30] for job in queue) == {
        "running": KINDS * DEVICES, "None of its 4 devices is free:": 192,
        "No device has ever met model=m": 20}
