"""The scalar code in the region of one op, and the operands that it reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ck_mlir.torch._linalg import indices
from ck_mlir.torch._linalg.types import (
    ELEMENTS,
    Scalar,
    Shape,
    Size,
    Tensor,
    as_size,
    bits_of,
    constant_text,
    is_static,
    is_unsigned,
    string_text,
    type_text,
)

if TYPE_CHECKING:
    from ck_mlir.torch._linalg.function import Function

#: For floats, signed integers and unsigned integers.
_OPS = {
    "add": ("addf", "addi", "addi"),
    "sub": ("subf", "subi", "subi"),
    "mul": ("mulf", "muli", "muli"),
    "div": ("divf", "divsi", "divui"),
    "rem": ("remf", "remsi", "remui"),
    "max": ("maximumf", "maxsi", "maxui"),
    "min": ("minimumf", "minsi", "minui"),
    "and": ("", "andi", "andi"),
    "or": ("", "ori", "ori"),
    "xor": ("", "xori", "xori"),
    "shl": ("", "shli", "shli"),
    "shr": ("", "shrsi", "shrui"),
}
#: A sum of booleans is true if any is.
_LOGICAL = {"add": "or", "max": "or", "mul": "and", "min": "and"}

Operand = Scalar | float


class Body:
    """Equal ops are written once. A Python number takes the type of the scalar beside it."""

    def __init__(self, function: Function, sizes: Shape) -> None:
        self.function = function
        self.sizes = {indices.loop(position): size for position, size in enumerate(sizes)}
        self.loops: Shape = tuple(self.sizes)
        self.lines: list[str] = []
        #: The argument for each stored tensor and each tuple of indices into it.
        self.operands: dict[tuple[Tensor, Shape], Scalar] = {}
        self._names: dict[str, str] = {}
        self._elements: dict[tuple[Tensor, Shape], Scalar] = {}
        self._variables: dict[Any, str] = {}
        #: By their names: values that are widened f16s, and sums and products of two such.
        self._halves: dict[str, Scalar] = {}
        self._ops_on_halves: dict[str, tuple[str, Operand, Operand]] = {}

    # Arithmetic

    def _emit(self, text: str) -> str:
        if text not in self._names:
            self._names[text] = f"%{len(self._names)}"
            self.lines.append(f"{self._names[text]} = {text}")
        return self._names[text]

    def constant(self, value: Any, dtype: torch.dtype) -> Scalar:
        """Of a Python number, or of an expression of PyTorch's symbols."""
        if isinstance(value, int | float):
            return Scalar(self._emit(f"arith.constant {constant_text(value, dtype)}"), dtype, value)
        if indices.is_arithmetic(value) and self.function.knows(value):
            return self.convert(self.position(value), dtype)
        return self.convert(self.function.number(value), dtype)

    def _pair(self, a: Operand, b: Operand) -> tuple[Scalar, Scalar]:
        if not isinstance(a, Scalar):
            assert isinstance(b, Scalar)
            a = self.constant(a, b.dtype)
        return a, b if isinstance(b, Scalar) else self.constant(b, a.dtype)

    def call(self, op: str, *operands: Scalar) -> Scalar:
        """An op of `arith` or `math` whose operands and result have one type."""
        dtype = operands[0].dtype
        names = ", ".join([operand.name for operand in operands])
        return Scalar(self._emit(f"{op} {names} : {ELEMENTS[dtype]}"), dtype)

    def apply(self, kind: str, a: Operand, b: Operand) -> Scalar:
        """One of `_OPS`."""
        a, b = self._pair(a, b)
        if a.dtype == torch.bool:
            kind = _LOGICAL.get(kind, kind)
        if kind == "mul" and 1 in (a.known, b.known):
            return b if a.known == 1 else a
        column = 0 if a.dtype.is_floating_point else 1 + is_unsigned(a.dtype)
        result = self.call(f"arith.{_OPS[kind][column]}", a, b)
        if kind in ("add", "sub", "mul") and a.dtype == torch.float32:
            x, y = self._as_half(a), self._as_half(b)
            if x is not None and y is not None and Scalar in (type(x), type(y)):
                self._ops_on_halves[result.name] = kind, x, y
        return result

    def _as_half(self, x: Scalar) -> Operand | None:
        if isinstance(x.known, int | float) and abs(x.known) <= torch.finfo(torch.half).max:
            return x.known if float(np.float16(x.known)) == x.known else None
        return self._halves.get(x.name)

    def compare(self, relation: str, a: Operand, b: Operand) -> Scalar:
        """As in C, only "ne" holds of a NaN."""
        a, b = self._pair(a, b)
        if a.dtype.is_floating_point:
            op = "cmpf une" if relation == "ne" else f"cmpf o{relation}"
        elif relation in ("eq", "ne"):
            op = f"cmpi {relation}"
        else:
            op = f"cmpi {'u' if is_unsigned(a.dtype) else 's'}{relation}"
        text = f"arith.{op}, {a.name}, {b.name} : {ELEMENTS[a.dtype]}"
        return Scalar(self._emit(text), torch.bool)

    def select(self, condition: Scalar, a: Operand, b: Operand) -> Scalar:
        a, b = self._pair(a, b)
        text = f"arith.select {condition.name}, {a.name}, {b.name} : {ELEMENTS[a.dtype]}"
        return Scalar(self._emit(text), a.dtype)

    def _cast(self, op: str, x: Scalar, dtype: torch.dtype) -> Scalar:
        text = f"arith.{op} {x.name} : {ELEMENTS[x.dtype]} to {ELEMENTS[dtype]}"
        return Scalar(self._emit(text), dtype)

    def reinterpret(self, x: Scalar, dtype: torch.dtype) -> Scalar:
        if ELEMENTS[x.dtype] == ELEMENTS[dtype]:
            return Scalar(x.name, dtype)
        return self._cast("bitcast", x, dtype)

    def convert(self, x: Scalar, dtype: torch.dtype) -> Scalar:
        if x.dtype == dtype:
            return x
        if dtype == torch.bool:
            return self.compare("ne", x, 0)
        if x.dtype.is_floating_point:
            return self._convert_float(x, dtype)
        if dtype.is_floating_point:
            return self._cast("uitofp" if is_unsigned(x.dtype) else "sitofp", x, dtype)
        before, after = bits_of(x.dtype), bits_of(dtype)
        if before == after:
            return Scalar(x.name, dtype)
        widen = "extui" if is_unsigned(x.dtype) else "extsi"
        result = self._cast("trunci" if after < before else widen, x, dtype)
        # An index fits in 32 bits.
        return (
            result._replace(known=x.known)
            if after >= 32 and indices.varies(x.known or 0)
            else result
        )

    def _convert_float(self, x: Scalar, dtype: torch.dtype) -> Scalar:
        before, after = bits_of(x.dtype), bits_of(dtype)
        if not dtype.is_floating_point:
            # A number that a small integer cannot hold wraps around.
            if after < 32:
                return self.convert(self._cast("fptosi", x, torch.int32), dtype)
            return self._cast("fptoui" if is_unsigned(dtype) else "fptosi", x, dtype)
        if before == after:
            return self.convert(self.convert(x, torch.float32), dtype)
        # An f32 has so many bits that this is what the op gives in f16, where it can be packed.
        if dtype == torch.half and x.name in self._ops_on_halves:
            return self.apply(*self._ops_on_halves[x.name])
        result = self._cast("extf" if after > before else "truncf", x, dtype)
        if x.dtype == torch.half:
            self._halves[result.name] = x
        return result

    def check(self, holds: Scalar, message: str) -> None:
        """Fails the call where `holds` is false."""
        text = string_text(f"{self.function.place()}: {message}")
        self.lines.append(f"cf.assert {holds.name}, {text}")

    # Indices

    def _loop_text(self, position: int) -> str:
        return f"linalg.index {position} : index"

    def _index(self, index: Size) -> str:
        index = as_size(index)
        if isinstance(index, indices.Loop):
            return self._emit(self._loop_text(self.loops.index(index)))
        if isinstance(index, indices.Variable):
            return self._variables[index]
        if is_static(index) or indices.varies(index):
            return indices.write_index(index, self._index, self._emit)
        return self.function.size(index)

    def position(self, index: Size, dtype: torch.dtype = torch.int64) -> Scalar:
        """The value of an index."""
        index = as_size(index)
        if is_static(index):
            return self.constant(index, dtype)
        text = f"arith.index_cast {self._index(index)} : index to {ELEMENTS[dtype]}"
        return Scalar(self._emit(text), dtype, index)

    def range_of(self, index: Size) -> tuple[float, float]:
        """The least and the greatest value of a number or an index, as far as they are known."""
        linear = indices.as_linear(index) if index is not None else None
        if not linear:
            return -math.inf, math.inf
        offset, factors = linear
        spans = [as_size(factor * (self.sizes[each] - 1)) for each, factor in factors.items()]
        if not all(map(is_static, (offset, *spans))):
            return -math.inf, math.inf
        return offset + sum(min(s, 0) for s in spans), offset + sum(max(s, 0) for s in spans)

    def as_index(self, x: Scalar) -> Size:
        if x.known is not None:
            return x.known
        if is_unsigned(x.dtype):
            x = self.convert(x, torch.int64)
        variable = indices.Variable(integer=True)
        text = f"arith.index_cast {x.name} : {ELEMENTS[x.dtype]} to index"
        self._variables[variable] = self._emit(text)
        return variable

    # Tensors

    def read(self, tensor: Tensor, index: Sequence[Size]) -> Scalar:
        key = tensor, tuple(index)
        if key not in self._elements:
            if tensor.element and self._inlines(tensor):
                self._elements[key] = tensor.element(self, key[1])
            else:
                self._elements[key] = self._load(*key)
        return self._elements[key]

    def _inlines(self, tensor: Tensor) -> bool:
        return tensor.is_view or not tensor.name

    def _load(self, tensor: Tensor, index: Shape) -> Scalar:
        """Through an indexing map if it can, of a slice if need be."""
        own, offsets, sizes, steps = [], [0] * len(index), list(tensor.shape), [1] * len(index)
        for dim, (at, size) in enumerate(zip(map(as_size, index), tensor.shape, strict=True)):
            if self.sizes.get(at) == size:
                own.append(at)
                continue
            linear = indices.as_linear(at)
            if not linear:
                return self.extract(tensor, index)
            offset, factors = linear
            if size == 1 or not factors:
                own.append(0)
                offsets[dim], sizes[dim] = 0 if size == 1 else offset, 1
            elif len(factors) == 1 and _is_positive(*factors.values()):
                ((each, steps[dim]),) = factors.items()
                own.append(each)
                offsets[dim], sizes[dim] = offset, self.sizes[each]
            elif all(map(is_static, (offset, *factors.values()))):
                own.append(at)
            else:
                return self.extract(tensor, index)
        tensor = self.function.slice(tensor, tuple(offsets), tuple(sizes), tuple(steps))
        return self._operand(tensor, tuple(own))

    def _operand(self, tensor: Tensor, index: Shape) -> Scalar:
        argument = Scalar(f"%in{len(self.operands)}", tensor.dtype)
        return self.operands.setdefault((tensor, index), argument)

    def extract(self, tensor: Tensor, index: Sequence[Size]) -> Scalar:
        """The compiler checks the indices, and its message names the location."""
        names = ", ".join([self._index(at) for at in index])
        text = f"tensor.extract {tensor.name}[{names}] : {type_text(tensor.shape, tensor.dtype)}"
        return Scalar(self._emit(f"{text} {self.function.location()}"), tensor.dtype)

    def map_text(self, index: Sequence[Size]) -> str:
        loops = ", ".join([each.name for each in self.loops])
        results = ", ".join([at.name if isinstance(at, indices.Loop) else str(at) for at in index])
        return f"affine_map<({loops}) -> ({results})>"

    def region_text(
        self, arguments: Sequence[Scalar], yields: str, results: Sequence[Scalar]
    ) -> str:
        declared = ", ".join([f"{each.name}: {ELEMENTS[each.dtype]}" for each in arguments])
        names = ", ".join([each.name for each in results])
        types = ", ".join([ELEMENTS[each.dtype] for each in results])
        lines = "\n    ".join([f"^bb0({declared}):", *self.lines, f"{yields} {names} : {types}"])
        return f"{{\n  {lines}\n  }}"


def _is_positive(step: Size) -> bool:
    return step > 0 if is_static(step) else bool(step.is_positive)
