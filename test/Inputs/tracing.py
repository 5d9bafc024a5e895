"""Writes a function of linalg ops on tensors, and computes its results with NumPy as it goes.

A type is written as in MLIR, except that a dynamic size carries its value: `?37x20xf16`. Indexing
maps are written as for `numpy.einsum`. Random inputs are small multiples of 1/4, so that results
can be compared exactly.
"""

import itertools
import sys
from dataclasses import dataclass, replace

import numpy as np
from products import CHIPS, count_kernels, round_to, run

MEANINGS = {
    "arith.addf": np.add,
    "arith.addi": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.muli": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.maxsi": np.maximum,
    "math.absf": np.abs,
}


@dataclass(frozen=True)
class Value:
    name: str
    data: np.ndarray
    element: str
    # None for a scalar.
    dynamic: tuple | None

    @property
    def sizes(self):
        return list(zip(self.data.shape, self.dynamic or (), strict=True))

    @property
    def type(self):
        if self.dynamic is None:
            return self.element
        return f"tensor<{''.join('?x' if d else f'{s}x' for s, d in self.sizes)}{self.element}>"


def listed(items):
    return ", ".join(str(item) for item in items)


def typed(*values):
    return f"{listed(v.name for v in values)} : {listed(v.type for v in values)}"


def literal(number, element):
    if element.startswith("i"):
        return str(int(number))
    return f"{number:.9e}" if np.isfinite(number) else hex(np.float32(number).view(np.uint32))


