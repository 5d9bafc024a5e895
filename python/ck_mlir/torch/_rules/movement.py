"""Views, and the primitives that copy elements without computing."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import Shape, Size, Tensor, Type, as_size
from ck_mlir.torch._rules import nibbles
from ck_mlir.torch._rules.elementwise import cast
from ck_mlir.torch._rules.table import aten, prims, rule


@rule(aten.alias, aten.detach, aten.clone, aten.lift_fresh, aten.lift_fresh_copy)
@rule(prims.view_of, prims.clone, prims.copy_strided)
def _same(_: Function, __: Type, x: Tensor, *___: Any, **____: Any) -> Tensor:
    """Where a value lies in memory is not decided here."""
    return x


@rule(aten.view.default, aten._unsafe_view, aten._reshape_alias, aten.squeeze, aten.unsqueeze)
@rule(prims.reshape, prims.collapse, prims.collapse_view, prims.split_dim, prims.squeeze)
def _reshape(function: Function, result: Type, x: Tensor, *_: Any) -> Tensor:
    return views.reshaped(function, x, result.shape)


@rule(aten.permute, prims.transpose)
def _permute(_: Function, __: Type, x: Tensor, order: Sequence[int]) -> Tensor:
    return views.permuted(x, [dim % len(order) for dim in order])


@rule(aten.expand)
def _expand(function: Function, result: Type, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return views.broadcast(function, x, result.shape)


@rule(prims.broadcast_in_dim)
def _broadcast(
    function: Function, result: Type, x: Tensor, _: Shape, dims: Sequence[int]
) -> Tensor:
    sizes = dict(zip(dims, x.shape, strict=True))
    units = views.reshaped(function, x, [sizes.get(dim, 1) for dim in range(len(result.shape))])
    return views.broadcast(function, units, result.shape)


@rule(aten.copy.default)
def _copy(function: Function, result: Type, _: Tensor, source: Tensor, __: bool = False) -> Tensor:
    kept = source.shape[max(len(source.shape) - len(result.shape), 0) :]
    source = cast(views.reshaped(function, source, kept), result.dtype)
    return views.broadcast(function, source, result.shape)


def _position(function: Function, index: Size, size: Size) -> Size:
    """A negative index counts from the end."""
    return index if function.holds(index >= 0) else as_size(index + size)


def _start(function: Function, start: Size | None, size: Size) -> Size:
    return function.at_most(function.at_least(_position(function, start or 0, size), 0), size)


@rule(aten.slice.Tensor)
def _slice(
    function: Function,
    result: Type,
    x: Tensor,
    dim: int = 0,
    start: Size | None = None,
    _: Size | None = None,
    step: Size = 1,
) -> Tensor:
    dim %= len(x.shape)
    return views.sliced(x, dim, _start(function, start, x.shape[dim]), result.shape[dim], step)


@rule(aten.select.int)
def _select(function: Function, result: Type, x: Tensor, dim: int, index: Size) -> Tensor:
    dim %= len(x.shape)
    index = _position(function, index, x.shape[dim])
    return views.view(x, result.shape, lambda at: (*at[:dim], index, *at[dim:]))


@rule(aten.split.Tensor, aten.split_with_sizes, aten.unsafe_split.Tensor)
@rule(aten.unsafe_split_with_sizes)
def _split(_: Function, results: Sequence[Type], x: Tensor, __: Any, dim: int = 0) -> list[Tensor]:
    dim %= len(x.shape)
    sizes = [result.shape[dim] for result in results]
    starts = itertools.accumulate(sizes, initial=0)
    return [views.sliced(x, dim, start, size) for start, size in zip(starts, sizes, strict=False)]


@rule(aten.unfold)
def _unfold(_: Function, result: Type, x: Tensor, dim: int, __: int, step: int) -> Tensor:
    if not x.shape:
        return views.view(x, result.shape, lambda _: ())
    dim %= len(x.shape)
    return views.view(
        x, result.shape, lambda at: views.replaced(at[:-1], dim, step * at[dim] + at[-1])
    )


@rule(aten.diagonal.default)
def _diagonal(
    _: Function, result: Type, x: Tensor, offset: int = 0, first: int = 0, second: int = 1
) -> Tensor:
    rank = len(x.shape)
    starts = {first % rank: max(-offset, 0), second % rank: max(offset, 0)}

    def index(at: Shape) -> list[Size]:
        others = iter(at)
        return [at[-1] + starts[dim] if dim in starts else next(others) for dim in range(rank)]

    return views.view(x, result.shape, index)


@rule(prims.rev)
def _reverse(_: Function, __: Type, x: Tensor, dims: Sequence[int]) -> Tensor:
    return views.reversed_along(x, dims)


@rule(prims.cat)
def _concatenate(function: Function, result: Type, pieces: Sequence[Tensor], dim: int) -> Tensor:
    pieces = [piece for piece in pieces if 0 not in piece.shape]
    dim %= len(result.shape)
    unpacked = nibbles.joined(function, pieces, dim, result)
    return unpacked or views.concatenated(function, pieces, dim, result.shape)


@rule(aten.constant_pad_nd)
def _pad(function: Function, _: Type, x: Tensor, widths: Shape, value: float = 0) -> Tensor:
    """The widths come in pairs, from the last dimension back."""
    untouched = (0,) * (len(x.shape) - len(widths) // 2)
    low, high = ((*untouched, *widths[side::2][::-1]) for side in (0, 1))
    return views.padded(function, x, low, high, value)


def _insert(
    function: Function, x: Tensor, part: Tensor, dim: int, start: Size, step: Size
) -> Tensor:
    starts = views.replaced((0,) * len(x.shape), dim, start)
    steps = views.replaced((1,) * len(x.shape), dim, step)
    return views.inserted(function, cast(part, x.dtype), x, starts, steps)


@rule(aten.slice_scatter)
def _slice_scatter(
    function: Function,
    _: Type,
    x: Tensor,
    part: Tensor,
    dim: int = 0,
    start: Size | None = None,
    __: Size | None = None,
    step: Size = 1,
) -> Tensor:
    dim %= len(x.shape)
    return _insert(function, x, part, dim, _start(function, start, x.shape[dim]), step)


@rule(aten.select_scatter)
def _select_scatter(
    function: Function, _: Type, x: Tensor, part: Tensor, dim: int, index: Size
) -> Tensor:
    dim %= len(x.shape)
    part = views.reshaped(function, part, views.replaced(x.shape, dim, 1))
    return _insert(function, x, part, dim, _position(function, index, x.shape[dim]), 1)


def constant(function: Function, value: torch.Tensor) -> Tensor:
    """A tensor that a graph or a decomposition holds."""
    of = Type(tuple(value.shape), value.dtype)
    if value.numel() <= 1:
        return views.full(of, value.item() if value.numel() else 0)
    if value.dtype == torch.bool:
        return views.converted(constant(function, value.to(torch.int8)), torch.bool)
    digits = value.cpu().contiguous().view(torch.uint8).numpy().tobytes().hex()
    return function.define(f'arith.constant dense<"0x{digits}"> : {function.type_of(of)}', of)
