"""ci-farm diagnose, on whole reports and on excerpts that mail and build services have mangled."""

import json
import os
import textwrap

import pytest

import swapped_arrays
from lab import ROOT

FAILURES = ROOT / "tests/fixtures/failures"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"


def sample(name):
    return (FAILURES / name).read_text()


def diagnose(lab, text):
    return lab.cli_json("diagnose", "-", stdin=text)


def kinds(result):
    return [finding["kind"] for finding in result["findings"]]


def junit(*failures):
    cases = (f'<testcase name="t{i}"><failure message="{message}"/></testcase>'
             for i, message in enumerate(failures))
    return f"<testsuite>{''.join(cases)}</testsuite>"


def test_a_native_assertion_is_shown_and_a_missing_module_set_apart(lab):
    result = lab.cli_json("diagnose", FAILURES / "a-native-assertion.log")
    assert not result["complete"]
    assert kinds(result) == ["crash", "missing-module"]
    assert "Assertion `block->event_count == 0' failed" in result["findings"][0]["text"]
    assert "scipy" in result["findings"][1]["text"]


def test_the_test_that_was_running_is_named(lab):
    result = diagnose(lab, textwrap.dedent("""\
        [==========] Running 3 tests from 1 test suite.
        [ RUN      ] Pool.OutOfMemory
        error: out of memory, as this test intends
        [       OK ] Pool.OutOfMemory (2 ms)
        [ RUN      ] Pool.Release
        unit: pool.cc:31: void release(): Assertion `count > 0' failed.
        """))
    assert (result["counts"]["passed"], result["counts"]["crashed"]) == (1, 1)
    [finding] = result["findings"]
    assert (finding["kind"], finding["tests"]) == ("crash", ["Pool::Release"])
    assert "Pool::Release" in finding["text"] and "count > 0" in finding["text"]


def test_compile_errors_on_two_back_ends_are_one_fault(lab):
    result = lab.cli_json("diagnose", FAILURES / "b-kernel-compile.log")
    assert kinds(result) == ["kernel-compile"]
    assert "format" not in result and result["tests"] == []


@pytest.mark.parametrize("name", ["c-two-causes.log", "c-two-causes.xml"])
def test_eight_failures_are_two_causes(lab, name):
    result = lab.cli_json("diagnose", FAILURES / name)
    assert result["complete"]
    assert (result["counts"]["passed"], result["counts"]["failed"]) == (27, 8)
    assert [(f["kind"], len(f["tests"])) for f in result["findings"]] == [
        ("nan", 6), ("missing-module", 2)]


def test_skips_for_lack_of_a_device_are_flagged(lab):
    [finding] = lab.cli_json("diagnose", FAILURES / "d-skipped.log")["findings"]
    assert finding["kind"] == "no-device-skip"
    assert finding["tests"] == [f"test_metal::test_allreduce_metal[{n}]" for n in (1, 2, 3)]


def test_swapped_bytes_are_seen_through_a_build_service_log(lab):
    [finding] = lab.cli_json("diagnose", FAILURES / "e-byte-order.log")["findings"]
    assert finding["kind"] == "byte-order"
    assert [name.rpartition("[")[2] for name in finding["tests"]] == ["float32]", "float16]"]


def cut_at(width):
    return lambda line: [line[at:at + width] for at in range(0, len(line) or 1, width)]


def filled_to(width):
    return lambda line: textwrap.wrap(line, width, break_long_words=False,
                                      break_on_hyphens=False) or [""]


@pytest.mark.plain_only
@pytest.mark.parametrize("name, expected", [
    ("a-native-assertion.log", {"crash", "missing-module"}),
    ("b-kernel-compile.log", {"kernel-compile"}),
    ("c-two-causes.log", {"nan", "missing-module"}),
    ("d-skipped.log", {"no-device-skip"}),
    ("swapped-arrays.log", {"byte-order"}),
])
def test_a_paste_may_be_wrapped_stamped_and_quoted(lab, name, expected):
    wrong = {}
    for wrap in (cut_at, filled_to):
        for width in (57, 72, 80, 101):
            for stamp, quote in (("", ""), ("[  93s] ", ""), ("", "> "), ("12:00:07 ", "> > ")):
                lines = (quote + piece for line in sample(name).splitlines()
                         for piece in wrap(width)(stamp + line))
                found = kinds(diagnose(lab, "Hello,\n\n" + "\r\n".join(lines) + "\n\nAny idea?\n"))
                if sorted(found) != sorted(expected):
                    wrong[wrap.__name__, width, stamp, quote] = found
    assert not wrong


def test_a_fragment_cut_at_both_ends_shows_several_findings(lab):
    result = diagnose(lab, textwrap.dedent("""\
        nan=True)
            with pytest.raises(torch.cuda.OutOfMemoryError):
        E   ModuleNotFoundError: No module named 'cupy'

        and later on, though I do not think that it is out of memory:

        Failed to initialize NVML: Driver/library version mismatch
         x: array([4.6006e-41, 8.9683e-44, 2.3049e-41], dtype=float32)
         y: array([1., 2., 3"""))
    assert kinds(result) == ["driver-mismatch", "byte-order", "missing-module"]


