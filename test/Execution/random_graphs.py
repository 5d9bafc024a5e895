"""Random graphs of linalg, in random types and under random configs, give exact results.

Each is compared with NumPy, and every fourth also with MLIR's own CPU lowering.

Usage: random_graphs.py COUNT [FIRST_SEED]
"""

# REQUIRES: compiler
# RUN: %python %s 60

import sys

import numpy as np
from products import CHIPS, PIPELINES
from tracing import Function, typed

FLOATS, INTEGERS = ("f32", "f32", "f16", "f16", "bf16", "f64"), ("i8", "i16", "i32", "i64")
# For floats and for integers: the name of each op, and what it means.
UNARY = (
    {
        "arith.negf": np.negative,
        "math.absf": np.abs,
        "math.floor": np.floor,
        "math.ceil": np.ceil,
        "math.trunc": np.trunc,
        "math.roundeven": np.rint,
    },
    {"math.absi": np.abs},
)
BINARY = (
    {
        "arith.addf": np.add,
        "arith.subf": np.subtract,
        "arith.mulf": np.multiply,
        "arith.maximumf": np.maximum,
        "arith.minnumf": np.minimum,
    },
    {
        "arith.addi": np.add,
        "arith.subi": np.subtract,
        "arith.muli": np.multiply,
        "arith.maxsi": np.maximum,
        "arith.minsi": np.minimum,
        "arith.andi": np.bitwise_and,
        "arith.xori": np.bitwise_xor,
    },
)
REDUCTIONS = (("arith.addf", "arith.minimumf", "arith.maximumf"), ("arith.addi", "arith.maxsi"))


def is_integer(element):
    return element[0] == "i"


def bits_of(element):
    return int(element.lstrip("bfi"))


def widely(meaning):
    return lambda *arrays: meaning(
        *(a.astype(float if a.dtype.kind == "f" else int) for a in arrays)
    )


class ExactFunction(Function):
    """Notes when a value is rounded, since the compiler may then keep more precision than NumPy."""

    is_exact = True

    def define(self, text, data, element, dynamic):
        value = super().define(text, data, element, dynamic)
        small = np.all(np.abs(data) < 2**7) and np.all(np.asarray(data) * 16 % 1 == 0)
        self.is_exact &= bool(small) and np.array_equal(value.data, data)
        return value


