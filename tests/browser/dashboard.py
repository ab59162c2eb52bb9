"""Drives the dashboard in headless Chromium, and reads it as a user would."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from lab import TIMEOUT, wait_for

COUNTS = ("passed", "failed", "crashed", "skipped", "flaky")
FLAGS = (
    "--headless", "--disable-gpu", "--disable-dev-shm-usage", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)

# Each read is a single script, so that a refresh cannot happen in the middle of it.
READ_TEXT = """
    const element = document.querySelector(arguments[0]);
    return element?.getClientRects().length ? element.innerText : "";
"""
READ_ROWS = """
    const read = (cell) => [cell.classList[0], cell.querySelector(".name, .status") ?? cell];
    const rows = document.querySelectorAll(`#${arguments[0]} tbody tr:not(.group, .problem)`);
    return [...rows].map((row) => ({
        id: Number(row.dataset.id),
        bar: row.querySelector(".bar .good")?.getAttribute("width") ?? null,
        ...Object.fromEntries([...row.cells].map(read).map(([k, v]) => [k, v.textContent])),
    }));
"""
READ_BOXES = """
    return [...document.querySelectorAll(`#${arguments[0]} tbody tr`)].map((row) => [
        Number(row.dataset.id),
        [...row.querySelectorAll("td")].map((cell) => cell.firstChild?.classList[1] ?? null),
    ]);
"""


def counts_of(row):
    return {name: int(row[name].replace(",", "")) for name in COUNTS}


def start_browser(home):
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and chromedriver, "chromium and chromedriver must be on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, f"--user-data-dir={home}/profile"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root otherwise
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    service = Service(chromedriver, env={"PATH": os.environ["PATH"], "HOME": str(home)})
    browser = webdriver.Chrome(service=service, options=options)
    browser.set_page_load_timeout(TIMEOUT)
    return browser


class Dashboard:
    def __init__(self, browser):
        self.browser = browser
        self.expected_errors = []  # parts of the console messages that the test provokes
        self.set_screen()

    def set_screen(self, width=1280, height=800, scheme="light"):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def open(self, url):
        """Returns once the page shows the farm, the sign-in form or a connection error."""
        self.browser.get("about:blank")
        self.browser.get(url)
        wait_for(lambda: self.text("#connection") or self.text("#sign-in"), "the page")

    def sign_in(self, lab, address):
        self.open(f"{lab.url}/#sign-in={lab.http('POST', '/api/v1/sign-in-codes').json['code']}")
        self.go(address)

    def confirm(self, button, note=""):
        """Clicks the button with that label, and confirms the dialog."""
        self.click(f'button[aria-label="{button}"]')
        if note:
            self.find("#confirm-note").send_keys(note)
        self.click("#confirm-yes")

    def go(self, address):
        """Navigates without reloading the page, and returns once the view is shown."""
        self.script("location.hash = arguments[0]", address)
        self.await_view()

    def await_view(self):
        wait_for(lambda: self.script(
            "return document.querySelector('#view').dataset.url === location.hash"), "the view")

    def click(self, selector):
        self.find(selector).click()

    def follow(self, selector):
        self.click(selector)
        self.await_view()

    def choose(self, name, text):
        self.menu(name).select_by_visible_text(text)
        self.await_view()

    def address(self):
        return self.script("return location.hash")

    def all(self, selector, member="textContent"):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map((element) => element[arguments[1]])", selector, member)

    def boxes(self, section):
        """Maps each row id of a matrix to the tones of its cells. An empty cell gives None."""
        return dict(self.script(READ_BOXES, section))

    def forget_cookies(self):
        self.browser.execute_cdp_cmd("Network.clearBrowserCookies", {})

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """Returns an empty string if the element is absent or hidden."""
        return self.script(READ_TEXT, selector)

    def await_text(self, selector, part):
        wait_for(lambda: part in self.text(selector), f"{part!r} in {selector}")

    def rows(self, section):
        return self.script(READ_ROWS, section)

    def column(self, section, name):
        return [row[name] for row in self.rows(section)]

    def await_column(self, section, name, values):
        wait_for(lambda: self.column(section, name) == values, f"{values} under {name}")

    def menu(self, name):
        return Select(self.find(f"select[name={name}]"))

    def requests(self):
        return self.script("return performance.getEntriesByType('resource').map((r) => r.name)")

    def overflows(self):
        return self.script("const root = document.documentElement;"
                           "return root.scrollWidth > root.clientWidth")

    def leave(self):
        """Returns the console's unexpected messages."""
        self.browser.get("about:blank")
        self.forget_cookies()
        messages = [entry["message"] for entry in self.browser.get_log("browser")]
        return [message for message in messages
                if not any(part in message for part in self.expected_errors)]
