"""Measures how well `ci-farm diagnose` finds swapped bytes in arrays that real NumPy printed.

Usage: swapped_arrays.py CI_FARM [ARRAYS_PER_ROW]
"""

import json
import subprocess
import sys
import warnings
from xml.sax.saxutils import escape

import numpy as np

DTYPES = ("float16", "float32", "float64", "int16", "int32", "int64")
SHAPES = ((3,), (6,), (2, 3), (10,), (4, 5), (2, 3, 4), (2000,), (50, 50))


def ordinary(rng, dtype, shape):
    """Values such as tests expect: random, round, or counting up."""
    style, size = rng.integers(3), int(np.prod(shape))
    if style == 0:
        values = rng.standard_normal(size) * (1 if dtype.startswith("float") else 3000)
    elif style == 1:
        values = rng.integers(1, 200, size) / (4 if dtype.startswith("float") else 1)
    else:
        values = np.arange(size) + rng.integers(1, 50)
    return values.astype(dtype).reshape(shape)


# Each gives the actual array for an expected one.
FAULTS = {
    "swapped": lambda rng, a: a.byteswap(),
    "unrelated": lambda rng, a: ordinary(rng, a.dtype.name, a.shape),
    "random bits": lambda rng, a: np.frombuffer(rng.bytes(a.nbytes), a.dtype).reshape(a.shape),
    "drift": lambda rng, a: (a * (1 + rng.standard_normal(a.shape) * 2e-3) + 1e-3).astype(a.dtype),
    "reversed": lambda rng, a: np.flip(a),
    "zeros": lambda rng, a: np.zeros_like(a),
    "tiny": lambda rng, a: (rng.integers(1, 200, a.shape, dtype=f"u{a.itemsize}")).view(a.dtype),
}


def failure(rng, dtype, fault):
    while True:
        expected = ordinary(rng, dtype, SHAPES[rng.integers(len(SHAPES))])
        pair = [FAULTS[fault](rng, expected), expected]
        check = (np.testing.assert_array_equal, np.testing.assert_allclose)[rng.integers(2)]
        try:
            check(*(pair if rng.integers(2) else reversed(pair)))
        except AssertionError as error:
            return f"AssertionError: {error}"


def measure(diagnose, count):
    """Counts byte-order findings by (fault, dtype). diagnose(xml) returns the findings."""
    rng = np.random.default_rng(1)
    rows = {(fault, dtype): 0 for fault in FAULTS for dtype in DTYPES}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [f'<testcase name="{fault}/{dtype}/{i}"><failure>'
                 f"{escape(failure(rng, dtype, fault))}</failure></testcase>\n"
                 for fault, dtype in rows for i in range(count)]
    for finding in diagnose(f"<testsuite>{''.join(cases)}</testsuite>"):
        for name in finding["tests"] if finding["kind"] == "byte-order" else []:
            fault, dtype, _ = name.split("/")
            rows[fault, dtype] += 1
    return rows


def main(program, count="500"):
    def diagnose(xml):
        out = subprocess.check_output([program, "diagnose", "--json", "-"], input=xml, text=True)
        return json.loads(out)["findings"]

    rows = measure(diagnose, int(count))
    print(f"NumPy {np.__version__}: called swapped, of {count}")
    print(f"{'':12}" + "".join(f"{dtype:>9}" for dtype in DTYPES))
    for fault in FAULTS:
        print(f"{fault:12}" + "".join(f"{rows[fault, dtype]:9}" for dtype in DTYPES))


if __name__ == "__main__":
    main(*sys.argv[1:])