class Graph:
    def __init__(self, seed):
        self.f, self.rng = ExactFunction(), np.random.default_rng(seed)
        self.f.rng = self.rng
        self.marks = {size: self.pick("", "", "?") for size in range(400)}
        sizes = [self.size(rank) for rank in [self.pick(1, 2, 2, 2, 3, 3, 4)] for _ in range(rank)]
        self.values = [self.fresh(self.pick(*FLOATS * 2, *INTEGERS), *sizes)]

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def size(self, rank=2):
        return self.pick(*(1, 2, 3, 6, 8, 12, 17, 24, 40, 67, 128, 301)[: 16 - 3 * rank + rank % 2])

    def fresh(self, element, *sizes):
        """A size is a number, or a number and whether it is dynamic."""
        marked = [(s, self.marks[s]) if isinstance(s, int) else s for s in sizes]
        kind = "".join(f"{'?' if d else ''}{s}x" for s, d in marked) + element
        if (
            not any(d for _, d in marked)
            and np.prod([s for s, _ in marked]) < 50
            and self.pick(0, 0, 1)
        ):
            return self.f.constant(kind)
        return self.f.argument(
            kind, self.rng.integers(-2, 3, [s for s, _ in marked]) if is_integer(element) else None
        )

    def like(self, element, *sizes):
        known = [v for v in self.values if (v.element, v.sizes) == (element, [*sizes])]
        return self.pick(*known * 2, None) or self.fresh(element, *sizes)

    def shuffled(self, letters):
        return self.pick(letters, "".join(self.rng.permutation(list(letters))))

    def some(self, letters):
        return "".join(c for c in letters if self.pick(0, 1))

    def operand(self, element, letters, sizes):
        return self.like(element, *(sizes[c] for c in letters))

    @staticmethod
    def letters(x):
        letters = "ijklmn"[: x.data.ndim]
        return letters, dict(zip(letters, x.sizes, strict=True))

    def product(self, x):
        ours, sizes = self.letters(x)
        summed = self.pick(ours[-1], self.some(ours) or ours[0])
        kept = "".join(c for c in ours if c not in summed)
        sizes["z"] = self.pick(x.sizes[0], (self.size(), False))
        theirs, result = (
            self.shuffled(self.some(kept[:1]) + summed + "z"),
            self.shuffled(kept + "z"),
        )
        element = self.pick(x.element, "i32" if is_integer(x.element) else "f32")
        element = max(x.element, element, key=bits_of)
        start = self.pick(None, self.operand(element, result, sizes))
        other = self.operand(x.element, theirs, sizes)
        return self.f.product(f"{ours},{theirs}->{result}", x, other, start, element=element)

    def convolve(self, x):
        if x.data.ndim != 3 or x.dynamic[1] or x.data.shape[1] < 3:
            return x
        taps, stride = self.pick(1, 2, 3), self.pick(1, 1, 2)
        weights = self.like(x.element, (taps, False), x.sizes[2], (self.size(3), False))
        windows = np.lib.stride_tricks.sliding_window_view(x.data, taps, 1)[:, ::stride]
        data = np.einsum("nwct,tcf->nwf", windows.astype(float), weights.data.astype(float))
        start = self.f.fill([x.sizes[0], (data.shape[1], False), weights.sizes[2]], x.element)
        text = f"linalg.conv_1d_nwc_wcf {{strides = dense<{stride}> : tensor<1xi64>}}"
        text += f" ins({typed(x, weights)}) outs({typed(start)}) -> TYPE"
        return self.f.define(text, data, x.element, start.dynamic)

    def unary(self, x):
        op, meaning = self.pick(*UNARY[is_integer(x.element)].items())
        return self.f.apply(op, x, meaning=widely(meaning))

    def combine(self, x):
        ours, sizes = self.letters(x)
        op, meaning = self.pick(*BINARY[is_integer(x.element)].items())
        theirs = self.shuffled(self.pick(ours, self.some(ours)))
        other = self.operand(x.element, theirs, sizes)
        return self.f.apply(op, x, other, spec=f"{ours},{theirs}->{ours}", meaning=widely(meaning))

    def with_constant(self, x):
        op, meaning = self.pick(*BINARY[is_integer(x.element)].items())
        number = self.pick(-1, 0, 1, 2)
        order = self.pick(1, -1)
        operands = [x, self.f.fill(x.sizes, x.element, number)][::order]
        return self.f.apply(op, *operands, meaning=widely(meaning))

    def select(self, x):
        less = "cmpi slt" if is_integer(x.element) else "cmpf olt"
        body = (
            f"%p = arith.{less}, %a, %b : {x.element}\n%y = arith.select %p, %c, %a : {x.element}"
        )
        others = [self.like(x.element, *x.sizes) for _ in range(2)]
        return self.f.elementwise(body, lambda a, b, c: np.where(a < b, c, a), x, *others)

    def cast(self, x):
        element = self.pick(*FLOATS, *INTEGERS)
        growth = bits_of(element) - bits_of(x.element)
        match is_integer(x.element), is_integer(element):
            case True, False:
                return self.f.cast("sitofp", x, element)
            case False, True:
                body = f"%y = arith.fptosi %a : {x.element} to {element}"
                return self.f.elementwise(body, np.trunc, x, element=element)
            case _ if growth:
                ops = ("extsi", "trunci") if is_integer(element) else ("extf", "truncf")
                return self.f.cast(ops[growth < 0], x, element)
        return x

    def transpose(self, x):
        return self.f.transpose(x, *map(int, self.rng.permutation(x.data.ndim)))

    def reduce(self, x):
        ours, _ = self.letters(x)
        kept, op = self.some(ours), self.pick(*REDUCTIONS[is_integer(x.element)])
        total = self.f.reduce(op, f"{ours}->{kept}", x, 1)
        if kept and self.pick(0, 1):
            return total
        op = "arith.subi" if is_integer(x.element) else "arith.subf"
        return self.f.apply(
            op, x, total, spec=f"{ours},{kept}->{ours}", meaning=widely(np.subtract)
        )

    def window(self, x):
        starts = [int(self.rng.integers(size // 2 + 1)) for size in x.data.shape]
        return [slice(start, None, self.pick(1, 1, 2, 3)) for start in starts]

    def slice(self, x):
        return self.f.slice(x, *self.window(x))

    def insert(self, x):
        window = self.window(x)
        part = self.like(x.element, *((size, False) for size in x.data[tuple(window)].shape))
        return self.f.insert(part, x, *window)

    def pad(self, x):
        low, high = ([0 if d else self.pick(0, 1, 3) for _, d in x.sizes] for _ in range(2))
        return self.f.pad(x, low, high, self.pick(0, 0, 1))

    def concat(self, x):
        dim = int(self.rng.integers(x.data.ndim))
        return x if x.dynamic[dim] else self.f.concat(dim, x, self.like(x.element, *x.sizes))

    def reshape(self, x):
        *rows, columns = x.data.shape
        groups = [[dim] for dim in range(len(rows))]
        if any(x.dynamic):
            return x
        if columns % 2 == 0 and len(rows) < 3:
            shape = "x".join(map(str, [*rows, 2, columns // 2]))
            x = self.transpose(self.f.expand(x, shape, *groups, [len(rows), len(rows) + 1]))
        if x.data.ndim == 1:
            return x
        groups, at = [[dim] for dim in range(x.data.ndim)], int(self.rng.integers(x.data.ndim - 1))
        return self.f.collapse(x, *groups[:at], [at, at + 1], *groups[at + 2 :])

    def config(self):
        keys = [
            f"pipeline={self.pick(*PIPELINES)}",
            f"partition={self.pick('persistent', 'split-k', 'stream-k')},workgroups=5",
            f"reduction={self.pick('atomic', 'linear', 'tree', 'kernel')}",
            self.pick("addressing=64", "prefetch=2", "tile=64x32x32", "columns=1"),
        ]
        return ",".join(key for key in keys if self.pick(0, 0, 0, 1))

    def check(self, chip, flags):
        steps = [self.product, self.combine, self.reduce, self.unary, self.cast] * 2
        steps += [self.convolve, self.with_constant, self.select, self.transpose, self.slice]
        steps += [self.insert, self.pad, self.concat, self.reshape]
        for _ in range(self.rng.integers(2, 11)):
            self.f.is_exact = True
            value = self.pick(*steps)(self.pick(*self.values[-2:], self.values[-1]))
            if self.f.is_exact and value.data.size < 40000 and value.data.ndim < 5:
                self.values.append(value)
        results = self.values[-1], self.pick(*self.values)
        try:
            self.f.check(chip, *results, kernels=None, flags=[*flags, "--config", self.config()])
        except RuntimeError as error:
            if "cannot fit" not in str(error):
                raise
            self.f.check(chip, *results, kernels=None, flags=flags)


def main(count, first=0):
    failures = 0
    for seed in range(int(first), int(first) + int(count)):
        try:
            Graph(seed).check(CHIPS[seed % len(CHIPS)], ["--verify"] * (seed % 4 == 0))
        except (AssertionError, RuntimeError) as error:
            print(f"FAILED seed {seed}: {error}", flush=True)
            failures += 1
    sys.exit(failures > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
