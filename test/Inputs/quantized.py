"""The small types, and products of quantised operands in the form that front ends write them."""

import re
import subprocess
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from products import run

SMALL_FLOATS = [
    *("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ"),
    *("f6E2M3FN", "f6E3M2FN", "f4E2M1FN", "f8E8M0FNU"),
]
INTEGERS = ["i8", "i4", "i2"]


def bits_of(name):
    return 16 if name == "bf16" else int(name[1:].split("E")[0])


def values_of(name):
    """Every one, as f32 or i32."""
    count = 2 ** bits_of(name)
    if name in INTEGERS:
        return np.arange(-count // 2, count // 2, dtype=np.int32)
    dtype = getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}")
    return np.arange(count, dtype=np.uint8).view(dtype).astype(np.float32)


def convert(source, result, unsigned=False):
    """The name of the op."""
    sign = "u" if unsigned else "s"
    if source[0] == "i":
        return f"arith.ext{sign}i" if result[0] == "i" else f"arith.{sign}itofp"
    return "arith.extf" if bits_of(result) > bits_of(source) else "arith.truncf"


@dataclass
class Operand:
    """Of `rows` by k. It is `(stored - zero) * scale`, computed in `wide`."""

    stored: str
    wide: str = "f32"
    unsigned: bool = False
    #: The scale's type, and how many rows and how many k share one. Zero stands for all of them.
    scale: str = ""
    block: tuple[int, int] = (1, 0)
    #: The type of the zero points, which are shared as the scales are.
    zero: str = ""
    sparse: bool = False
    transposed: bool = False


