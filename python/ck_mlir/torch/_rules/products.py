"""Matrix products and convolutions. Their sums are kept in at least 32 bits."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    Scalar,
    Shape,
    Size,
    Tensor,
    Type,
    Unsupported,
    as_size,
    is_static,
    quotient,
    widened,
)
from ck_mlir.torch._rules.elementwise import elementwise
from ck_mlir.torch._rules.table import aten, rule

#: From the indices of a result and of a term, to those of the two operands.
Indices = Callable[[Shape, Shape], tuple[Shape, Shape]]


def contract(
    function: Function, a: Tensor, b: Tensor, result: Type, terms: Shape, indices: Indices
) -> Tensor:
    is_small = not result.dtype.is_floating_point and result.dtype.itemsize < 4
    dtype = torch.int32 if is_small else widened(result.dtype)
    operands = [views.converted(function.settle(x), dtype) for x in (a, b)]

    def step(body: Body, at: Shape, term: Shape, so_far: Sequence[Scalar]) -> list[Scalar]:
        x, y = map(body.read, operands, indices(at, term))
        return [body.apply("add", so_far[0], body.apply("mul", x, y))]

    (sums,) = function.reduce(result.shape, terms, [(0, dtype)], step)
    return views.converted(sums, result.dtype)


@rule(aten.mm, aten.bmm, aten._int_mm)
def _matmul(function: Function, result: Type, a: Tensor, b: Tensor, *_: Any) -> Tensor:
    def indices(at: Shape, term: Shape) -> tuple[Shape, Shape]:
        *batch, row, column = at
        return (*batch, row, *term), (*batch, *term, column)

    return contract(function, a, b, result, a.shape[-1:], indices)


@rule(aten._grouped_mm.default)
def _grouped(function: Function, result: Type, a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    """Each run of the rows of `a` has a matrix of `b`."""
    groups = b.shape[0]
    if not is_static(groups):
        raise Unsupported("its number of groups is not static")
    by_all = Type((groups, *result.shape), result.dtype)
    every = contract(
        function, a, b, by_all, a.shape[1:], lambda at, k: ((at[1], *k), (at[0], *k, at[2]))
    )
    return function.define(
        f"ck.pick_rows {function.store(every)} by {function.store(ends)}"
        f" : {function.types([every, ends])} -> {function.type_of(result)}",
        result,
    )


def _dilated(
    function: Function,
    x: Tensor,
    result: Shape,
    taps: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
) -> Tensor:
    """The input of a transposed convolution, with zeros between its pixels and around them."""
    sizes, starts = list(x.shape[:2]), [0, 0]
    for dim, (count, step, cut, gap) in enumerate(
        zip(taps, stride, padding, dilation, strict=True), 2
    ):
        span = (count - 1) * gap
        sizes.append(as_size(result[dim] + span))
        # The pixels that would lie outside reach only results that the padding cuts off.
        skipped = quotient(function.at_least(cut - span, 0) + step - 1, step)
        starts.append(as_size(span - cut + skipped * step))
        room = function.at_least(quotient(sizes[dim] - starts[dim] + step - 1, step), 0)
        x = views.sliced(x, dim, skipped, function.at_most(x.shape[dim] - skipped, room))
    zeros = views.full(Type(tuple(sizes), x.dtype), 0)
    return views.inserted(function, x, zeros, tuple(starts), (1, 1, *stride))


def _flipped(filters: Tensor, first: int) -> Tensor:
    """With the dimension `first` and the next exchanged, and the taps reversed."""
    rank = len(filters.shape)
    exchanged = views.permuted(filters, [*range(first), first + 1, first, *range(first + 2, rank)])
    return views.reversed_along(exchanged, range(first + 2, rank))


@rule(aten.convolution.default)
def _convolution(
    function: Function,
    result: Type,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    _output_padding: Shape,
    groups: Size,
) -> Tensor:
    if transposed:
        x = _dilated(function, x, result.shape, weight.shape[2:], stride, padding, dilation)
        stride = (1,) * len(stride)
    else:
        x = views.padded(function, x, (0, 0, *padding), (0, 0, *padding), 0)
    # With one group there is no loop over the groups.
    lead = () if groups == 1 else (groups,)

    def grouped(shape: Shape, dim: int) -> Shape:
        return (*shape[:dim], *lead, quotient(shape[dim], groups), *shape[dim + 1 :])

    x = views.reshaped(function, x, grouped(x.shape, 1))
    filters = views.reshaped(function, weight, grouped(weight.shape, 0))
    if transposed:
        filters = _flipped(filters, len(lead))

    def indices(at: Shape, term: Shape) -> tuple[Shape, Shape]:
        (image, *group, own), pixel = at[: -len(stride)], at[-len(stride) :]
        channel, *taps = term
        window = [s * p + d * t for s, p, d, t in zip(stride, pixel, dilation, taps, strict=True)]
        return (image, *group, channel, *window), (*group, own, *term)

    wide = Type(result.shape, widened(result.dtype))
    sums = contract(
        function,
        x,
        filters,
        wide._replace(shape=grouped(wide.shape, 1)),
        filters.shape[len(lead) + 1 :],
        indices,
    )
    sums = views.reshaped(function, sums, result.shape)
    if not bias:
        return views.converted(sums, result.dtype)
    bias = views.reshaped(function, bias, bias.shape + (1,) * len(stride))
    operands = sums, views.converted(bias, wide.dtype)
    return elementwise(result, lambda body, *pair: body.apply("add", *pair), *operands)
