"""Sizes, element types and tensors, and how MLIR spells them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch.utils._sympy.functions import FloorDiv

from ck_mlir import _host

if TYPE_CHECKING:
    from ck_mlir.torch._linalg.body import Body

#: A size or an index: an `int`, or a SymPy expression of PyTorch's symbols and a body's loops.
Size = Any
Shape = tuple[Size, ...]

INT4, UINT4 = torch.int4, torch.uint4  # type: ignore[attr-defined]

#: MLIR's integers have no sign, so each op that needs one takes it from PyTorch's type.
ELEMENTS = {
    torch.bool: "i1",
    INT4: "i4",
    UINT4: "i4",
    torch.int8: "i8",
    torch.uint8: "i8",
    torch.int16: "i16",
    torch.uint16: "i16",
    torch.int32: "i32",
    torch.uint32: "i32",
    torch.int64: "i64",
    torch.uint64: "i64",
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e4m3fnuz: "f8E4M3FNUZ",
    torch.float8_e5m2: "f8E5M2",
    torch.float8_e5m2fnuz: "f8E5M2FNUZ",
    torch.float8_e8m0fnu: "f8E8M0FNU",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
_UNSIGNED = {torch.bool, UINT4, torch.uint8, torch.uint16, torch.uint32, torch.uint64}
INTEGERS = {8: torch.int8, 16: torch.int16, 32: torch.int32, 64: torch.int64}


class Unsupported(Exception):
    """An op, or this use of it, is left to PyTorch. The message says why."""


class Type(NamedTuple):
    shape: Shape
    dtype: torch.dtype


class Scalar(NamedTuple):
    """A value in a body."""

    name: str
    dtype: torch.dtype
    #: The number or the index that it is known to be.
    known: Any = None


Element = Callable[["Body", Shape], Scalar]


@dataclasses.dataclass(eq=False, slots=True)
class Tensor:
    """A value of the function, or else how to compute each of its elements."""

    shape: Shape
    dtype: torch.dtype
    element: Element | None = None
    #: Its name in the function, once it has been *stored* there.
    name: str | None = None
    #: A view's element is a constant, an index, or one element of `base`, which it may widen.
    is_view: bool = False
    base: Tensor | None = None
    #: The tensor that has the same elements in the same order, if this is a reshape.
    unshaped: Tensor | None = None


def is_unsigned(dtype: torch.dtype) -> bool:
    return dtype in _UNSIGNED


def bits_of(dtype: torch.dtype) -> int:
    return 8 * dtype.itemsize if dtype.is_floating_point else int(ELEMENTS[dtype][1:])


def widened(dtype: torch.dtype) -> torch.dtype:
    """The type in which PyTorch does arithmetic on `dtype`."""
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def extreme(dtype: torch.dtype, *, highest: bool) -> float:
    if dtype.is_floating_point:
        return math.inf if highest else -math.inf
    if dtype == torch.bool:
        return highest
    return torch.iinfo(dtype).max if highest else torch.iinfo(dtype).min


def as_size(value: Any) -> Size:
    """A plain `int` wherever the value is known."""
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        value = value.node.expr
    if getattr(value, "is_Integer", False):
        return int(value)
    return value


def is_static(size: Size) -> bool:
    return isinstance(size, int)


def count_of(sizes: Iterable[Size]) -> Size:
    return as_size(math.prod(sizes))


def quotient(a: Size, b: Size) -> Size:
    return a // b if is_static(a) and is_static(b) else as_size(FloorDiv(a, b))


def type_text(shape: Sequence[Size], dtype: torch.dtype) -> str:
    return f"tensor<{sizes_text(shape)}{ELEMENTS[dtype]}>"


def sizes_text(shape: Sequence[Size]) -> str:
    return "".join([f"{size}x" if is_static(size) else "?x" for size in shape])


def constant_text(value: float, dtype: torch.dtype) -> str:
    element = ELEMENTS[dtype]
    if dtype == torch.bool:
        return "true" if value else "false"
    if not dtype.is_floating_point:
        half = 1 << (bits_of(dtype) - 1)
        return f"{(int(value) + half) % (2 * half) - half} : {element}"
    if math.isfinite(value):
        return f"{np.format_float_scientific(float(value), trim='0')} : {element}"
    bits = np.array(value, _host.DTYPES[element]).view(f"u{dtype.itemsize}")
    return f"0x{int(bits):X} : {element}"


def string_text(text: str) -> str:
    """Any text, as an MLIR string."""
    plain = range(0x20, 0x7F)
    escaped = (
        chr(byte) if byte in plain and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(escaped)}"'
