"""Finds 4-bit weights that shifts and masks take out of wider integers.

The compiler has fast kernels for a tensor of `i4`. So the packed argument is passed again as one,
and the unpacking becomes a plain read of it:

    stack([w & 15, w >> 4], -1)        nibbles[n, k, r]
    (w[..., None] >> shifts) & 15      the same, if `shifts` is arange(0, 32, 4)
"""

import dataclasses
from collections.abc import Sequence

import torch

from ck_mlir.torch._linalg import indices, views
from ck_mlir.torch._linalg.body import Body, Operand
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    INT4,
    UINT4,
    Scalar,
    Shape,
    Size,
    Tensor,
    Type,
    as_size,
    bits_of,
    is_static,
    is_unsigned,
)

#: Unpacking reads fewer elements than this on its way to the argument.
_MOST_READS = 24


class _NotUnpacking(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class _Field:
    """A run of the bits of one word, as a number that has been shifted left by `zeros`."""

    words: Tensor
    index: Shape
    low: Size
    width: int
    is_signed: bool
    zeros: int = 0


class _Unpacker(Body):
    """A field has no code until it has been narrowed to four bits, which are then loaded."""

    def __init__(self, function: Function, sizes: Shape, offset: Size | None = None) -> None:
        """Without an `offset` it is a trial, which adds nothing to the function."""
        super().__init__(function, sizes)
        #: Which nibble of its word each load reads, before `offset` is added to that.
        self.nibbles: list[Size] = []
        #: The word that the last of them reads.
        self.source: tuple[Tensor, Shape] | None = None
        #: A nibble that has no higher bits.
        self._masked: Scalar | None = None
        self._offset, self._reads = offset, 0

    def _emit(self, text: str) -> str:
        """In a trial a value's name is its whole expression, so that two can be compared."""
        return f"({text})" if self._offset is None else super()._emit(text)

    def _inlines(self, tensor: Tensor) -> bool:
        self._reads += 1
        if self._reads > _MOST_READS:
            raise _NotUnpacking
        return True

    def extract(self, tensor: Tensor, index: Sequence[Size]) -> Scalar:
        raise _NotUnpacking

    def _load(self, tensor: Tensor, index: Shape) -> Scalar:
        if not self.function.can_unpack(tensor.unshaped or tensor):
            raise _NotUnpacking
        field = _Field(tensor, index, 0, bits_of(tensor.dtype), not is_unsigned(tensor.dtype))
        return Scalar("", tensor.dtype, field)

    def _finished(self, field: _Field, dtype: torch.dtype) -> Scalar:
        if field.width > 4 or field.zeros:
            return Scalar("", dtype, field)
        which = as_size(field.low / 4) if not is_static(field.low) else field.low // 4
        if field.width < 4 or 4 * which != field.low or not (is_static(which) or which.is_integer):
            raise _NotUnpacking
        self.nibbles.append(which)
        self.source = field.words, field.index
        nibble = Scalar("%nibble", UINT4)
        if self._offset is not None:
            words, count = field.words, bits_of(field.words.dtype) // 4
            unpacked = self.function.unpacked(words.unshaped or words)
            unpacked = views.reshaped(self.function, unpacked, (*words.shape, count))
            nibble = super()._load(unpacked, (*field.index, which + self._offset))
        narrow = INT4 if field.is_signed else UINT4
        value = super().convert(nibble._replace(dtype=narrow), dtype)
        self._masked = None if field.is_signed else value
        return value

    def convert(self, x: Scalar, dtype: torch.dtype) -> Scalar:
        if not isinstance(x.known, _Field):
            return super().convert(x, dtype)
        keeps_sign = not x.known.is_signed or not is_unsigned(dtype)
        is_wider = not dtype.is_floating_point and bits_of(dtype) > bits_of(x.dtype)
        if dtype != x.dtype and not (is_wider and keeps_sign):
            raise _NotUnpacking
        return x._replace(dtype=dtype)

    def apply(self, kind: str, a: Operand, b: Operand) -> Scalar:
        a, b = self._pair(a, b)
        if not isinstance(a.known, _Field):
            if kind == "and" and a == self._masked and b.known == 15:
                return a
            if kind == "mul" and indices.varies(a.known) and is_static(b.known):
                return self.position(a.known * b.known, a.dtype)
            return super().apply(kind, self.plain(a), self.plain(b))
        field, number = a.known, b.known
        if number is None or isinstance(number, _Field):
            raise _NotUnpacking
        is_whole = field.width == bits_of(a.dtype) and field.is_signed != is_unsigned(a.dtype)
        if kind == "and" and number == 15 and not field.zeros:
            field = dataclasses.replace(field, width=4, is_signed=False)
        elif kind == "shl" and is_static(number) and is_whole and field.low == 0:
            field = dataclasses.replace(field, width=field.width - number, zeros=number)
        elif kind == "shr" and is_static(field.low):
            least, most = (count - field.zeros for count in self.range_of(number))
            if least < 0 or field.width - most < 4:
                raise _NotUnpacking
            # Shifts that vary leave a field that only a mask can finish.
            width = field.width - least if least == most else field.width
            low = as_size(field.low + number - field.zeros)
            field = dataclasses.replace(field, low=low, width=int(width), zeros=0)
        else:
            raise _NotUnpacking
        return self._finished(field, a.dtype)

    @staticmethod
    def plain(x: Scalar) -> Scalar:
        if isinstance(x.known, _Field):
            raise _NotUnpacking
        return x

    def call(self, op: str, *operands: Scalar) -> Scalar:
        return super().call(op, *map(self.plain, operands))

    def compare(self, relation: str, a: Operand, b: Operand) -> Scalar:
        raise _NotUnpacking

    def select(self, condition: Scalar, a: Operand, b: Operand) -> Scalar:
        raise _NotUnpacking

    def reinterpret(self, x: Scalar, dtype: torch.dtype) -> Scalar:
        return super().reinterpret(self.plain(x), dtype)


def _traced(function: Function, x: Tensor) -> tuple[_Unpacker, Scalar]:
    body = _Unpacker(function, x.shape)
    value = body.plain(body.read(x, body.loops))
    if len(body.nibbles) != 1:
        raise _NotUnpacking
    return body, value


def shifted(function: Function, x: Tensor) -> Tensor:
    """`x`, or if it takes each nibble by a shift of its own, a faster form of it."""
    try:
        trial, _ = _traced(function, x)
    except _NotUnpacking:
        return x
    if not indices.varies(trial.nibbles[0]):
        return x
    body = _Unpacker(function, x.shape, 0)
    return function.elementwise(body, body.read(x, body.loops))


def joined(function: Function, pieces: Sequence[Tensor], dim: int, result: Type) -> Tensor | None:
    """The concatenation of pieces that differ only in the nibble that they take, if they do."""
    shape = pieces[0].shape
    if len(pieces) < 2 or any(piece.shape != shape for piece in pieces):
        return None
    try:
        traces = [_traced(function, piece) for piece in pieces]
    except _NotUnpacking:
        return None
    nibbles = [body.nibbles[0] for body, _ in traces]
    step = nibbles[1] - nibbles[0]
    if step not in (1, -1) or nibbles != [nibbles[0] + step * n for n in range(len(pieces))]:
        return None
    if len({(value.name, body.source) for body, value in traces}) > 1:
        return None
    body = _Unpacker(function, (*shape[:dim], len(pieces), *shape[dim:]), step * indices.loop(dim))
    value = body.read(pieces[0], body.loops[:dim] + body.loops[dim + 1 :])
    return views.reshaped(function, function.elementwise(body, value), result.shape)
