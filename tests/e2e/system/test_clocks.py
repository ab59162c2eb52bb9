"""A wall clock is wrong, or jumps, on either side. libfaketime leaves the steady clock alone."""

from pathlib import Path

import pytest

from agent_helpers import job_states
from lab import wait_for

pytestmark = pytest.mark.plain_only("ASan must be the first library that is loaded")
YEAR = 365 * 86400


class Clock:
    def __init__(self, path, offset):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if not library:
            pytest.skip("libfaketime is not installed")
        self.path = path
        self.env = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(path),
                    "FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                    "FAKETIME_FORCE_MONOTONIC_FIX": "0", "NO_FAKE_STAT": "1"}
        self.set(offset)

    def set(self, offset):
        draft = self.path.with_suffix(".draft")
        draft.write_text(f"{offset:+}\n")
        draft.replace(self.path)


@pytest.mark.parametrize("jump", [-10 * YEAR, 10 * YEAR], ids=["back", "forward"])
@pytest.mark.parametrize("side", ["server", "agent"])
def test_a_jump_costs_no_lease_timeout_or_place_in_the_queue(lab, side, jump):
    clocks = {"server": Clock(lab.dir / "server-clock", 0),
              "agent": Clock(lab.dir / "agent-clock", -20 * YEAR)}
    lab.env.update(clocks["server"].env)
    lab.start_server()
    agent = lab.start_agent(env=clocks["agent"].env)
    gates = [lab.gate(), lab.gate()]
    running = lab.submit(f"echo one; {gates[0].script}; echo two; {gates[1].script}", timeout="1h")
    queued = lab.submit("true")
    unplaced = lab.submit("true", where="type=host,host=absent", wait="1h")
    lab.await_log(running["jobs"][0], b"one")

    clocks[side].set(jump)
    gates[0].open()
    lab.await_log(running["jobs"][0], b"two")
    assert job_states(lab, running, queued, unplaced) == ["running", "queued", "queued"]
    gates[1].open()
    for run in map(lab.finish, (running, queued)):
        (job,) = run["jobs"]
        assert (job["verdict"], job["attempts"]) == ("passed", 1)
        assert 0 <= job["duration_ms"] < 3600_000
        assert job["queued_at"] <= job["started_at"] <= job["finished_at"]
        assert run["created_at"] <= run["started_at"] <= run["finished_at"]
    assert job_states(lab, unplaced) == ["queued"]

    # The clocks were really wrong.
    moved = lab.submit("true")["created_at"] - running["created_at"]
    assert round(moved / 1000 / YEAR) * YEAR == (jump if side == "server" else 0)
    wait_for(lambda: agent.log.read_text().count("starts") == 3, "the agent's line on that job")
    assert agent.log.read_text()[:4] != lab.server.log.read_text()[:4]