class Function:
    def __init__(self):
        self.arguments, self.lines = [], []
        self.rng = np.random.default_rng(0)
        self.numbers = itertools.count()
        # Dynamic sizes are told apart by their values.
        self.size_names = {}

    def emit(self, text):
        name = f"%{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def define(self, text, data, element, dynamic):
        """An op whose result type stands for TYPE in `text`."""
        value = Value("", round_to(np.asarray(data), element), element, dynamic)
        return replace(value, name=self.emit(text.replace("TYPE", value.type)))

    def random(self, kind):
        *sizes, element = kind.split("x")
        data = self.rng.integers(-8, 9, [int(size.lstrip("?")) for size in sizes])
        data = round_to(data if element.startswith("i") else np.asarray(data / 4), element)
        return data, element, tuple(size.startswith("?") for size in sizes)

    def argument(self, kind, data=None):
        random, element, dynamic = self.random(kind)
        if data is not None:
            random = round_to(np.broadcast_to(data, random.shape), element)
        value = Value(f"%arg{len(self.arguments)}", random, element, dynamic)
        self.arguments.append(value)
        for dim, (size, is_dynamic) in enumerate(value.sizes):
            if is_dynamic and size not in self.size_names:
                at = self.emit(f"arith.constant {dim} : index")
                self.size_names[size] = self.emit(f"tensor.dim {value.name}, {at} : {value.type}")
        return value

    def scalar(self, element, number):
        self.arguments[-1] = replace(self.argument(element, number), dynamic=None)
        return self.arguments[-1]

    def number(self, element, number):
        text = f"arith.constant {literal(number, element)} : TYPE"
        return self.define(text, number, element, None)

    def constant(self, kind):
        data, element, dynamic = self.random(kind)
        text = str(data.tolist())
        return self.define(f"arith.constant dense<{text.lower()}> : TYPE", data, element, dynamic)

    def size_name(self, size):
        if size not in self.size_names:
            self.size_names[size] = self.emit(f"arith.constant {size} : index")
        return self.size_names[size]

    def empty(self, sizes, element):
        operands = listed(self.size_name(size) for size, is_dynamic in sizes if is_dynamic)
        data = np.zeros([size for size, _ in sizes])
        dynamic = tuple(d for _, d in sizes)
        return self.define(f"tensor.empty({operands}) : TYPE", data, element, dynamic)

    def fill(self, sizes, element, number=0):
        scalar, empty = self.number(element, number), self.empty(sizes, element)
        text = f"linalg.fill ins({typed(scalar)}) outs({typed(empty)}) -> TYPE"
        return self.define(text, empty.data + scalar.data, element, empty.dynamic)

    @staticmethod
    def split(spec, operands):
        """The letters of each operand and of the result, and the result's sizes."""
        before, after = spec.split("->")
        letters = before.split(",")
        sizes = {
            c: s
            for x, v in zip(letters, operands, strict=True)
            for c, s in zip(x, v.sizes, strict=True)
        }
        return letters, after, [sizes[c] for c in after]

    @staticmethod
    def maps(letters, loops):
        return listed(f"affine_map<({listed(loops)}) -> ({listed(x)})>" for x in letters)

    def generic(self, letters, loops, operands, start, body, data):
        """The body's arguments are %a, %b and so on, then %out, and it yields %y."""
        kinds = listed('"parallel"' if c in letters[-1] else '"reduction"' for c in loops)
        arguments = [f"%{c}: {v.element}" for c, v in zip("abcd", operands, strict=False)]
        text = (
            f"linalg.generic {{indexing_maps = [{self.maps(letters, loops)}], "
            f"iterator_types = [{kinds}]}}\n"
            f"  {f'ins({typed(*operands)})' if operands else ''} outs({typed(start)}) {{\n"
            f"  ^bb0({listed([*arguments, f'%out: {start.element}'])}):\n"
            f"  {body}\n  linalg.yield %y : {start.element}\n}} -> TYPE"
        )
        return self.define(text, data, start.element, start.dynamic)

    def elementwise(self, body, meaning, *operands, spec=None, element=None):
        """Without `spec`, operands are broadcast along their missing leading dimensions."""
        every = "stuvwxyz"[: max(v.data.ndim for v in operands)]
        spec = spec or f"{','.join(every[len(every) - v.data.ndim :] for v in operands)}->{every}"
        letters, loops, sizes = self.split(spec, operands)
        empty = self.empty(sizes, element or operands[0].element)
        aligned = [
            np.einsum(f"{x}->{''.join(c for c in loops if c in x)}", v.data).reshape(
                [size if c in x else 1 for c, (size, _) in zip(loops, sizes, strict=True)]
            )
            for x, v in zip(letters, operands, strict=True)
        ]
        with np.errstate(all="ignore"):
            data = np.broadcast_to(meaning(*aligned), empty.data.shape)
        return self.generic([*letters, loops], loops, operands, empty, body, data)

    def apply(self, op, *operands, spec=None, meaning=None):
        body = (
            f"%y = {op} {listed(f'%{c}' for c in 'abc'[: len(operands)])} : {operands[0].element}"
        )
        return self.elementwise(body, meaning or MEANINGS[op], *operands, spec=spec)

    def cast(self, op, value, element):
        body = f"%y = arith.{op} %a : {value.element} to {element}"
        return self.elementwise(body, lambda a: a, value, element=element)

    def transpose(self, value, *order):
        empty = self.empty([value.sizes[i] for i in order], value.element)
        text = f"linalg.transpose ins({typed(value)}) outs({typed(empty)}) permutation = {[*order]}"
        return self.define(text, value.data.transpose(order), value.element, empty.dynamic)

    def product(self, spec, a, b, start=None, op="contract", element="f32", loops=None, body=None):
        """By a named op, or by a generic with `body` that runs its `loops` in the given order."""
        letters, after, sizes = self.split(spec, (a, b))
        start = start or self.fill(sizes, element)
        with np.errstate(all="ignore"):
            data = np.einsum(spec, a.data.astype(float), b.data.astype(float)) + start.data
        loops = loops or after + "".join(sorted(set("".join(letters)) - set(after)))
        if body:
            return self.generic([*letters, after], loops, (a, b), start, body, data)
        text = (
            f"linalg.{op} indexing_maps = [{self.maps([*letters, after], loops)}]\n"
            f"  ins({typed(a, b)}) outs({typed(start)}) -> TYPE"
        )
        return self.define(text, data, start.element, start.dynamic)

    def matmul(self, a, b, start=None, element="f32"):
        return self.product("mk,kn->mn", a, b, start, "matmul", element)

    def reduce(self, op, spec, value, initial):
        (letters,), after, sizes = self.split(spec, [value])
        start = self.fill(sizes, value.element, initial)
        axes = tuple(i for i, c in enumerate(letters) if c not in after)
        data = MEANINGS[op].reduce(value.data.astype(float), axes, initial=initial)
        body = f"%y = {op} %a, %out : {value.element}"
        return self.generic([letters, after], letters, [value], start, body, data)

    def slice(self, value, *slices):
        data = value.data[slices]
        offsets, strides = [s.start or 0 for s in slices], [s.step or 1 for s in slices]
        place = f"{value.name}{offsets} {[*data.shape]} {strides}"
        text = f"tensor.extract_slice {place} : {value.type} to TYPE"
        return self.define(text, data, value.element, (False,) * data.ndim)

    def insert(self, value, into, *slices):
        data = into.data.copy()
        data[slices] = value.data
        offsets, strides = [s.start or 0 for s in slices], [s.step or 1 for s in slices]
        place = f"{into.name}{offsets} {[*value.data.shape]} {strides}"
        text = f"tensor.insert_slice {value.name} into {place} : {value.type} into TYPE"
        return self.define(text, data, into.element, into.dynamic)

    def pad(self, value, low, high, number):
        scalar = self.number(value.element, number)
        indices = listed(f"%i{dim}: index" for dim in range(len(low)))
        text = (
            f"tensor.pad {value.name} low{low} high{high} {{\n"
            f"  ^bb0({indices}): tensor.yield {typed(scalar)}\n}} : {value.type} to TYPE"
        )
        data = np.pad(value.data, list(zip(low, high, strict=True)), constant_values=number)
        return self.define(text, data, value.element, value.dynamic)

    def concat(self, dim, *values):
        text = (
            f"tensor.concat dim({dim}) {listed(v.name for v in values)} : "
            f"({listed(v.type for v in values)}) -> TYPE"
        )
        data = np.concatenate([v.data for v in values], dim)
        return self.define(text, data, values[0].element, values[0].dynamic)

    def collapse(self, value, *groups):
        data = value.data.reshape([np.prod([value.data.shape[i] for i in g]) for g in groups])
        dynamic = tuple(any(value.dynamic[i] for i in g) for g in groups)
        text = f"tensor.collapse_shape {value.name} {[*groups]} : {value.type} into TYPE"
        return self.define(text, data, value.element, dynamic)

    def expand(self, value, kind, *groups):
        like, _, dynamic = self.random(f"{kind}x{value.element}")
        sizes = listed(
            self.size_name(s) if d else s for s, d in zip(like.shape, dynamic, strict=True)
        )
        text = (
            f"tensor.expand_shape {value.name} {[*groups]} output_shape [{sizes}] : "
            f"{value.type} into TYPE"
        )
        return self.define(text, value.data.reshape(like.shape), value.element, dynamic)

    def source(self, results):
        arguments = listed(f"{v.name}: {v.type}" for v in self.arguments)
        body = "\n".join([*self.lines, f"return {typed(*results)}"])
        return f"func.func @main({arguments}) -> ({listed(v.type for v in results)}) {{\n{body}\n}}"

    def check(self, chip, *results, kernels=1, flags=(), ulps=0):
        """`kernels` counts the launches of one call; None accepts any number."""
        source = self.source(results)
        inputs = [v.data for v in self.arguments]
        for actual, result in zip(
            run(source, chip, inputs, flags, len(results)), results, strict=True
        ):
            np.testing.assert_equal(actual.shape, result.data.shape)
            if ulps:
                number = np.finfo(actual.dtype)
                tolerances = ulps * number.eps, number.smallest_normal
                np.testing.assert_allclose(actual, result.data, *tolerances, err_msg=source)
            else:
                np.testing.assert_array_equal(actual, result.data, source)
        if kernels is not None:
            np.testing.assert_equal(count_kernels(source, chip, flags), kernels, source)


CASES = []


def case(*variants):
    """Registers a function of a `Function`, a chip and one of the `variants`."""

    def register(test):
        for variant in variants or [()]:
            CASES.append((test, variant if isinstance(variant, tuple) else (variant,)))

    return register


def main():
    """Runs the cases, or those named on the command line, on each chip in turn."""
    failures = 0
    for (test, variant), chip in zip(CASES, itertools.cycle(CHIPS)):
        if test.__name__ in sys.argv[1:] or not sys.argv[1:]:
            try:
                test(Function(), chip, *variant)
            except (AssertionError, RuntimeError) as error:
                print(f"FAILED {test.__name__}{variant} on {chip}: {error}")
                failures += 1
    sys.exit(failures > 0)