class Writer:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.arguments, self.inputs, self.lines = [], [], []

    def emit(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def function(self, result, kind):
        body = "\n".join([*self.lines, f"return {result} : {kind}"])
        return f"func.func @main({', '.join(self.arguments)}) -> {kind} {{\n{body}\n}}"

    def argument(self, values, element):
        self.inputs.append(values.astype(np.int32 if element[0] == "i" else np.float32))
        name, kind = f"%arg{len(self.arguments)}", tensor(values.shape, element)
        self.arguments.append(f"{name}: {kind}")
        return name, kind

    def random(self, shape, element):
        """Few enough bits that every sum is exact."""
        choices = range(-8, 8) if element[0] == "i" else [0, 0.5, -1, 1.5, -2, 3]
        values = self.rng.choice(np.array(choices, float), shape)
        return values, self.argument(values, element)

    def generic(self, loops, ins, result, body, out=None):
        """Each of `ins` is a value, a type and indices. `result` is a type and indices."""
        kind, indices = result
        out = out or self.emit(f"tensor.empty() : {kind}")
        accesses = [*(each[2] for each in ins), indices]
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(a)})>" for a in accesses)
        kinds = ", ".join('"parallel"' if c in indices else '"reduction"' for c in loops)
        types = [each[1] for each in ins]
        block = ", ".join(f"%x{i}: {element_of(t)}" for i, t in enumerate([*types, kind]))
        return self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"ins({', '.join(each[0] for each in ins)} : {', '.join(types)}) outs({out} : {kind}) "
            f"{{ ^bb0({block}): {' '.join(body)} }} -> {kind}"
        )

    def stored(self, operand, rows, k):
        if operand.sparse:
            values, (name, kind) = self.random((rows, k // 2), operand.stored)
            places = np.sort(self.rng.random((rows, k // 4, 4)).argsort()[..., :2])
            dense = np.zeros((rows, k // 4, 4))
            np.put_along_axis(dense, places, values.reshape(places.shape), -1)
            at, at_kind = self.argument(places.reshape(values.shape), "i2")
            full = tensor((rows, k), operand.stored)
            op = f"ck.decompress {name} at {at} : {kind}, {at_kind} -> {full}"
            return dense.reshape(rows, k), self.emit(op)
        values, (name, kind) = self.random(
            (k, rows) if operand.transposed else (rows, k), operand.stored
        )
        if not operand.transposed:
            return values, name
        result = tensor((rows, k), operand.stored), "rk"
        return values.T, self.generic(
            "rk", [(name, kind, "kr")], result, [f"linalg.yield %x0 : {operand.stored}"]
        )

    def operand(self, operand, rows, k):
        """Its values, and the name of a tensor of them."""
        values, name = self.stored(operand, rows, k)
        if operand.unsigned:
            values = values % 2 ** bits_of(operand.stored)
        wide, height, width = operand.wide, operand.block[0] or rows, operand.block[1] or k
        shape = (rows // height, height, k // width, width)
        groups = "[[0, 1], [2, 3]]"
        whole, split = tensor((rows, k), operand.stored), tensor(shape, operand.stored)
        name = self.emit(
            f"tensor.expand_shape {name} {groups} output_shape {list(shape)} : {whole} into {split}"
        )
        ins, body, values = [(name, split, "arbc")], [], values.reshape(shape)

        def widened(index, element, unsigned=False):
            if element == wide:
                return f"%x{index}"
            body.append(
                f"%w{index} = {convert(element, wide, unsigned)} %x{index} : {element} to {wide}"
            )
            return f"%w{index}"

        last, suffix = widened(0, operand.stored, operand.unsigned), "i" if wide[0] == "i" else "f"
        for op, element, choices in (
            ("sub", operand.zero, [-3, 0, 1, 5]),
            ("mul", operand.scale, [0.5, 1, 2]),
        ):
            if element:
                shared = self.rng.choice(choices, shape[::2])
                ins.append((*self.argument(shared, element), "ab"))
                other = widened(len(ins) - 1, element)
                body.append(f"%{op} = arith.{op}{suffix} {last}, {other} : {wide}")
                last, shared = f"%{op}", shared[:, None, :, None]
                values = values - shared if op == "sub" else values * shared
        result = tensor(shape, wide)
        name = self.generic("arbc", ins, (result, "arbc"), [*body, f"linalg.yield {last} : {wide}"])
        name = self.emit(
            f"tensor.collapse_shape {name} {groups} : {result} into {tensor((rows, k), wide)}"
        )
        return values.reshape(rows, k), name


def tensor(shape, element):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def element_of(kind):
    return kind[kind.rindex("x") + 1 : -1]


def product(lhs, rhs, m, n, k, seed=0):
    """The source of a function, its inputs and its result."""
    writer = Writer(seed)
    (a, left), (b, right) = writer.operand(lhs, m, k), writer.operand(rhs, n, k)
    wide = {"i32": "i32", "f64": "f64"}.get(lhs.wide, "f32")
    kind = tensor((m, n), wide)
    zero = writer.emit(f"arith.constant dense<{'0' if wide == 'i32' else '0.0'}> : {kind}")
    maps = ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in ("m, k", "n, k", "m, n"))
    types = f"{tensor((m, k), lhs.wide)}, {tensor((n, k), rhs.wide)}"
    operands = f"ins({left}, {right} : {types}) outs({zero} : {kind})"
    total = writer.emit(f"linalg.matmul indexing_maps = [{maps}] {operands} -> {kind}")
    return writer.function(total, kind), writer.inputs, a @ b.T


def instructions_in(source, chip, flags=()):
    """The names of the matrix instructions, or of those that stand in for them."""
    command = ["ck-compile", "-", "--target", chip, "--emit", "asm", *flags]
    text = subprocess.check_output(command, input=source, text=True)
    assert not re.search(r"vgpr_spill_count: +[1-9]", text), f"spills on {chip}\n{source}"
    found = set(re.findall(r"\bv_((?:s?mfma|s?wmma|dot)\w+)", text))
    return found or set(re.findall(r"\bv_(?:pk_|dual_)?(fma|mad|mul_lo)", text)) and {"fma"}


def check(lhs, rhs, chip, sizes=(80, 96, 256), flags=(), seed=0):
    """Runs the product, and gives its source."""
    source, inputs, expected = product(lhs, rhs, *sizes, seed)
    (actual,) = run(source, chip, inputs, flags)
    # Unsigned bytes can make sums too long for f32.
    largest = np.abs(expected).max() if actual.dtype == np.float32 else 0
    slack = largest * 2**-22 * (largest > 2**20)
    what = f"{lhs} by {rhs}, {sizes} on {chip} {flags}"
    np.testing.assert_allclose(actual, expected, rtol=0, atol=slack, err_msg=what)
    return source
