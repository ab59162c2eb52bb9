"""`ci-server --log-level debug` logs each scheduling decision with its reason."""

import pytest


@pytest.mark.parametrize("level", ["info", "debug"])
def test_decisions_are_logged_only_at_the_debug_level(lab, level):
    lab.start_server("--log-level", level)
    lab.start_agent()
    job = lab.run_job("true")
    log = lab.server.log.read_text()
    for decision in ("starts on device 1 on agent: it is first in line", "ends as passed"):
        assert (f"job {job['id']} {decision}" in log) == (level == "debug")
