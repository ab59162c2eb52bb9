"""A test's history, comparisons and exports."""

import csv
import io
import re
from xml.etree import ElementTree

from agent_helpers import all_pages, counts
from canned_results import BROKEN, Shell, add_host, names, print_script, replay, shards, tap


def reporting(lab, xml):
    return {"outputs": Shell(f"({print_script(lab, xml)}) > r.xml"), "reports": ["r.xml"]}


def statuses(page):
    return {row["name"]: [cell.get("status") for cell in row["cells"]] for row in page["rows"]}


def test_a_tests_history_is_found_by_name_and_paged(farm):
    other = add_host(farm, "other")
    steps = (("main", "ok"), ("pr", BROKEN), ("main", "skip"))
    runs = [replay(farm, {1: tap(copy_in="ok", copy_out="ok"), other: tap(copy_in=outcome)},
                   branch=branch, commit=f"c{n}")
            for n, (branch, outcome) in enumerate(steps)]
    history = farm.cli_json("history", "y_in")
    assert [(d["device"]["id"], d["statuses"]) for d in history["devices"]] == [
        (1, ["passed"] * 3), (other, ["skipped", "failed", "passed"])]
    path = f"/tests/{history['test']['id']}/history"
    assert all_pages(farm, f"{path}?limit=2", "results") == history["results"]
    assert [r["run"] for r in farm.get(f"{path}?device={other}&branch=main")["results"]] == [
        runs[2]["id"], runs[0]["id"]]
    assert re.search(r"other +\.Fs +1 +1 +1 +0", farm.cli("history", "copy_in").stdout)

    replay(farm, {1: tap(copy_in="ok", add="ok")}, suite="more")
    assert "--suite" in farm.cli("history", "copy_in", status=2).stderr
    assert "a whole name" in farm.cli("history", "copy", status=2).stderr
    assert "no test is called" in farm.cli("history", "paste", status=2).stderr
    assert len(farm.cli_json("history", "copy_in", "--suite", "more")["results"]) == 1
    assert names(all_pages(farm, "/tests?limit=1", "tests")) == [
        "copy_in", "copy_out", "add", "copy_in"]
    assert names(farm.cli_json("tests", "c*_out", "--project", "test")["tests"]) == ["copy_out"]
    assert farm.http("GET", "/api/v1/tests/999/history").status == 404


