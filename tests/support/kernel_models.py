"""Reference results for the self-test's kernels, in Python that shares no code with the agent."""

import math
import struct
from fractions import Fraction


def canary(values, count):
    for i, value in enumerate(values):
        x = (value + i) % 2**32
        x = (x ^ x >> 16) * 0x85ebca6b % 2**32
        x = (x ^ x >> 13) * 0xc2b2ae35 % 2**32
        yield x ^ int.from_bytes(struct.pack(">f", (x // 2**20 * 3 + 8) / 8), "big")


def round_trip(bits):
    golden_ratio = (math.isqrt(5 * 4**bits) - 2**bits) // 2
    return lambda values, count: ((x * golden_ratio + i) % 2**bits for i, x in enumerate(values))


def chunks(values, size):
    return [values[start:start + size] for start in range(0, len(values), size)]


def reduce_rows(values, count):
    for row in chunks(values, count):
        yield sum(row)
        yield max(value for value in row if not math.isnan(value))


def random_words(values, count):
    for a, b, c, d, key_0, key_1 in chunks(values, 6):
        for _ in range(10):
            high_a, low_a = divmod(a * 0xd2511f53, 2**32)
            high_c, low_c = divmod(c * 0xcd9e8d57, 2**32)
            a, b, c, d = high_c ^ b ^ key_0, low_c, high_a ^ d ^ key_1, low_a
            key_0, key_1 = (key_0 + 0x9e3779b9) % 2**32, (key_1 + 0xbb67ae85) % 2**32
        yield from (a, b, c, d)


def random_floats(values, count):
    return (word // 256 / 2**24 for word in random_words(values, count))


def matrix_product(values, count):
    rows = chunks(values, count)
    return (sum(a * b for a, b in zip(row, column))
            for row in rows[:count] for column in zip(*rows[count:]))


def atomics(values, count):
    bins = [sum(value % 16 == number for value in values) for number in range(16)]
    parity = sum(sum(value >> bit & 1 for value in values) % 2 << bit for bit in range(32))
    return [*bins, sum(values) % 2**32, max(values), parity, count, *[1] * count]


def fp64(values, count):
    def rounded(exact):
        return Fraction(float(exact))
    for a, b in chunks([Fraction(value) for value in values], 2):
        yield float(rounded(rounded(a + b) * a) / b)


def invert(values, count):
    return (2**32 - 1 - value for value in values)


# For each kernel: the struct codes of its input and its output, and its model.
MODELS = {
    "canary": ("I", "I", canary),
    "round_trip_16": ("H", "H", round_trip(16)),
    "round_trip_32": ("I", "I", round_trip(32)),
    "round_trip_64": ("Q", "Q", round_trip(64)),
    "reduce_rows": ("f", "f", reduce_rows),
    "random_words": ("I", "I", random_words),
    "random_floats": ("I", "f", random_floats),
    "matrix_product": ("f", "f", matrix_product),
    "atomics": ("I", "I", atomics),
    "fp64": ("d", "d", fp64),
    "invert": ("I", "I", invert),
}


def unpack(code, data):
    return [value for (value,) in struct.iter_unpack("<" + code, data)]


def bits_of(code, values):
    """Returns the bit patterns of the values. All NaNs get the same pattern."""
    return [int.from_bytes(struct.pack(">" + code, math.nan if math.isnan(value) else value), "big")
            for value in values]


def answer(kernel, data, count):
    """Returns the bit patterns that the kernel must produce for this input."""
    in_code, out_code, model = MODELS[kernel]
    return bits_of(out_code, model(unpack(in_code, data), count))


def output(kernel, data):
    """Returns the bit patterns of the values in the kernel's output."""
    code = MODELS[kernel][1]
    return bits_of(code, unpack(code, data))
