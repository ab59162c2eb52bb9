"""A test's page shows the results of one period, and links to all older results."""

import sqlite3
import time
from contextlib import closing

import pytest

from fake_fleet import FakeFleet, card, result

pytestmark = pytest.mark.plain_only("the page is the same in both builds")

JOBS_READ = 20_000  # the number of jobs that the server scans for one page


@pytest.fixture
def aged(lab):
    """`kept` ran 200, 41, 40, 20, 3 and 0 days ago, and `dropped` only the first three times."""
    lab.start_server("--public", *FakeFleet.FLAGS)
    fleet = FakeFleet(lab)
    host = fleet.add("one", card("H100", driver="550"))
    for age in (200, 41, 40, 20, 3, 0):
        names = ("kept", "dropped") if age >= 40 else ("kept",)
        fleet.run(lambda suite, attrs: [result(name) for name in names])
        if age == 40:
            host.cards = [card("H100", driver="560")]
            host.poll()
        if age:
            fleet.backdate(age)
    lab.today = fleet.moved_until // 1000
    return lab


def day(lab, age):
    date = time.gmtime(lab.today - age * 86_400)
    return f"{time.strftime('%b', date)} {date.tm_mday}, {date.tm_year}"


def drivers(page):
    """Returns the driver of each result, oldest first."""
    return [title.split(" · ")[2] for title in page.all("#by-device .box", "title")]


def test_older_results_follow_the_period(aged, page):
    page.open(f"{aged.url}/#/tests?name=kept")
    assert page.text("#by-device .note") == "from 2 results of the last 14 days"
    page.follow("#next-cursor")
    assert page.text("#by-device .note") == f"from 1 result of {day(aged, 20)}"
    page.go(f"{page.address()}&device-cursor=15")
    assert drivers(page) == ["560"]
    page.choose("days", "last 90 days")
    assert drivers(page) == ["550", "550", "560", "560", "560"]
    assert not page.text("#by-device .empty-state")
    page.follow("#next-cursor")
    assert page.text("#by-device .note") == f"from 1 result of {day(aged, 200)}"
    assert not page.all("#next-cursor")


@pytest.mark.parametrize("later_jobs", [0, 2 * JOBS_READ])
def test_a_test_that_no_longer_runs_shows_its_last_days(aged, page, later_jobs):
    with closing(sqlite3.connect(aged.server.data / "farm.db", timeout=60)) as db, db:
        others = ", ".join(row[1] for row in db.execute("PRAGMA table_info(job_results)")
                           if not row[5])
        db.executemany(f"INSERT INTO job_results SELECT ?, {others} FROM job_results"
                       " WHERE attempt_id = 1",
                       [(100 + number,) for number in range(later_jobs)])
    page.open(f"{aged.url}/#/tests?name=dropped")
    assert page.text("#by-device .empty-state") == (
        "There are no results from the last 14 days. These are the latest ones.")
    assert drivers(page) == ["550", "550"]
    assert page.all("#next-cursor")
