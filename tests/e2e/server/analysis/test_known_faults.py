"""Replays real failures of GPU libraries through the farm. See also test_verdicts.py."""

import re

import pytest

from canned_results import (BROKEN, FAILURES, ILLEGAL, MISSING, Shell, add_card, add_host, drift,
                            explain, names, only_finding, print_script, replay, stable_command, tap,
                            terms)
from fake_nvidia import FakeNvidia

ASSERTION = "python: THCAllocator.cpp:214: void release(Block*): Assertion `count == 0' failed.\n"


def unittest_log(*lines):
    return "".join(f"{name} (test_cuda.TestCuda) ... {end}" for name, end in lines)


def test_a_native_assertion_is_new_and_a_missing_module_is_old(farm):
    def attempt(commit, aborts):
        log = unittest_log(("test_add", "ok\n"), ("test_pin", ASSERTION if aborts else "ok\n"))
        ending = "\n" + "-" * 70 + "\nRan 2 tests in 0.1s\n\nOK\n"
        cuda = (print_script(farm, log, "kill -ABRT $$") if aborts
                else print_script(farm, log + ending))
        suites = {"cuda": cuda, "optim": print_script(farm, tap(test_lbfgs=MISSING))}
        return farm.finish(farm.http("POST", "/api/v1/runs", {
            "project": "torch", "branch": "main", "commit": commit,
            "suites": {name: {"run": stable_command(farm, name, run), "where": "type=host"}
                       for name, run in suites.items()},
        }).json)

    good = attempt("c1", aborts=False)
    run = attempt("c2", aborts=True)
    assert [job["counts"]["passed"] for job in run["jobs"]] == [1, 0]
    crash, missing = farm.cli_json("explain", run["id"])["findings"]
    assert (crash["kind"], crash["standing"]) == ("crash", "new")
    assert "count == 0" in crash["evidence"] and crash["in_flight"].endswith("test_pin")
    assert crash["last_good"] == [{"run": good["id"], "commit": "c1", "device": 1}]
    assert (missing["kind"], missing["standing"]) == ("missing-module", "already-failing")
    for command in ("explain", "show"):
        text = farm.cli(command, run["id"]).stdout
        assert "New: not failing on main.\n    Last good commit: c1 (run 1)." in text
        assert "Already failing on main." in text

    attempt("c2", aborts=False)  # some builds pass, and some do not
    assert [f["standing"] for f in explain(farm, run)["findings"]] == ["flaky", "already-failing"]


def test_an_assertion_after_rows_of_dots_is_compared_by_its_cause(farm):
    def attempt(commit, log, then):
        return replay(farm, print_script(farm, log, then), branch="main", commit=commit)

    attempt("c1", "." * 300 + "\n" + "-" * 70 + "\nRan 300 tests in 0.1s\n\nOK\n", "")
    log = (FAILURES / "a-native-assertion.log").read_text().split("Running CUDA tests\n")[1]
    log = log.split("test/run_test.sh")[0]
    first, second = (only_finding(farm, attempt(c, log, "kill -ABRT $$")) for c in ("c2", "c3"))
    assert "event_count == 0" in first["text"] and "in_flight" not in first
    assert (first["standing"], second["standing"]) == ("new", "already-failing")
    assert second["last_good"][0]["commit"] == "c1"


def test_a_compile_fault_is_placed_and_rerun_with_trace_variables(farm):
    card = add_card(farm, "gtx", FakeNvidia(farm))
    log = (FAILURES / "b-kernel-compile.log").read_text().split("and with OpenCL")[0]
    run = replay(farm, {1: "trained\n", card: print_script(farm, log, "exit 1")})
    finding = only_finding(farm, run)
    assert finding["kind"] == "kernel-compile" and finding["devices"] == {"failing": 1,
                                                                          "passing": 1}
    again = farm.cli_json("run", "--no-source", "--where", terms(finding["only_on"]), "--env",
                          "AF_TRACE=jit", "--", "sh", "-c", "echo $AF_TRACE")
    (job,) = again["jobs"]
    assert (job["device"]["id"], farm.log(job)) == (card, b"jit\n")
    assert {"driver", "cuda"} < set(farm.get(f"/jobs/{job['id']}")["history"][0]["attrs"])


