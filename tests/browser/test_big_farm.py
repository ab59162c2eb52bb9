"""Compares each view of a farm with 200 devices and two weeks of history with the API's data."""

import time

from selenium.webdriver.common.keys import Keys

import big_farm
from dashboard import counts_of


def percent(counts):
    total = counts["passed"] + counts["failed"] + counts["crashed"]
    return f"{counts['passed'] * 1000 // total / 10}%".replace("100.0", "100")


def day_text(at):
    return time.strftime("%b %-d", time.gmtime(at / 1000))


def test_the_first_page_says_which_device_fails_since_when_and_why(big, page):
    page.open(big.url)
    rates = {rate["device"]["id"]: rate["counts"] for rate in big.get("/rates")["rates"]}
    rows = page.rows("rates")
    assert [(counts_of(row), row["rate"]) for row in rows] == [
        (rates[row["id"]], percent(rates[row["id"]])) for row in rows]
    assert [row["identity"] for row in rows[:5]] == ["Tesla V100-SXM2-32GB"] * 4 + [
        "AMD Instinct MI300X"]
    assert page.text("#rate-tile strong") == percent(big.get("/trends")["total"]["counts"])
    assert page.text("#service-tile strong") == "199 of 200"
    assert "3 tests fail only on endian=big: the values are" in page.text("#why")

    amd = big.get("/trends?group=model")["rows"][1]
    upgrade = day_text(amd["driver_changes"][0]["at"])
    assert page.rows("by-model")[1]["since"] == f"since {upgrade}"
    assert page.all("#over-time .legend span") == [
        "Tesla V100-SXM2-32GB", "AMD Instinct MI300X", "Intel Data Center GPU Max 1550 and 3 more",
        "all devices", f"{upgrade}: new driver 6.2.0 on AMD Instinct MI300X"]
    assert page.column("runs", "id") == [run["id"] for run in big.get("/runs?limit=8")["runs"]]

    page.follow("#rates [rel=next]")
    assert page.column("rates", "id") == [
        row["device"]["id"] for row in big.get("/trends?cursor=15&limit=15")["rows"]]


def test_filters_and_groups_are_stored_in_the_url_and_back_undoes_them(big, page):
    page.open(big.url)
    page.choose("group", "byte order")
    assert page.column("rates", "identity") == ["big", "little"]
    suites = big.get("/trends?group=endian")["rows"][0]["suites"]
    assert page.all("#by-suite tbody tr:first-child .heat") == [
        percent(suite["counts"]) for suite in suites]
    gaps = page.all("#rates tbody tr:first-child .strip rect.none")
    assert len(gaps) >= len(big_farm.IDLE_DAYS) and all("no data" in gap for gap in gaps)

    page.choose("suite", "blas")
    page.choose("days", "last 7 days")
    assert page.address() == "#/?group=endian&suite=blas&days=7"
    expected = big.get("/trends?group=endian&suite=blas&days=7")["rows"]
    assert [counts_of(row) for row in page.rows("rates")] == [row["counts"] for row in expected]

    page.follow("#rates tbody tr:last-child a")
    assert page.column("rates", "id") == [197, 198, 199, 200]
    page.script("history.go(-3)")
    page.await_column("rates", "identity", ["big", "little"])
    assert page.menu("suite").first_selected_option.text == "all"
    assert page.menu("group").first_selected_option.text == "byte order"


def test_a_url_that_matches_nothing_shows_no_data_and_a_bad_one_says_why(big, page):
    page.expected_errors += ["status of 400", "status of 404"]
    page.open(f"{big.url}/#/?project=typo&days=soon&cursor=x")
    assert set(page.column("rates", "rate")) == {"no data"}
    assert page.text("#rate-tile strong") == page.text("#failing-tile strong") == "no data"
    assert page.menu("project").first_selected_option.text == "typo"
    page.find("input[name=where]").send_keys("memory>lots", Keys.ENTER)
    page.await_text("#rates", "lots")
    page.go("#/runs/999999")
    assert "There is no run 999999" in page.text("#view")
    page.go("#/nothing")
    assert page.text("#view h1") == "Not found"


