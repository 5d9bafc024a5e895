"""Random graphs of products, elementwise ops, reductions and views give exact results.

Usage: random_graphs.py COUNT [FIRST_SEED]
"""

# REQUIRES: compiler
# RUN: %python %s 40

import sys

import numpy as np
from products import CHIPS
from tracing import Function

# Every value stays a small multiple of 1/64, and so is exact in f32.
LARGEST = 2**10


class Graph:
    def __init__(self, seed):
        self.f, self.rng = Function(), np.random.default_rng(seed)
        self.marks = {size: self.pick("", "", "?") for size in range(200)}
        self.values = [self.fresh(self.size(), self.size())]

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def size(self):
        return self.pick(1, 2, 6, 8, 12, 17, 24, 40, 67)

    def fresh(self, *sizes):
        """A size is a number, or a number and whether it is dynamic."""
        marked = [(s, self.marks[s]) if isinstance(s, int) else s for s in sizes]
        return self.f.argument("".join(f"{'?' if d else ''}{s}x" for s, d in marked) + "f32")

    def like(self, *sizes):
        return self.pick(self.fresh(*sizes), *[v for v in self.values if v.sizes == [*sizes]] * 2)

    def product(self, x):
        other = self.like(x.sizes[1], self.pick(x.sizes[0], (self.size(), False)))
        start = self.pick(None, self.like(x.sizes[0], other.sizes[1]))
        return self.f.matmul(x, other, start)

    def combine(self, x):
        op = self.pick("arith.addf", "arith.subf", "arith.maximumf")
        letters = self.pick("ij", "ij", "ji", "i", "j")
        other = self.like(*(x.sizes["ij".index(c)] for c in letters))
        return self.f.apply(op, x, other, spec=f"ij,{letters}->ij")

    def transpose(self, x):
        return self.f.transpose(x, 1, 0)

    def center(self, x):
        kept = self.pick("i", "j")
        total = self.f.reduce(self.pick("arith.addf", "arith.minimumf"), f"ij->{kept}", x, 1)
        return self.f.apply("arith.subf", x, total, spec=f"ij,{kept}->ij")

    def window(self, x):
        starts = [int(self.rng.integers(size // 2 + 1)) for size in x.data.shape]
        return [slice(start, None, self.pick(1, 1, 2, 3)) for start in starts]

    def slice(self, x):
        return self.f.slice(x, *self.window(x))

    def insert(self, x):
        window = self.window(x)
        part = self.like(*((size, False) for size in x.data[tuple(window)].shape))
        return self.f.insert(part, x, *window)

    def pad(self, x):
        low, high = ([0 if d else self.pick(0, 1, 3) for _, d in x.sizes] for _ in range(2))
        return self.f.pad(x, low, high, self.pick(0, 0, 1))

    def concat(self, x):
        return x if x.dynamic[0] else self.f.concat(0, x, self.like(*x.sizes))

    def reshape(self, x):
        rows, columns = x.data.shape
        if any(x.dynamic) or columns % 2:
            return x
        split = self.f.expand(x, f"{rows}x2x{columns // 2}", [0], [1, 2])
        split = self.pick(split, self.f.transpose(split, 1, 0, 2), self.f.transpose(split, 2, 1, 0))
        return self.f.collapse(split, *self.pick(([0, 1], [2]), ([0], [1, 2])))

    def check(self, chip):
        steps = [self.product, self.combine, self.transpose] * 2
        steps += [self.center, self.slice, self.insert, self.pad, self.concat, self.reshape]
        for _ in range(self.rng.integers(2, 10)):
            value = self.pick(*steps)(self.pick(*self.values[-2:], self.values[-1]))
            if np.all(value.data * 64 % 1 == 0) and np.abs(value.data).max() < LARGEST:
                self.values.append(value)
        results = self.values[-1], self.pick(*self.values)
        config = self.pick("", "", "partition=stream-k,workgroups=5", "addressing=64", "prefetch=2")
        self.f.check(chip, *results, kernels=None, flags=["--config", config])


def main(count, first=0):
    for seed in range(int(first), int(first) + int(count)):
        print(f"seed {seed}", flush=True)
        Graph(seed).check(CHIPS[seed % len(CHIPS)])


if __name__ == "__main__":
    main(*sys.argv[1:])