def test_eight_failures_are_two_causes_and_the_hosts_differ(farm):
    old, new = add_host(farm, "mac-a", "pytools=2011"), add_host(farm, "mac-b", "pytools=2014")
    report = (FAILURES / "c-two-causes.xml").read_text()
    clean = re.sub(r'<failure.*?</failure>|failures="8"', "", report, flags=re.DOTALL)
    run = replay(farm, {device: Shell(f"({print_script(farm, text)}) > r.xml")
                        for device, text in ((old, report), (new, clean))}, reports=["r.xml"])
    findings = explain(farm, run)["findings"]
    assert [(f["kind"], len(f["tests"])) for f in findings] == [("nan", 6), ("missing-module", 2)]
    for finding in findings:
        assert terms(finding["only_on"]) == "pytools=2011"
        assert finding["differences"] == [
            {"key": "pytools", "failing": ["2011"], "passing": ["2014"]}]
    assert "Failing / passing: pytools 2011 / 2014\n" in farm.cli("explain", run["id"]).stdout


def test_skips_for_lack_of_a_device_are_flagged_where_the_job_held_one(farm):
    card = add_card(farm, "mac", FakeNvidia(farm))
    log = (FAILURES / "d-skipped.log").read_text()
    run = replay(farm, {1: log, card: log})
    finding = only_finding(farm, run)
    assert (run["verdict"], finding["kind"], len(finding["tests"])) == (
        "passed", "no-device-skip", 3)
    assert finding["jobs"] == [job["id"] for job in run["jobs"] if job["device"]["id"] == card]
    assert "No GPU present" in farm.cli("show", run["id"]).stdout

    run = replay(farm, {card: tap(a="skip no GPU found")})
    assert run["verdict"] == "empty"
    assert [f["kind"] for f in explain(farm, run)["findings"]] == ["no-device-skip", "empty"]


@pytest.mark.parametrize("name, ending", [
    ("a-native-assertion", "kill -ABRT $$"), ("b-kernel-compile", "exit 1"),
    ("c-two-causes", "exit 1"), ("e-byte-order", "exit 1")])
def test_the_farm_finds_in_a_log_the_kinds_that_diagnose_does(farm, name, ending):
    log = FAILURES / f"{name}.log"
    run = replay(farm, {1: print_script(farm, log.read_text(), ending)})
    assert ({finding["kind"] for finding in explain(farm, run)["findings"]}
            == {finding["kind"] for finding in farm.cli_json("diagnose", log)["findings"]})


def test_swapped_bytes_fail_only_on_the_big_endian_host(farm):
    big = add_host(farm, "mainframe", machine="s390x")
    log = (FAILURES / "e-byte-order.log").read_text()
    failed = farm.cli_json("diagnose", FAILURES / "e-byte-order.log")["tests"]
    passes = tap(**{test["name"]: "ok" for test in failed})
    run = replay(farm, {1: passes, big: print_script(farm, log, "exit 1")})
    finding = only_finding(farm, run)
    assert finding["kind"] == "byte-order"
    assert finding["only_on"] == [{"key": "endian", "value": "big"}]
    assert "Only on: endian=big (1 failing, 1 passing)" in farm.cli("show", run["id"]).stdout
    rows = farm.cli_json("compare", "--devices", f"1,{big}")["rows"]
    assert set(finding["tests"]) <= set(names(rows))


def test_passes_that_never_used_their_device_are_listed(lab):
    lab.start_server()
    run = replay(lab, {add_card(lab, "gpu", FakeNvidia(lab)): tap(a="ok")})
    answer = explain(lab, run)
    assert answer["findings"] == []
    assert [job["job"] for job in answer["device_unused"]] == [run["jobs"][0]["id"]]
    for command in ("explain", "show"):
        assert re.search("never seen to use (its|the) device", lab.cli(command, run["id"]).stdout)