def test_the_grid_shows_where_a_column_began_to_fail(big, page):
    page.open(f"{big.url}/#/commits")
    grid = big.get("/grid?group=model")
    assert page.boxes("grid") == {
        row["run"]: [{"passed": "good", "failed": "bad"}[cell["status"]] for cell in row["cells"]]
        for row in grid["rows"]}
    new_failures = [grid["rows"][big_farm.SWAP_DAY]["cells"][1],
                    grid["rows"][big_farm.UPGRADE_DAY]["cells"][0]]
    assert page.all("#grid .new-failure", "hash") == [
        f"#/jobs/{cell['job']}" for cell in new_failures]

    page.choose("group", "device")
    assert page.boxes("grid")[big.last_run["id"]] == ["bad"] * 32 + ["good"] * 16
    page.follow("#grid [rel=next]")
    assert page.boxes("grid")[big.last_run["id"]] == ["good"] * 48
    assert "Columns 49–96 of 200" in page.text("#grid")
    assert page.all("#grid .scroller", "scrollWidth") == page.all("#grid .scroller", "clientWidth")


def test_a_run_leads_with_its_findings_and_opens_on_the_rows_that_differ(big, page):
    run = big.last_run
    page.open(f"{big.url}/#/runs/{run['id']}")
    assert page.all("#view > section", "id") == ["findings", "jobs", "tests"]
    assert [text.partition(":")[0] for text in page.all("#findings h3")] == [
        "3 tests fail only on endian=big", "1 test fails only on vendor=amd"]
    jobs = {job["id"]: job for job in run["jobs"]}
    assert [(row["verdict"], counts_of(row)) for row in page.rows("jobs")] == [
        ("failed", jobs[job]["counts"]) for job in page.column("jobs", "id")]
    assert page.all("#jobs .switcher a") == ["All", "32 failed", "368 passed"]
    page.follow("#jobs .switcher a:last-child")
    page.follow("#jobs [rel=next]")
    assert page.column("jobs", "id") == [
        job["id"] for job in run["jobs"] if job["verdict"] == "passed"][10:20]
    assert "Jobs 11–20 of 368" in page.text("#jobs")
    assert not any(url.endswith(f"/runs/{run['id']}") and "/api/" in url for url in page.requests())

    drift = big.get(f"/runs/{run['id']}/explain")["findings"][1]
    assert "The largest error is the same on all 28 devices." in page.text("#findings")
    assert f"#/runs/{drift['last_good'][0]['run']}" in page.all("#findings li a", "hash")

    differing = big.get(f"/runs/{run['id']}/table?differing=1")["rows"]
    assert list(page.boxes("tests")) == [row["id"] for row in differing]
    assert page.all("#tests tbody .box.bad") == ["28/28", "4/4", "4/4", "4/4"]
    page.follow("#tests .switcher:last-child a:last-child")
    assert len(page.boxes("tests")) == 2 * len(big_farm.OPERATIONS)

    page.follow("#findings a[href*=signature]")
    signature = big.get(f"/runs/{run['id']}/explain")["findings"][0]["signatures"][0]
    assert page.column("matches", "id") == [
        match["job"] for match in big.get(f"/search?signature={signature}")["matches"]]


def test_tests_are_ranked_and_each_has_its_history(big, page):
    page.open(f"{big.url}/#/tests")
    (flaky,) = big.get("/tests/flakiest")["tests"]
    assert [(row["test"], row["amount"]) for row in page.rows("flakiest")] == [
        (flaky["name"], str(flaky["flakes"]))]
    assert page.column("slowest", "id") == [t["id"] for t in big.get("/tests/slowest")["tests"]]

    page.follow("#flakiest a")
    assert page.menu("days").first_selected_option.text == "last 30 days"
    assert [(row["identity"], int(row["amount"])) for row in page.rows("by-device")][0] == (
        "Tesla T4", flaky["flakes"])
    assert len(page.rows("by-device")) == len(big_farm.KINDS)
    (cause,) = page.all("#failures summary .name")
    assert cause.startswith(f"{flaky['flakes']} times on ")
    page.follow("#by-device .switcher a:last-child")
    devices = {entry["device"]["id"]: entry
               for entry in big.get(f"/tests/{flaky['id']}/history?limit=2000")["devices"]}
    rows = page.rows("by-device")
    assert [int(row["amount"]) for row in rows] == [devices[row["id"]]["flakes"] for row in rows]
    assert len(page.all("#by-device .box.flaky")) == flaky["flakes"]

    page.go("#/tests")
    page.find("input[name=match]").send_keys("GEMM", Keys.ENTER)
    page.await_column("named", "test", [f"tests/test_{s}.py::test_gemm" for s in big_farm.SUITES])


