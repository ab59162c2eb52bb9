"""NVIDIA's own headers, stubs and tools, where a CUDA toolkit is installed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import TIMEOUT


def in_toolkit(pattern):
    nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve()
    toolkit = Path(os.environ.get("CUDA_HOME", nvcc.parent.parent))
    found = sorted([*toolkit.glob(pattern), *toolkit.glob(f"targets/*/{pattern}")])
    if not found:
        pytest.skip(f"no CUDA toolkit with {pattern}; set CUDA_HOME to one")
    return found[0]


def must_run(*argv):
    result = subprocess.run(argv, text=True, capture_output=True, timeout=TIMEOUT)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
