"""Times GET /metrics on a farm of 20,000 devices, empty and with 100,000 waiting jobs.

CI_FARM_BUILD=build PYTHONPATH=tests/support python3 tests/bench/scrape.py
"""

import re
import tempfile
from pathlib import Path

from fake_fleet import FakeFleet, card
from lab import BUILD, Lab


def scrape(lab):
    """Returns the metrics text and the CPU time that the server has used so far."""
    text = lab.http("GET", "/metrics").body.decode()
    return text, float(re.search(r"^process_cpu_seconds_total (.+)", text, re.MULTILINE)[1])


def measure(lab, title):
    readings = [scrape(lab) for _ in range(51)]
    (text, first), (_, last) = readings[0], readings[-1]
    series = sum(not line.startswith("#") for line in text.splitlines())
    print(f"{title}: {series} series, {len(text) // 1024} KiB, "
          f"{(last - first) * 1000 / (len(readings) - 1):.1f} ms of CPU time")


def main():
    with tempfile.TemporaryDirectory() as directory:
        lab = Lab(BUILD.resolve(), Path(directory))
        lab.start_server(*FakeFleet.FLAGS)
        try:
            fleet = FakeFleet(lab)
            for host in range(200):
                fleet.add(f"host-{host}", *[card(f"Model {host}")] * 100)
            measure(lab, "20,000 devices of 200 models")
            for project in range(200):
                lab.submit("true", project=f"project-{project}", where="id=1", shards=500)
            measure(lab, "and 100,000 jobs of 200 projects")
        finally:
            lab.server.stop()


if __name__ == "__main__":
    main()