def test_tests_that_skip_quietly_are_compared_with_the_baseline(farm):
    replay(farm, tap(cpu="ok", gpu="ok", jit="ok", slow="skip"), branch="main", commit="c1")
    run = replay(farm, tap(cpu="ok", gpu="skip cupy is not installed", slow="skip"), branch="pr")
    answer = explain(farm, run)
    assert (names(answer["newly_skipped"]), names(answer["vanished"])) == (["gpu"], ["jit"])
    assert "Newly skipped: gpu (#1)\nVanished: jit (#1)\n" in farm.cli("show", run["id"]).stdout


def test_one_illegal_address_is_one_finding_and_an_ordinary_failure_is_another(farm):
    later = {f"t{n}": ILLEGAL for n in range(1054)}
    run = replay(farm, tap(plain=BROKEN, first=ILLEGAL, **later))
    fault, ordinary = explain(farm, run)["findings"]
    assert (fault["kind"], fault["tests"]) == ("device-fault", ["first"])
    assert fault["collateral"] == list(later)
    assert ordinary["tests"] == ["plain"] and "collateral" not in ordinary


def test_failures_and_then_a_segfault_are_all_reported_although_there_is_no_report(farm):
    log = unittest_log(*((f"test_{n}", "FAIL\n") for n in range(5)), ("test_last", ""))
    run = replay(farm, print_script(farm, log, "kill -SEGV $$"), reports=["r.xml"])
    crash, failures = explain(farm, run)["findings"]
    assert crash["in_flight"].endswith("test_last") and "SIGSEGV" in str(crash)
    assert len(failures["tests"]) == 5


def test_confounded_attributes_are_named_with_the_device_that_would_settle_them(farm):
    volta = add_host(farm, "volta", "card=v100", "toolkit=11")
    ampere = add_host(farm, "ampere", "card=a100", "toolkit=12")
    other = add_host(farm, "other", "card=a100", "toolkit=11")
    run = replay(farm, {volta: tap(conv="ok"), ampere: tap(conv=BROKEN)})
    finding = only_finding(farm, run)
    conditions = [terms(condition) for condition in (finding["only_on"], *finding["or_only_on"])]
    assert conditions[:2] == ["card=a100", "toolkit=12"] and finding["settled_by"]["id"] == other
    assert f"--where id={other}" in farm.cli("explain", run["id"]).stdout

    run = replay(farm, {volta: tap(conv="ok"), ampere: tap(conv=BROKEN), other: tap(conv="ok")})
    assert terms(only_finding(farm, run)["only_on"]) == "toolkit=12"


def test_error_magnitudes_are_kept_by_test_and_device(farm):
    other = add_host(farm, "mi300")
    run = replay(farm, {1: tap(gemm=drift(0.001), conv=drift(0.002)),
                        other: tap(gemm=drift(0.01), conv="ok")})
    finding = only_finding(farm, run)
    assert (finding["kind"], finding["drift"]) == ("tolerance", {"absolute": pytest.approx(0.01)})
    assert [(d["device"], d["test"], round(d["absolute"], 6))
            for d in finding["drift_by_device"]] == [(1, "conv", 0.002), (other, "gemm", 0.01)]
    history = farm.cli_json("history", "gemm")
    assert [round(device["drift"], 6) for device in history["devices"]] == [0.001, 0.01]


def test_a_hang_is_traced_to_a_driver_across_runs(farm):
    ids = [add_host(farm, f"node-{n}", f"kmd={kmd}") for n, kmd in enumerate(("new", "new", "old"))]
    hang = "HW Exception by GPU node-2 reason :GPU Hang"
    for victim in (ids[0], ids[1], ids[0]):
        run = replay(farm, {device: tap(a=hang if device == victim else "ok") for device in ids})
    (signature,) = only_finding(farm, run)["signatures"]
    for word in (signature, "gpu hang"):
        found = farm.cli_json("search", word, "--days", 9)
        assert [match["device"]["id"] for match in found["matches"]] == [ids[0], ids[1], ids[0]]
        assert terms(found["only_on"]) == "kmd=new"
    assert farm.cli_json("search", signature)["breakdown"]["kmd"] == [
        {"value": "new", "matches": 3, "jobs": 6}, {"value": "old", "matches": 0, "jobs": 3}]
    assert re.search(r"kmd +new +3 +6\n", farm.cli("search", signature).stdout)
