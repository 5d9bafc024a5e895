"""Tensors that only move elements: views, reshapes, pads and insertions."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch

from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    ELEMENTS,
    Element,
    Shape,
    Size,
    Tensor,
    Type,
    as_size,
    count_of,
    is_static,
)


def generated(of: Type, element: Element) -> Tensor:
    """A view whose elements read no tensor."""
    return Tensor(*of, element, is_view=True)


def full(of: Type, value: Any) -> Tensor:
    return generated(of, lambda body, _: body.constant(value, of.dtype))


def view(x: Tensor, shape: Sequence[Size], index: Callable[[Shape], Sequence[Size]]) -> Tensor:
    """Its element at `i` is that of `x` at `index(i)`."""
    return Tensor(
        tuple(map(as_size, shape)),
        x.dtype,
        lambda body, at: body.read(x, index(at)),
        is_view=True,
        base=x.base if x.is_view else x,
    )


def converted(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Widening counts as a view, so that a product reads its narrow operands."""
    if x.dtype == dtype:
        return x
    result = Tensor(x.shape, dtype, lambda body, at: body.convert(body.read(x, at), dtype))
    is_alike = x.dtype.is_floating_point == dtype.is_floating_point
    if (is_alike and dtype.itemsize > x.dtype.itemsize) or (x.is_view and not x.base):
        result.is_view, result.base = True, x.base if x.is_view else x
    return result


def replaced(items: Sequence[Any], position: int, item: Any) -> tuple[Any, ...]:
    return (*items[:position], item, *items[position + 1 :])


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    if list(order) == sorted(order):
        return x
    places = [list(order).index(dim) for dim in range(len(order))]
    return view(x, [x.shape[dim] for dim in order], lambda at: [at[place] for place in places])


def sliced(x: Tensor, dim: int, start: Size, size: Size, step: Size = 1) -> Tensor:
    if (start, size, step) == (0, x.shape[dim], 1):
        return x
    shape = replaced(x.shape, dim, size)
    return view(x, shape, lambda at: replaced(at, dim, start + step * at[dim]))


def reversed_along(x: Tensor, dims: Sequence[int]) -> Tensor:
    def index(at: Shape) -> list[Size]:
        return [x.shape[dim] - 1 - i if dim in dims else i for dim, i in enumerate(at)]

    return view(x, x.shape, index)


def broadcast_index(x: Tensor, at: Shape, shape: Shape) -> Shape:
    """Where `x` is read for the element `at` of `shape`, to which it is broadcast."""
    if x.shape == shape:
        return at
    skipped = len(shape) - len(x.shape)
    pairs = zip(x.shape, shape[skipped:], at[skipped:], strict=True)
    return tuple([0 if own == 1 and size != 1 else index for own, size, index in pairs])


def broadcast(function: Function, x: Tensor, shape: Shape) -> Tensor:
    if x.shape == shape:
        return x
    # A size such as `n // 2` stays an expression, even where it is known to be one.
    for dim, (own, size) in enumerate(zip(x.shape[::-1], shape[::-1], strict=False)):
        if not is_static(own) and own != size and not function.holds(sympy.Eq(own, size)):
            x = sliced(x, len(x.shape) - 1 - dim, 0, 1)
    return view(function.settle(x), shape, lambda at: broadcast_index(x, at, shape))


def reshaped(function: Function, x: Tensor, shape: Sequence[Size]) -> Tensor:
    shape = tuple(map(as_size, shape))
    if x.shape == shape:
        return x
    x = x.unshaped or x
    if x.shape == shape:
        return x
    own = [dim for dim, size in enumerate(x.shape) if size != 1]
    new = [dim for dim, size in enumerate(shape) if size != 1]
    if not own or not new or [x.shape[dim] for dim in own] == [shape[dim] for dim in new]:
        places = dict(zip(own, new, strict=False))
        result = view(
            x, shape, lambda at: [at[places[d]] if d in places else 0 for d in range(len(x.shape))]
        )
    else:
        result = _regrouped(function, x, shape)
    result.unshaped = x
    return result


