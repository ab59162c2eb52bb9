"""Checks the PTX against its source, and the Driver API declarations against the CUDA toolkit."""

import hashlib
import re

import pytest

from agent_helpers import inventory
from cuda_toolkit import in_toolkit, must_run
from lab import ROOT

SELFTEST = ROOT / "agent/selftest"
PROGRAMS = ["canary", "kernels"]


def read_bindings(suffix):
    return (ROOT / f"agent/devices/backends/cuda/driver{suffix}").read_text()


def bound_symbols():
    """(symbol, table, member) for every function that the agent looks up."""
    source = read_bindings(".c")
    symbols = re.findall(r'\{"(cu\w+)", (LISTING|COMPUTE)\((\w+)\)', source)
    assert len(symbols) == source.count('{"cu') > 0
    return symbols


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_ptx_was_made_from_the_present_source(program):
    source = b"".join((SELFTEST / name).read_bytes()
                      for name in (f"{program}.cl", "ptx_builtins.h"))
    text = (SELFTEST / f"{program}.ptx").read_text()
    assert hashlib.sha256(source).hexdigest() in text, "run agent/selftest/make-ptx.sh"
    assert "\n.version 4.0\n.target sm_50\n" in text


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_ptxas_assembles_the_kernels(tmp_path, arch, program):
    ptxas = in_toolkit("bin/ptxas")
    if arch not in must_run(ptxas, "--help"):
        pytest.skip(f"this toolkit does not know {arch}")
    source, cubin = SELFTEST / f"{program}.ptx", tmp_path / "cubin"
    must_run(ptxas, f"-arch={arch}", "--warning-as-error", source, "-o", cubin)
    names = re.findall(rb"__kernel void (\w+)", source.with_suffix(".cl").read_bytes())
    assert names and all(name in cubin.read_bytes() for name in names)


def test_the_toolkits_stub_is_a_problem_and_has_every_symbol_that_we_bind(lab):
    stub = in_toolkit("lib*/stubs/libcuda.so")
    (lab.dir / "libcuda.so.1").symlink_to(stub)
    found = inventory(lab, {"LD_LIBRARY_PATH": str(lab.dir), "CUDA_VISIBLE_DEVICES": None})
    assert [device["attrs"]["type"] for device in found["devices"]] == ["host"]
    (problem,) = found["problems"]
    assert "cuInit gave error 34: libcuda is the toolkit's stub" in problem["message"]
    exported = must_run("nm", "-D", "--defined-only", stub).split()
    assert [symbol for symbol, _, _ in bound_symbols() if symbol not in exported] == []


def test_our_declarations_agree_with_the_toolkits_header(tmp_path):
    header = in_toolkit("include/cuda.h")
    ours = read_bindings(".h")
    constants = re.findall(r"^#define (CU\w+) (\d+)$", ours, re.MULTILINE)
    types = re.findall(r"^typedef ([\w ]+ \*?)(CU\w+);$", ours, re.MULTILINE)
    assert constants and types
    (tmp_path / "check.c").write_text("\n".join([
        '#include "agent/devices/backends/cuda/driver.h"',
        *(f'_Static_assert({name} == {value}, "{name}");' for name, value in constants),
        *(f'_Static_assert(sizeof({name}) == sizeof({real}), "{name}");' for real, name in types),
        '_Static_assert(sizeof(CUuuid) == 16, "CUuuid");',
        "void check(struct cuda *LISTING, struct cuda_compute *COMPUTE) {",
        # As dlsym() finds it, not as a macro renames it.
        *(f"#undef {symbol}\n{table}->{member} = {symbol};"
          for symbol, table, member in bound_symbols()),
        "}",
    ]))
    # The internal switch declares each function's older versions under their own names.
    must_run("cc", "-std=c11", "-Wall", "-Werror", "-fsyntax-only", "-I", ROOT, "-isystem",
             header.parent, "-DCUDA_VENDOR_HEADER=<cuda.h>", "-D__CUDA_API_VERSION_INTERNAL",
             tmp_path / "check.c")
