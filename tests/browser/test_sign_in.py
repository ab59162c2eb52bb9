"""Signing in to the dashboard, and what each role can see."""

import re

import pytest
from selenium.webdriver.common.keys import Keys

from lab import BUILD, Lab, wait_for


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """A private farm that all tests in this file share."""
    lab = Lab(BUILD, tmp_path_factory.mktemp("private"))
    try:
        lab.start_server()
        lab.start_agent()
        yield lab
    finally:
        lab.close()


@pytest.fixture(autouse=True)
def expect_refusals(page):
    page.expected_errors.append("status of 401")


def make_link(farm):
    return re.search(r"http\S+#sign-in=\w+", farm.cli("dashboard").stdout).group()


def test_the_form_signs_in_and_keeps_no_secret_in_reach_of_scripts(farm, page):
    page.open(farm.url)
    assert page.text("#view") == page.text("#views") == ""
    page.browser.switch_to.active_element.send_keys(f" {farm.token} ", Keys.ENTER)
    page.await_text("#rates", "agent #1")
    assert page.text("#sign-in") == ""
    assert page.find("#token").get_property("value") == ""
    kept = page.script("return [document.cookie, localStorage.length, sessionStorage.length]")
    assert kept == ["", 0, 0]

    page.open(farm.url)
    assert "agent #1" in page.text("#rates")


def test_a_wrong_token_is_explained(farm, page):
    page.expected_errors.append("status of 403")
    page.open(farm.url)
    for token, explanation in [
        ("wrong", "The server does not know this token"),
        ("жетон", "This is not a token"),
        ((farm.server.data / "enroll.token").read_text().strip(), "may not do that"),
    ]:
        page.find("#token").clear()
        page.find("#token").send_keys(token, Keys.ENTER)
        page.await_text("#sign-in-error", explanation)
        assert "admin.token" in page.text("#sign-in-error")
        assert page.text("#view") == ""


def test_a_link_signs_in_once_and_is_removed_from_the_url(farm, page):
    link = make_link(farm)
    page.open(link)
    assert "agent #1" in page.text("#rates")
    assert page.browser.current_url == f"{farm.url}/"

    page.open(link)  # The link has been used, but this browser is already signed in.
    assert "agent #1" in page.text("#rates")

    page.forget_cookies()
    page.open(link)
    assert "has been used" in page.text("#sign-in-error")
    assert page.text("#view") == ""
    assert page.browser.current_url == f"{farm.url}/"


def test_a_link_works_in_a_tab_that_shows_the_form(farm, page):
    page.open(farm.url)
    page.browser.get(make_link(farm))  # only the fragment differs, so nothing is loaded
    page.await_text("#rates", "agent #1")
    assert page.browser.current_url == f"{farm.url}/"


def test_the_form_returns_when_the_cookie_is_gone(farm, page):
    page.open(make_link(farm))
    page.forget_cookies()
    page.await_text("#sign-in", "Sign in")
    assert page.text("#view") == ""


def test_signing_out_ends_the_session_and_signing_in_returns_to_the_same_view(farm, page):
    page.sign_in(farm, "#/farm")
    (cookie,) = page.browser.execute_cdp_cmd("Network.getAllCookies", {})["cookies"]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    page.click("#sign-out")
    page.await_text("#sign-in", "Sign in")
    assert page.text("#view") == page.text("#sign-out") == ""
    assert farm.http("GET", "/api/v1/runs", token=cookie["value"]).status == 401
    page.find("#token").send_keys(farm.token, Keys.ENTER)
    page.await_text("#hosts", "agent")


def test_a_reader_of_a_public_farm_gets_buttons_only_by_signing_in(real, page):
    run = real.submit("true", where="model=none")
    page.open(f"{real.url}/#/farm")
    assert page.all("[data-action]") == []
    page.go(f"#/runs/{run['id']}")
    assert page.all("[data-action]") == []

    page.click("#to-sign-in")
    page.await_text("#sign-in", "Sign in")
    page.find("#token").send_keys(real.token, Keys.ENTER)
    page.await_text("#heading", "Cancel")
    page.confirm(f"Cancel run {run['id']}")
    page.await_text("#heading", "cancelled")
    page.click("#sign-out")
    page.await_text("#to-sign-in", "Sign in")
    wait_for(lambda: page.all("[data-action]") == [], "the buttons to go")


def test_a_read_token_signs_in_and_gets_no_buttons(farm, page):
    token = farm.http("POST", "/api/v1/tokens", {"name": "wall", "role": "read"}).json["token"]
    page.open(f"{farm.url}/#/farm")
    page.find("#token").send_keys(token, Keys.ENTER)
    page.await_text("#hosts", "agent")
    assert page.all("[data-action]") == []


def test_a_page_on_another_port_cannot_use_the_cookie(farm, real, page):
    """To a browser both farms are one site, so SameSite alone would not stop this."""
    page.expected_errors += ["status of 403", "CORS policy", "net::ERR_"]
    page.sign_in(farm, "#/")
    run = farm.submit("true", where="model=none")
    page.browser.execute_cdp_cmd("Page.setBypassCSP", {"enabled": True})
    try:
        page.open(real.url)
        outcomes = page.script("""
            const post = (options) => fetch(arguments[0], {
                method: "POST", credentials: "include", ...options,
            }).then(() => "sent", () => "stopped");
            return Promise.all([post({mode: "no-cors"}), post({headers: {"CI-Farm-Page": "1"}})]);
        """, f"{farm.url}/api/v1/runs/{run['id']}/cancel")
    finally:
        page.browser.execute_cdp_cmd("Page.setBypassCSP", {"enabled": False})
    assert outcomes == ["sent", "stopped"]
    assert farm.get(f"/runs/{run['id']}")["state"] == "queued"
