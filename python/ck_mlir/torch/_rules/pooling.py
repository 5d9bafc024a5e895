"""Maximum and average pooling, and their gradients, in any number of dimensions."""

import dataclasses
import functools
from collections.abc import Sequence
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
    as_size,
    extreme,
    widened,
)
from ck_mlir.torch._rules import reductions
from ck_mlir.torch._rules.elementwise import elementwise
from ck_mlir.torch._rules.table import Rule, aten, rule


@dataclasses.dataclass(frozen=True)
class _Axis:
    """How the windows lie along one dimension."""

    pixels: Size
    windows: Size
    taps: int
    stride: int
    padding: int
    dilation: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def reach(self) -> Size:
        """How many pixels the windows cover, with those of the padding."""
        return as_size((self.windows - 1) * self.stride + self.span)

    def pixel(self, window: Size, tap: Size) -> Size:
        return self.stride * window + self.dilation * tap - self.padding


def _axes(
    rank: int, image: Shape, pooled: Shape, taps: Any, stride: Any, padding: Any, dilation: Any = 1
) -> list[_Axis]:
    def each(given: Any) -> Sequence[int]:
        listed = [given] if isinstance(given, int) else list(given)
        return listed * (rank // len(listed))

    lists = map(each, (taps, stride or taps, padding, dilation))
    return list(map(_Axis, image[-rank:], pooled[-rank:], *lists))


def _windows(function: Function, x: Tensor, axes: Sequence[_Axis], outside: float) -> Tensor:
    """A view whose last dimensions are the taps of each window."""
    lead, rank = len(x.shape) - len(axes), len(x.shape)
    low = (0,) * lead + tuple(axis.padding for axis in axes)
    high = (0,) * lead + tuple(
        function.at_least(axis.reach - axis.padding - axis.pixels, 0) for axis in axes
    )
    padded = function.settle(views.padded(function, x, low, high, outside))

    def index(at: Shape) -> Shape:
        steps = zip(axes, at[lead:rank], at[rank:], strict=True)
        return (
            *at[:lead],
            *(axis.pixel(window, tap) + axis.padding for axis, window, tap in steps),
        )

    shape = (*x.shape[:lead], *(axis.windows for axis in axes), *(axis.taps for axis in axes))
    return views.view(padded, shape, index)


def _covering(function: Function, pooled: Tensor, axes: Sequence[_Axis], none: float) -> Tensor:
    """For each pixel and each tap, the element of the window that has that pixel at that tap."""
    lead, rank = len(pooled.shape) - len(axes), len(pooled.shape)
    sizes = [
        function.at_least(axis.pixels + axis.padding, axis.reach) + axis.span - 1 for axis in axes
    ]
    dilated = views.inserted(
        function,
        pooled,
        views.full(Type((*pooled.shape[:lead], *map(as_size, sizes)), pooled.dtype), none),
        (0,) * lead + tuple(axis.span - 1 for axis in axes),
        (1,) * lead + tuple(axis.stride for axis in axes),
    )

    def index(at: Shape) -> Shape:
        steps = zip(axes, at[lead:rank], at[rank:], strict=True)
        return (*at[:lead], *(p + axis.padding + axis.dilation * tap for axis, p, tap in steps))

    shape = (*pooled.shape[:lead], *(axis.pixels for axis in axes), *(axis.taps for axis in axes))
    return views.view(function.settle(dilated), shape, index)


def _flat_index(axes: Sequence[_Axis], pixel: Sequence[Size]) -> Size:
    index = 0
    for axis, position in zip(axes, pixel, strict=True):
        index = index * axis.pixels + position
    return index


def _maximum(
    rank: int,
    function: Function,
    results: Sequence[Type],
    x: Tensor,
    taps: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    _ceil_mode: bool = False,
) -> list[Tensor]:
    shape = results[0].shape
    axes = _axes(rank, x.shape, shape, taps, stride, padding, dilation)
    windows = _windows(function, x, axes, extreme(x.dtype, highest=False))
    largest = function.settle(reductions.reduce(function, "max", windows, range(-rank, 0)))
    # Which tap wins: the first that has the maximum, or else the last NaN.

    def step(body: Body, at: Shape, tap: Shape, so_far: Sequence[Scalar]) -> list[Scalar]:
        element = body.read(windows, at + tap)
        pixel = list(map(_Axis.pixel, axes, at[-rank:], tap))
        wins = body.compare("eq", element, body.read(largest, at))
        for axis, position in zip(axes, pixel, strict=True):
            # Padding may equal a maximum, but is never chosen.
            if axis.padding:
                wins = body.apply("and", wins, body.compare("ge", body.position(position), 0))
        order = body.position(_flat_index(axes, pixel), torch.int32)
        rank_of = body.select(wins, order, torch.iinfo(torch.int32).max)
        if x.dtype.is_floating_point:
            is_nan = body.compare("ne", element, element)
            rank_of = body.select(is_nan, body.apply("xor", order, -1), rank_of)
        return [body.apply("min", so_far[0], rank_of)]

    def index_of(body: Body, best: Scalar) -> Scalar:
        return body.apply("max", best, body.apply("xor", best, -1))

    start = reductions.identity("min", torch.int32), torch.int32
    (best,) = function.reduce(shape, windows.shape[-rank:], [start], step)
    return [
        largest,
        views.converted(elementwise(Type(shape, torch.int32), index_of, best), torch.int64),
    ]


def _maximum_backward(
    rank: int,
    function: Function,
    result: Type,
    gradient: Tensor,
    x: Tensor,
    taps: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    _ceil_mode: bool,
    indices: Tensor,
) -> Tensor:
    """Each pixel sums the gradients of the windows whose maximum it is."""
    axes = _axes(rank, x.shape, gradient.shape, taps, stride, padding, dilation)
    dtype = widened(result.dtype)
    gradients = views.converted(_covering(function, gradient, axes, 0), dtype)
    winners = _covering(function, views.converted(indices, torch.int32), axes, 0)

    def step(body: Body, at: Shape, tap: Shape, so_far: Sequence[Scalar]) -> list[Scalar]:
        own = body.position(_flat_index(axes, at[-rank:]), torch.int32)
        is_own = body.compare("eq", body.read(winners, at + tap), own)
        return [
            body.apply("add", so_far[0], body.select(is_own, body.read(gradients, at + tap), 0))
        ]

    (sums,) = function.reduce(x.shape, gradients.shape[-rank:], [(0, dtype)], step)
    return views.converted(sums, result.dtype)


def _averaged(
    sums: Tensor, axes: Sequence[_Axis], counts_padding: bool, divisor: int | None
) -> Tensor:
    """Divides by the number of pixels of each window."""

    def count(body: Body, axis: _Axis, window: Size) -> Scalar:
        margin = axis.padding if counts_padding else 0
        if margin == axis.padding and body.function.always(axis.reach <= axis.pixels + 2 * margin):
            return body.constant(axis.taps, torch.int32)
        first, end = (body.position(axis.pixel(window, t), torch.int32) for t in (0, axis.taps))
        end = body.apply("min", end, body.position(axis.pixels + margin, torch.int32))
        return body.apply("sub", end, body.apply("max", first, -margin))

    def element(body: Body, at: Shape) -> Scalar:
        if divisor:
            return body.apply("div", body.read(sums, at), divisor)
        counts = [count(body, *each) for each in zip(axes, at[-len(axes) :], strict=True)]
        total = functools.reduce(functools.partial(body.apply, "mul"), counts)
        return body.apply("div", body.read(sums, at), body.convert(total, sums.dtype))

    return Tensor(sums.shape, sums.dtype, element)


def _average(
    rank: int,
    function: Function,
    result: Type,
    x: Tensor,
    taps: Any,
    stride: Any = (),
    padding: Any = 0,
    _ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Tensor:
    axes = _axes(rank, x.shape, result.shape, taps, stride, padding)
    windows = views.converted(_windows(function, x, axes, 0), widened(x.dtype))
    sums = reductions.reduce(function, "add", windows, range(-rank, 0))
    return views.converted(_averaged(sums, axes, counts_padding, divisor), result.dtype)


def _average_backward(
    rank: int,
    function: Function,
    result: Type,
    gradient: Tensor,
    x: Tensor,
    taps: Any,
    stride: Any,
    padding: Any,
    _ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    axes = _axes(rank, x.shape, gradient.shape, taps, stride, padding)
    shares = _averaged(views.converted(gradient, widened(x.dtype)), axes, counts_padding, divisor)
    sums = reductions.reduce(function, "add", _covering(function, shares, axes, 0), range(-rank, 0))
    return views.converted(sums, result.dtype)


_BY_NAME: dict[str, Rule] = {
    "max_pool{}d_with_indices": _maximum,
    "max_pool{}d_with_indices_backward": _maximum_backward,
    "avg_pool{}d": _average,
    "avg_pool{}d_backward": _average_backward,
}
for _rank in (2, 3):
    for _name, _rule in _BY_NAME.items():
        rule(getattr(aten, _name.format(_rank)).default)(functools.partial(_rule, _rank))
