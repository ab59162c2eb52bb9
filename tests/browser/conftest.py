"""All tests share one browser and two farms, and each test gets a clean page.

A test with its own lab must list it before `page`, so that the page closes before the server.
"""

import pytest

import big_farm
from dashboard import Dashboard, start_browser
from fake_fleet import FakeFleet
from lab import BUILD, Lab


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    browser = start_browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.quit()


@pytest.fixture(scope="session")
def big(tmp_path_factory):
    """A public farm of 200 fake devices, which no test changes. `last_run` ran on all of them."""
    lab = Lab(BUILD, tmp_path_factory.mktemp("big"))
    try:
        lab.start_server("--public", *FakeFleet.FLAGS)
        _, lab.last_run = big_farm.populate(lab)
        yield lab
    finally:
        lab.close()


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A public farm with a real agent, for tests that look only at their own runs."""
    lab = Lab(BUILD, tmp_path_factory.mktemp("real"))
    try:
        lab.start_server("--public")
        lab.start_agent()
        yield lab
    finally:
        lab.close()


@pytest.fixture
def page(browser):
    """Fails the test on any console message."""
    page = Dashboard(browser)
    yield page
    assert page.leave() == []
