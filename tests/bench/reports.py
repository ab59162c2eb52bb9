"""Measures the report readers: python3 tests/bench/reports.py [BUILD]

Each case is a generated file that `ci-workspace collect` reads as an attempt's console output, so
the time includes writing the results. It prints the lowest CPU time of three runs and the peak
memory, and fails if a case gives the wrong number of tests.
"""

import os
import pathlib
import subprocess
import sys
import tempfile

MEGABYTE = 1_000_000
TRACE = "".join(f"  frame {i} of a long traceback, with a path and a line\n" for i in range(20))


def fails(i):
    return i % 100 == 7


def junit(count):
    yield '<testsuite name="pytest">'
    for i in range(count):
        failure = f'<failure message="differs">{TRACE}</failure>' if fails(i) else ""
        yield f'<testcase classname="test_blas" name="test_gemm[{i}]" time="0.01">{failure}'
        yield "</testcase>\n"
    yield "</testsuite>"


def tap(count):
    yield f"1..{count}\n"
    for i in range(count):
        yield f"{'not ' * fails(i)}ok {i + 1} - gemm {i}\n"


def pytest(count):
    yield "=== test session starts ===\n"
    for i in range(count):
        yield f"test_blas.py::test_gemm[{i}] {'FAILED' if fails(i) else 'PASSED'} [ 50%]\n"
    yield "=== FAILURES ===\n"
    for i in filter(fails, range(count)):
        yield f"___ test_gemm[{i}] ___\n{TRACE}E   assert 0\n"
    yield f"=== {count // 100} failed, {count - count // 100} passed in 9.00s ===\n"


def unittest(count):
    for i in range(count):
        yield "F" if fails(i) else "."
    for i in filter(fails, range(count)):
        yield f"\n{'=' * 70}\nFAIL: test_{i} (blas.Gemm)\n{'-' * 70}\n{TRACE}"
    yield f"Ran {count} tests in 9.000s\n\nFAILED (failures={count // 100})\n"


def gtest(count):
    yield f"[==========] Running {count} tests from 1 test suite.\n"
    for i in range(count):
        yield f"[ RUN      ] Blas.Gemm/{i}\n"
        yield f"{TRACE}[  FAILED  ]" if fails(i) else "[       OK ]"
        yield f" Blas.Gemm/{i} (1 ms)\n"
    yield f"[==========] {count} tests from 1 test suite ran. (9 ms total)\n"


def ctest(count):
    yield "Test project /build\n"
    for i in range(1, count + 1):
        verdict = "***Failed" if fails(i) else "   Passed"
        yield f"    Start {i}: gemm{i}\n{i}/{count} Test #{i}: gemm{i} .....{verdict}    0.01 sec\n"
    yield f"99% tests passed, {count // 100} tests failed out of {count}\n"


def padded(before, filler, megabytes, after):
    yield before
    for _ in range(megabytes):
        yield filler * (MEGABYTE // len(filler))
    yield after


BUILD_LOG = """\
[ 42%] Building CUDA object src/CMakeFiles/blas.dir/kernels/gemm_batched_strided.cu.o
cd /work/build/src && /usr/local/cuda/bin/nvcc -O3 -I/work/include -std=c++17 -c gemm.cu -o gemm.o
/work/src/gemm.cu:120:7: warning: unused variable 'lda' [-Wunused-variable]
-- Looking for pthread_create in pthreads - not found
"""
GTEST_START = "[==========] Running 1 test.\n[ RUN      ] A.B\n"
GTEST_END = "[  FAILED  ] A.B (1 ms)\n[==========] 1 test ran.\n"


def cases():
    for form in (junit, tap, pytest, unittest, gtest, ctest):
        for count in (100_000, 1_000_000):
            yield f"{form.__name__}, {count:,} tests", count, form(count)
    yield "50 MB output node", 1, padded("<testsuite><testcase name='a'><failure/><system-out>",
                                         TRACE, 50, "</system-out></testcase></testsuite>")
    yield "50 MB attribute", 1, padded("<testsuite><testcase name='a'><failure message='",
                                       "value ", 50, "'/></testcase></testsuite>")
    yield "50 MB line in a test", 1, padded(GTEST_START, "value ", 50, GTEST_END)
    yield "50 MB of lines in a test", 1, padded(GTEST_START, TRACE, 50, GTEST_END)
    yield "100 MB build log", 0, padded("", BUILD_LOG, 100, "")


def measure(program, spool):
    """Returns seconds and KiB. It uses GNU time, since a direct child inherits our peak memory."""
    usage = spool / "usage"
    timer = ["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", usage]
    subprocess.run([*timer, program, "collect", spool])
    user, system, peak = usage.read_text().split()
    return float(user) + float(system), int(peak)


def main():
    build = sys.argv[1] if len(sys.argv) > 1 else "build"
    program = os.path.abspath(f"{build}/libexec/ci-farm/ci-workspace")
    print("| Input | MB | Seconds | MB/s | Peak MiB |\n|---|--:|--:|--:|--:|")
    for name, count, pieces in cases():
        with tempfile.TemporaryDirectory() as directory:
            spool = pathlib.Path(directory)
            with open(spool / "log", "w") as log:
                log.writelines(pieces)
            size = (spool / "log").stat().st_size / MEGABYTE
            seconds, peak = min(measure(program, spool) for _ in range(3))
            results = spool / "results"
            found = results.read_bytes().count(b"\n") if results.exists() else 0
        if found != count:
            sys.exit(f"{name}: {found} tests were read")
        print(f"| {name} | {size:.1f} | {seconds:.2f} | {size / max(seconds, 0.01):.0f} "
              f"| {peak / 1024:.0f} |", flush=True)


if __name__ == "__main__":
    main()
