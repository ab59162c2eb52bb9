"""Interprets the PTX instructions that the self-test uses.

The threads of a block take turns, each running to its next barrier. Errors that might go unnoticed
on a GPU raise Fault: an out-of-bounds or misaligned access, a read of uninitialized shared memory,
a race on shared memory, and a barrier that only part of a block reaches.
"""

import math
import operator
import re
import struct
from fractions import Fraction

FORMATS = {"f32": struct.Struct("<f"), "f64": struct.Struct("<d")}
SPACING = 1 << 20  # between shared arrays, so that an overrun does not land in the next one


class Fault(Exception):
    pass


def fused_multiply_add(a, b, c):
    if not all(map(math.isfinite, (a, b, c))):
        return a * b + c
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def float_maximum(a, b):
    return b if math.isnan(a) else a if math.isnan(b) else max(a, b)


# Registers hold bits. These take their operands as the instruction's type says.
INTEGER = {
    "add": operator.add, "sub": operator.sub, "div": operator.floordiv, "max": max,
    "mul.lo": operator.mul, "mul.wide": operator.mul, "mad.lo": lambda a, b, c: a * b + c,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.invert,
    "shl": operator.lshift, "shr": operator.rshift,
    "setp.eq": operator.eq, "setp.ne": operator.ne, "setp.lt": operator.lt,
    "setp.gt": operator.gt, "setp.ge": operator.ge,
}
FLOAT = {
    "add.rn": operator.add, "mul.rn": operator.mul, "div.rn": operator.truediv,
    "fma.rn": fused_multiply_add, "max": float_maximum,
}
# Two's complement gives these the same bits whatever the sign; the rest are unsigned here.
SIGNLESS = {"add", "sub", "mul.lo", "mad.lo", "setp.eq", "setp.ne"}


def width_of(kind):
    return 1 if kind == "pred" else int(kind[1:])


def to_bits(kind, value):
    return int.from_bytes(FORMATS[kind].pack(value), "little")


def to_float(kind, bits):
    return FORMATS[kind].unpack(bits.to_bytes(FORMATS[kind].size, "little"))[0]


def arithmetic(opcode):
    """Returns the function that maps the bits of the operands to the bits of the result."""
    name, _, kind = opcode.rpartition(".")
    if name in ("mov", "ld.param") or opcode == "cvt.u64.u32":
        return lambda a: a
    if opcode == "cvt.rn.f32.u32":
        return lambda a: to_bits("f32", a)
    if opcode == "mul.hi.u32":
        return lambda a, b: a * b >> 32
    if kind in FORMATS and name in FLOAT:
        return lambda *bits: to_bits(kind, FLOAT[name](*(to_float(kind, each) for each in bits)))
    if kind in FORMATS or name not in INTEGER or (kind[0] == "s" and name not in SIGNLESS):
        raise NotImplementedError(opcode)
    compute, mask = INTEGER[name], 2 ** (width_of(kind) * (2 if name == "mul.wide" else 1)) - 1
    return lambda *bits: compute(*bits) & mask


class Memory:
    """Maps the address of each region to its bytearray."""

    def __init__(self, regions):
        self.regions = regions

    def find(self, address, size):
        for base, data in self.regions.items():
            if base <= address <= base + len(data) - size and address % size == 0:
                return data, address - base
        raise Fault(f"no {size} aligned bytes at {address:#x}")

    def load(self, address, size):
        data, at = self.find(address, size)
        return int.from_bytes(data[at:at + size], "little")

    def store(self, address, size, bits):
        data, at = self.find(address, size)
        data[at:at + size] = (bits % 256**size).to_bytes(size, "little")

    def note(self, thread, address, access):
        pass


class SharedMemory(Memory):
    def __init__(self, regions):
        super().__init__(regions)
        self.written = set()
        self.since_barrier = {}  # address -> access -> threads

    def note(self, thread, address, access):
        if access != "st" and address not in self.written:
            raise Fault(f"shared memory at {address:#x} is read before it is written")
        self.written.add(address)
        earlier = self.since_barrier.setdefault(address, {})
        for other, threads in earlier.items():
            if (other != access or access == "st") and threads != {thread}:
                raise Fault(f"threads race on shared memory at {address:#x}")
        earlier.setdefault(access, set()).add(thread)