def test_the_slowest_tests_are_those_of_the_latest_run(farm):
    for times in ((9, 1, 2), (1, 3, 2)):
        cases = "".join(f'<testcase name="t{n}" time="{time}"/>' for n, time in enumerate(times))
        replay(farm, **reporting(farm, f"<testsuite>{cases}</testsuite>"))
    tests = all_pages(farm, "/tests/slowest?project=test&limit=2", "tests")
    assert [(t["name"], t["microseconds"] // 10**6) for t in tests] == [
        ("t1", 3), ("t2", 2), ("t0", 1)]
    assert farm.cli("tests", "--slowest").stdout.splitlines()[1].split()[0] == "3s"


def test_devices_and_runs_are_compared(farm):
    other = add_host(farm, "other")
    same = {f"t{n}": "ok" for n in range(5)}
    first = replay(farm, {1: shards(farm, tap(a="ok", **same), tap(b="ok", c="ok")),
                          other: shards(farm, tap(b="skip"), tap(a=BROKEN, **same))}, shards=2)
    expected = {"a": ["passed", "failed"], "b": ["passed", "skipped"], "c": ["passed", "absent"]}
    assert statuses(farm.cli_json("compare", first["id"])) == expected
    assert statuses(farm.cli_json("compare", "--devices", f"1,{other}", first["id"])) == expected
    for query, count in (("limit=3", 8), ("limit=1&differing=1", 3)):
        rows = all_pages(farm, f"/runs/{first['id']}/table?{query}", "rows")
        assert len(set(names(rows))) == len(rows) == count

    second = replay(farm, {1: tap(a="ok", b="ok", c=BROKEN, **same),
                           other: tap(a=BROKEN, b="skip", **same)})
    assert statuses(farm.cli_json("compare", first["id"], second["id"])) == {
        "c": ["passed", "absent", "failed", "absent"]}
    assert re.search(r"c +passed +absent +failed +absent",
                     farm.cli("compare", first["id"], second["id"]).stdout)
    assert set(statuses(farm.cli_json("compare", "--devices", f"1,{other}"))) == {"a", "b", "c"}
    for words in ([], [999], [first["id"], 999], ["--devices", "1"], ["--devices", "1,99"], ["x"]):
        assert farm.cli("compare", *words, status=2).stderr.count("\n") == 1


def test_junit_is_valid_whatever_the_tests_printed_and_reads_back(farm):
    add_host(farm, "other")
    odd = b"\x1b[31mred\x1b[0m \x01\x08 \xff\xfe \xef\xbf\xbe ]]> <a b=\"c\">&amp;"
    many = b"".join(b"ok %d t%d\n" % (n, n) for n in range(4, 4504))
    run = replay(farm, b"TAP version 13\n1..4503\nnot ok 1 a " + odd + b"\n# " + odd
                 + b"\nok 2 b::c[x::y] # SKIP " + odd + b"\nok 3 d\n" + many)
    xml = farm.cli("export", run["id"], text=False).stdout
    root = ElementTree.fromstring(xml)
    assert (root.get("tests"), len(root.findall("*/testcase"))) == ("9006", 9006)
    assert ']]> <a b="c">&amp;' in root.find("*/testcase/failure").get("message")
    (farm.project / "r.xml").write_bytes(xml)
    again = farm.cli_json("diagnose", "r.xml")
    assert again["complete"]
    assert again["counts"] == run["counts"] == counts(passed=9002, failed=2, skipped=2)
    assert any(name.endswith("::b::c[x::y]") for name in names(again["tests"]))
    assert farm.cli_json("export", run["id"])["text"] == xml.decode()
    assert "junit or markdown" in farm.cli("export", run["id"], "--format", "pdf", status=2).stderr
    assert farm.cli("export", 999, status=2).stdout == ""


def test_a_job_that_is_not_green_never_exports_as_green(farm):
    for run in (replay(farm, print_script(farm, tap(a="ok"), "exit 3")),
                replay(farm, tap(a="skip")),
                replay(farm, "", reports=["r.xml"]), replay(farm, "", where="type=gpu", wait="0s")):
        root = ElementTree.fromstring(farm.cli("export", run["id"], text=False).stdout)
        (error,) = root.findall("*/testcase/error")
        assert (error.get("message"), root.get("errors")) == (run["jobs"][0]["reason"], "1")


def test_users_text_stays_text_in_markdown_and_in_a_spreadsheet(lab):
    lab.start_server()
    lab.start_agent("=1+1;@SUM(\"a\",b)")
    name = "<img src=x> [a](http://b) *c* `d` | @team www.e.org"
    run = replay(lab, tap(**{name: f"ValueError: {name}", "fine": "ok"}), branch="<b>")
    text = lab.cli("export", run["id"], "--format", "markdown").stdout
    assert text.startswith(f"## Run {run['id']}: failed\n") and "| failed | 1 | 1 | 0 |" in text
    bare = re.sub(r"\\.", "", text)
    for markup in ("<", "[", "*c*", "`", "@team", "http://", "www.e"):
        assert markup not in bare
    assert name in re.sub(r"\\(.)", r"\1", text.replace("&#8288;", ""))

    (row,) = csv.DictReader(io.StringIO(lab.cli("rates", "--csv").stdout))
    assert row["host"] == "'=1+1;'@SUM(\"a\",b)"
    assert (row["passed"], row["failed"], row["pass_rate"], row["driver"]) == ("1", "1", "0.5", "")
    assert lab.http("GET", "/api/v1/rates?format=csv").headers.get_content_type() == "text/csv"