def _groups(before: Shape, after: Shape) -> tuple[list[list[int]], list[list[int]]]:
    """The shortest runs of dimensions that have the same number of elements on both sides."""
    cuts = [(0, 0)]
    for i, j in itertools.product(range(1, len(before)), range(1, len(after))):
        if i > cuts[-1][0] and j > cuts[-1][1]:
            difference = count_of(before[cuts[-1][0] : i]) - count_of(after[cuts[-1][1] : j])
            if difference == 0 or (not is_static(difference) and sympy.expand(difference) == 0):
                cuts.append((i, j))
    cuts.append((len(before), len(after)))
    runs = list(itertools.pairwise(cuts))
    return [[*range(a[0], b[0])] for a, b in runs], [[*range(a[1], b[1])] for a, b in runs]


def _regrouped(function: Function, x: Tensor, shape: Shape) -> Tensor:
    collapsed, expanded = _groups(x.shape, shape)

    def merged(sizes: Shape, groups: list[list[int]]) -> Type:
        return Type(tuple(count_of(sizes[dim] for dim in group) for group in groups), x.dtype)

    def step(op: str, source: Tensor, clauses: str, of: Type) -> Tensor:
        types = (
            f"{function.type_of(source)} {'to' if op == 'cast' else 'into'} {function.type_of(of)}"
        )
        return function.define(f"tensor.{op} {function.store(source)}{clauses} : {types}", of)

    result, between = x, merged(shape, expanded)
    if len(collapsed) < len(x.shape):
        result = step("collapse_shape", result, f" {collapsed}", merged(x.shape, collapsed))
    if function.type_of(result) != function.type_of(between):
        result = step("cast", result, "", between)
    if len(expanded) < len(shape):
        clauses = f" {expanded} output_shape {function.sizes(shape)}"
        result = step("expand_shape", result, clauses, Type(shape, x.dtype))
    return Tensor(shape, x.dtype, name=function.store(result))


def padded(function: Function, x: Tensor, low: Shape, high: Shape, value: float) -> Tensor:
    """A negative width cuts elements off."""
    shape = tuple(as_size(sum(sizes)) for sizes in zip(low, x.shape, high, strict=True))
    if 0 in x.shape:
        return full(Type(shape, x.dtype), value)
    widths = []
    for dim, sides in enumerate(zip(low, high, strict=True)):
        before, after = (0 if function.holds(width >= 0) else -width for width in sides)
        kept = as_size(x.shape[dim] - before - after)
        if (before, after) != (0, 0) and function.holds(kept <= 0):
            return full(Type(shape, x.dtype), value)
        x = sliced(x, dim, before, kept)
        widths.append((as_size(sides[0] + before), as_size(sides[1] + after)))
    if all(sides == (0, 0) for sides in widths):
        return x
    lows, highs = zip(*widths, strict=True)
    of = Type(shape, x.dtype)
    arguments = ", ".join(f"%i{dim}: index" for dim in range(len(shape)))
    return function.define(
        f"tensor.pad {function.store(x)} low{function.sizes(lows)} high{function.sizes(highs)} {{\n"
        f"  ^bb0({arguments}):\n"
        f"    tensor.yield {function.scalar(value, x.dtype)} : {ELEMENTS[x.dtype]}\n"
        f"  }} : {function.type_of(x)} to {function.type_of(of)}",
        of,
    )


def inserted(
    function: Function, part: Tensor, whole: Tensor, starts: Shape, steps: Shape
) -> Tensor:
    if 0 in part.shape:
        return whole
    if part.shape == whole.shape:
        return part
    lists = " ".join(map(function.sizes, (starts, part.shape, steps)))
    return function.define(
        f"tensor.insert_slice {function.store(part)} into {function.store(whole)}{lists}"
        f" : {function.type_of(part)} into {function.type_of(whole)}",
        Type(whole.shape, whole.dtype),
    )


def concatenated(function: Function, pieces: Sequence[Tensor], dim: int, shape: Shape) -> Tensor:
    if len(pieces) == 1:
        return pieces[0]
    of = Type(shape, pieces[0].dtype)
    names = ", ".join([function.store(piece) for piece in pieces])
    return function.define(
        f"tensor.concat dim({dim}) {names} : ({function.types(pieces)}) -> {function.type_of(of)}",
        of,
    )