def test_evidence_outside_any_test_is_found(lab):
    result = diagnose(lab, textwrap.dedent("""\
        1..1
        ok 1 - survives being out of memory
        Memory access fault by GPU node-1 (Agent handle: 0x1992010) on address 0x54fc00000.
        """))
    assert (result["format"], kinds(result)) == ("tap", ["device-fault"])


def test_a_cause_past_the_limit_of_a_trace_is_found(lab):
    source = "        step()\n" * 3000
    result = diagnose(lab, textwrap.dedent("""\
        ==================== test session starts ====================
        collected 1 item

        test_big.py F                                          [100%]

        ========================== FAILURES =========================
        __________________________ test_big _________________________

        {}E       {}

        test_big.py:3001: RuntimeError
        ===================== 1 failed in 0.12s =====================
        """).format(source, ILLEGAL))
    assert kinds(result) == ["device-fault"]


def test_an_ordinary_build_log_has_no_findings(lab):
    out = lab.cli("diagnose", FAILURES / "build-with-warnings.log").stdout
    assert out == "No test runner is recognised, so there are no counts.\nNo findings.\n"


def test_a_warning_keeps_its_source_wherever_a_long_log_is_cut(lab):
    log = "".join("x" * i + "\n" + sample("build-with-warnings.log") for i in range(400))
    assert kinds(diagnose(lab, log)) == []


def test_what_a_passing_test_printed_is_not_a_finding(lab):
    result = diagnose(lab, textwrap.dedent("""\
        ==================== test session starts ====================
        collected 2 items

        test_a.py::test_retry RuntimeError: CUDA out of memory
        PASSED
        test_a.py::test_errors[illegal memory access] PASSED

        ========================== PASSES ===========================
        ________________________ test_retry _________________________
        ------------------- Captured stdout call --------------------
        error: CUDA out of memory, retrying
        ===================== 2 passed in 0.12s =====================
        """))
    assert (result["counts"]["passed"], result["findings"]) == (2, [])


def test_a_thousand_failures_read_as_one_fault_and_its_collateral(lab):
    report = junit("ImportError: No module named scipy", *[ILLEGAL] * 1000)
    assert lab.cli("diagnose", "-", stdin=report).stdout.splitlines()[:6] == [
        "1001 failed (junit)",
        "",
        "device-fault: A kernel accessed an illegal address, and 999 later failures are collateral",
        f"    {ILLEGAL}",
        "    Test: t1",
        "    Collateral: t2, t3, t4 and 996 more",
    ]


def test_under_ctest_no_failure_is_collateral(lab):
    case = ('<testcase name="t{0}" classname="t{0}" time="1" status="fail"><failure message=""/>'
            f"<system-out>{ILLEGAL}</system-out></testcase>")
    report = f"<testsuite>{case.format(1)}{case.format(2)}</testsuite>"
    [finding] = diagnose(lab, report)["findings"]
    assert finding["tests"] == ["t1", "t2"] and "collateral" not in finding


def test_a_file_that_cannot_be_read_is_bad_input(lab):
    assert "nothing.log: cannot open it" in lab.cli("diagnose", "nothing.log", status=2).stderr
    assert "it is a directory" in lab.cli("diagnose", ".", status=2).stderr
    bomb = '<?xml version="1.0"?><!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>'
    assert "entit" in lab.cli("diagnose", "-", stdin=bomb, status=2).stderr


def test_an_empty_or_binary_file_has_no_findings(lab):
    for content in (b"", bytes(range(256)) * 300):
        out = lab.cli("diagnose", "--json", "-", stdin=content, text=False).stdout
        assert json.loads(out)["findings"] == []


@pytest.mark.plain_only
def test_memory_does_not_grow_with_the_size_of_a_log(lab):
    def peak(copies):
        path = lab.project / "big.log"
        with path.open("w") as log:
            for _ in range(copies):
                log.write(sample("build-with-warnings.log") + sample("b-kernel-compile.log"))
        child = lab.spawn("ci-farm", "diagnose", path)
        assert b"kernel-compile" in child.stdout.read()
        return os.wait4(child.pid, 0)[2].ru_maxrss * 1024, path.stat().st_size

    (small, _), (large, size) = peak(500), peak(10000)
    assert large - small < size / 4


@pytest.mark.plain_only
def test_only_swapped_arrays_are_called_swapped(lab):
    count = 40
    rows = swapped_arrays.measure(lambda report: diagnose(lab, report)["findings"], count)
    for (fault, dtype), called in rows.items():
        if fault != "swapped":
            assert called == 0, (fault, dtype)
        else:  # a float64 printed to 7 digits shows few of the bits that a swap moves
            assert called >= (count * 0.7 if dtype == "float64" else count), dtype


@pytest.mark.parametrize("name, kind", [
    ("rust-assert.xml", "other"), ("cuda-not-ready.log", "driver-mismatch"),
    ("nccl-timeout.log", "device-fault"), ("julia-memory.log", "out-of-memory"),
    ("vulkan-driver.log", "driver-mismatch"), ("compile-without-message.log", "kernel-compile")])
def test_errors_of_other_libraries_have_their_kinds(lab, name, kind):
    assert kinds(lab.cli_json("diagnose", FAILURES / name)) == [kind]