def test_the_farm_lists_problems_first_and_a_device_has_its_history(big, page):
    page.open(f"{big.url}/#/farm")
    assert page.all("#hosts tr.group strong")[:3] == ["ampere-03", "turing-02", "ampere-01"]
    assert "libnvidia-opencl.so.1 cannot be loaded" in page.text("#hosts .problem")
    first = page.rows("hosts")[0]
    readings = big.get(f"/devices/{first['id']}")["readings"]
    assert first["temperature"] == f"{readings['temperature']} °C"
    assert first["memory"] == f"{readings['memory_used'] >> 30} GiB of 80 GiB"

    page.choose("state", "quarantined")
    (quarantined,) = page.rows("hosts")
    assert "Xid 79" in quarantined["activity"]
    page.follow("#hosts a.name")
    assert page.column("history", "state") == ["quarantined", "added"]
    assert "sm_80" in page.text("#inventory")


def test_a_failing_device_and_its_job_say_why(big, page):
    cause = "3 tests fail only on endian=big"
    page.open(f"{big.url}/#/devices/200")
    assert cause in page.text("#why")
    jobs = big.get("/devices/200")["latest_jobs"]
    assert {job["id"] for job in jobs[:2]} == {
        job["id"] for job in big.last_run["jobs"] if job["device"]["id"] == 200}
    assert [(row["id"], row["verdict"], counts_of(row)) for row in page.rows("latest-jobs")] == [
        (job["id"], job["verdict"], job["counts"]) for job in jobs]
    assert page.all(".scroller", "scrollWidth") == page.all(".scroller", "clientWidth")

    page.follow("#why .note a")
    assert page.text("#view h1").startswith("Job ") and cause in page.text("#why")
    page.go("#/devices/153")
    assert "driver 6.1.2 → 6.2.0" in page.text("#over-time")
    page.go("#/devices/1")
    assert page.text("#latest-jobs") and not page.text("#why")


def test_no_view_is_wider_than_a_phone_or_shows_a_status_by_colour_alone(big, page):
    run = big.last_run
    page.open(big.url)
    for address in ("#/", "#/commits?group=device", "#/runs?project=lib", f"#/runs/{run['id']}",
                    f"#/jobs/{run['jobs'][0]['id']}", "#/tests", "#/tests/1", "#/farm",
                    "#/devices/160"):
        page.go(address)
        for width in (320, 800):
            page.set_screen(width)
            assert not page.overflows(), (address, width)
        assert page.all(":is(.box, .status):not(:has(svg)), a.box:not([aria-label])") == []
    assert all(url.startswith(big.url) for url in page.requests())


def test_enter_opens_the_next_page_and_back_restores_the_scroll_position(big, page):
    page.open(big.url)
    page.script("document.querySelector('#rates [rel=next]').focus()")
    for start in (16, 31):
        page.browser.switch_to.active_element.send_keys(Keys.ENTER)
        page.await_text("#rates .pager", f"Rows {start}–")
    assert page.script("return document.querySelector('#view').ariaBusy") == "false"

    place = page.script("document.querySelector('#runs td a').focus(); return scrollY")
    page.browser.switch_to.active_element.send_keys(Keys.ENTER)
    page.await_text("#heading", "Run ")
    page.browser.back()
    page.await_text("#rates .pager", "Rows 31–")
    assert page.script("return scrollY") == place > 0


def test_the_keyboard_reaches_a_view_and_the_theme_can_be_chosen(big, page):
    page.open(big.url)
    page.browser.switch_to.active_element.send_keys(Keys.TAB * 3, Keys.ENTER)
    page.await_text("#grid", "Commits by model")
    assert page.script("return document.activeElement.tagName") == "H1"

    background = "return getComputedStyle(document.body).backgroundColor"
    light = page.script(background)
    page.set_screen(scheme="dark")
    assert page.script(background) != light
    page.find("#theme").send_keys("Light")
    page.open(big.url)
    assert page.script(background) == light
    page.script("localStorage.clear()")