class Instruction:
    def __init__(self, statement, constants):
        words = re.findall(r"[^\s,\[\]]+", statement)
        guard = words.pop(0) if words[0].startswith("@") else ""
        self.guard, self.wanted = guard.lstrip("@!"), "!" not in guard
        opcode, *self.operands = words
        self.name, *modifiers = opcode.split(".")
        if self.name in ("bra", "bar", "ret"):
            return
        kind = modifiers[-1]
        self.space = modifiers[0] if modifiers[0] in ("global", "shared") else None
        if self.space:
            self.size = width_of(kind) // 8
            at = 0 if self.name == "st" else 1
            self.operands[at], _, offset = self.operands[at].partition("+")
            self.address, self.offset = self.operands[at], int(offset or 0)
        if self.name == "atom":
            self.compute = arithmetic(".".join(modifiers[1:]))
        elif not self.space:
            self.compute = arithmetic(opcode)
        # A literal becomes a register that nothing writes, named for its value.
        for at, word in enumerate(self.operands):
            if re.match(r"-?\d", word):
                value = int(word[2:], 16) if word[:2] in ("0f", "0d") else int(word, 0)
                self.operands[at] = value % 2 ** width_of(kind)
                constants[self.operands[at]] = self.operands[at]
        self.target, *self.sources = self.operands


class Kernel:
    def __init__(self, source, name):
        source = re.sub(r"//.*", "", source)
        parameters, body = re.search(rf"\.entry {name}\((.*?)\)\s*{{(.*?)}}", source, re.S).groups()
        self.parameters = [parameter.split()[-1] for parameter in parameters.split(",")]
        self.constants, self.labels, self.arrays, self.instructions = {}, {}, {}, []
        for statement in map(str.strip, re.split(r";|(?<=:)", body)):
            if statement.endswith(":"):
                self.labels[statement[:-1]] = len(self.instructions)
            elif array := re.fullmatch(r"\.shared \.align \d+ \.b8 (\S+)\[(\d+)\]", statement):
                self.constants[array[1]] = base = SPACING * (len(self.arrays) + 1)
                self.arrays[base] = int(array[2])
            elif statement and not statement.startswith((".reg", ".pragma")):
                self.instructions.append(Instruction(statement, self.constants))

    def launch(self, blocks, block_size, arguments, regions):
        """regions maps addresses to bytearrays, which are changed in place."""
        common = {**self.constants, **dict(zip(self.parameters, arguments)), "%ntid.x": block_size}
        for block in range(blocks):
            shared = SharedMemory({base: bytearray(size) for base, size in self.arrays.items()})
            spaces = {"global": Memory(regions), "shared": shared}
            threads = [self.run_thread({**common, "%ctaid.x": block, "%tid.x": thread}, spaces)
                       for thread in range(block_size)]
            while (stops := {next(thread, None) for thread in threads}) != {None}:
                if len(stops) > 1:
                    raise Fault("only part of a block reaches a barrier")
                shared.since_barrier.clear()

    def run_thread(self, registers, spaces):
        """Yields the position of each barrier that it waits at."""
        position = 0
        while True:
            step = self.instructions[position]
            position += 1
            if step.guard and bool(registers[step.guard]) != step.wanted:
                continue
            if step.name == "ret":
                return
            if step.name == "bar":
                yield position
            elif step.name == "bra":
                position = self.labels[step.operands[0]]
            elif step.space:
                self.access(step, registers, spaces[step.space])
            else:
                registers[step.target] = step.compute(*[registers[name] for name in step.sources])

    @staticmethod
    def access(step, registers, memory):
        address = registers[step.address] + step.offset
        operand = registers[step.sources[-1]]
        memory.note(registers["%tid.x"], address, step.name)
        if step.name == "st":
            memory.store(address, step.size, operand)
            return
        registers[step.target] = before = memory.load(address, step.size)
        if step.name == "atom":
            memory.store(address, step.size, step.compute(before, operand))
