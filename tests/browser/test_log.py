"""The log viewer, tested on the output of real jobs."""

import pytest
from selenium.webdriver.common.keys import Keys

from lab import wait_for

LINES = 5_000_000  # 39 MB, which is more than the server scans at once
FETCHED = """
    return performance.getEntriesByType("resource").filter(({name}) => name.includes("/log"))
        .reduce((sum, entry) => sum + entry.encodedBodySize, 0);
"""
SEEN = """
    const frame = document.querySelector(".log-rows").getBoundingClientRect();
    return [...document.querySelectorAll(".log-row")].filter((row) => {
        const box = row.getBoundingClientRect();
        return box.bottom > frame.top && box.top < frame.bottom;
    }).map((row) => [row.firstChild.dataset.line ?? null, row.lastChild.textContent]);
"""
HAS_ROOM = """
    const {scrollTop, scrollHeight, clientHeight} = document.querySelector(".log-rows");
    return scrollTop + arguments[0] >= 0 && scrollTop + arguments[0] + clientHeight <= scrollHeight;
"""


def open_log(real, page, log):
    path = real.dir / "log"
    path.write_bytes(log)
    job = real.run_job(f"cat '{path}'", reports="none")
    page.open(f"{real.url}/#/jobs/{job['id']}")
    wait_for(lambda: page.all(".log-row"), "the log")
    return job


def await_seen(page, text, line=None):
    wait_for(lambda: [str(line or text), text] in page.script(SEEN), f"{text!r} on the screen")


def test_colours_progress_bars_and_binary_output(real, page):
    log = (b"\x1b[1;31mred\nstill\x1b[0m plain \x1b[38;2;1;2;3mtrue\x1b[m\n"
           b"  0% [    ]\r 50% [==  ]\r100%\n" b"a long line\r\x1b[Kshort\r\n"
           b"ab\x08c\x00\xff\x1b[?25l \xe2\x9c\x93\n\nno newline")
    job = open_log(real, page, log)
    assert page.all(".log-row .text") == [
        "red", "still plain true", "100% [==  ]", "short", "ac\ufffd\ufffd ✓", "", "no newline"]
    looks = page.script("""return [...document.querySelectorAll(".log-row .text span")].map(
        (span) => [span.textContent, span.className, getComputedStyle(span).color])""")
    assert looks == [["red", "bold", "rgb(255, 123, 114)"], ["still", "bold", "rgb(255, 123, 114)"],
                     ["true", "", "rgb(1, 2, 3)"]]
    (download,) = page.all("log-viewer a[download]", "href")
    assert real.http("GET", download.removeprefix(real.url)).body == real.log(job) == log


def test_a_very_long_line_is_shown_in_part_and_can_be_searched(real, page):
    open_log(real, page, b"first\n" + b"x" * 1_500_000 + b"needle" + b"x" * 1_500_000 + b"\nlast\n")
    await_seen(page, "last", 3)
    assert len(page.all(".log-rows")[0]) < 20_000
    page.find(".log-search input").send_keys("NEEDLE", Keys.ENTER)
    page.await_text(".log-found", "1 of 1")
    assert page.all(".log-row.target mark") == ["needle"]
    assert page.script(FETCHED) < 1_500_000


def test_a_log_that_was_removed_is_not_shown_as_empty(real, page):
    page.expected_errors.append("status of 410")
    logs = real.server.data / "logs"
    before = set(logs.rglob("*.zst"))
    job = real.run_job("echo printed")
    for path in set(logs.rglob("*.zst")) - before:
        path.unlink()
    page.open(f"{real.url}/#/jobs/{job['id']}")
    page.await_text("log-viewer", "Retention has removed this log")
    page.go(f"#/jobs/{real.run_job('false', project='silent')['id']}")
    page.await_text("log-viewer", "The job printed nothing.")
    assert page.text("log-viewer") == "The job printed nothing."
    assert "exited with status 1" in page.text("#summary") and not page.text("#why")


@pytest.fixture(scope="module")
def large(real):
    """Every line except one holds its own line number."""
    return real.run_job(f"seq 4499999; echo 'test_x FAILED'; seq 4500001 {LINES}", reports="none")


def test_a_large_log_is_fetched_only_where_it_is_visible(real, large, page):
    page.open(f"{real.url}/#/jobs/{large['id']}")
    await_seen(page, str(LINES))
    page.click("[aria-label='First failure']")
    await_seen(page, "test_x FAILED", 4_500_000)

    page.find(".log-search input").send_keys("234567", Keys.ENTER)
    await_seen(page, "234567")
    page.await_text(".log-found", "1 of ")
    page.find(".log-search input").send_keys(Keys.ENTER)
    await_seen(page, "1234567")
    page.find(".log-rows").send_keys(Keys.HOME)
    await_seen(page, "1")
    assert page.script(FETCHED) < 1_000_000
    assert len(page.all(".log-row")) <= 600

    page.open(page.browser.current_url)
    await_seen(page, "1234567")
    assert page.all(".log-row.target mark") == ["234567"]


def test_scrolling_continues_without_a_gap_or_a_jump_and_lines_have_links(real, large, page):
    page.open(f"{real.url}/#/jobs/{large['id']}?at={20 * 65536}")
    wait_for(lambda: page.all(".log-row.target a[data-line]"), "the line")
    for rows in [50] * 11 + [-50] * 13:
        top = int(page.script(SEEN)[0][1])
        wait_for(lambda: page.script(HAS_ROOM, 19 * rows), "rows ahead")
        page.script("document.querySelector('.log-rows').scrollTop += 19 * arguments[0]", rows)
        await_seen(page, str(top + rows))
        assert page.script(SEEN)[0][1] == str(top + rows)
    numbers = [int(text) for text in page.all(".log-row .text")]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers))) and len(numbers) <= 600

    line = page.script(SEEN)[5][0]
    page.follow(f".log-row a[data-line='{line}']")
    page.open(page.browser.current_url)
    page.await_text(".log-row.target", line)


def test_following_stays_at_the_end_until_the_reader_scrolls_away(real, page):
    first, second = real.gate(), real.gate()
    (job,) = real.submit(f"seq 100; printf '10%%'; {first.script}; printf '\\r99%%\\n'; "
                         f"seq 102 200; {second.script}; seq 201 300")["jobs"]
    page.open(f"{real.url}/#/jobs/{job['id']}")
    wait_for(lambda: page.all(".log-row"), "the log")
    await_seen(page, "10%", 101)
    first.open()
    await_seen(page, "200")
    assert page.all(".log-row .text")[99:102] == ["100", "99%", "102"]

    page.script("document.querySelector('.log-rows').scrollTop = 0")
    wait_for(lambda: page.all("log-viewer [type=checkbox]", "checked") == [False],
             "the box to clear")
    second.open()
    page.await_text("#heading", "passed")
    page.await_text(".log-position", "line 1 · 1.1 KiB")
    page.click("[aria-label=End]")
    await_seen(page, "300")
