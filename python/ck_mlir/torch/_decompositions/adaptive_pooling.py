"""Adaptive pooling, along one dimension after another."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ck_mlir.torch._decompositions.table import aten, decomposition
from ck_mlir.torch._linalg.types import widened


def _windows(x: Tensor, size: int, count: int) -> tuple[Tensor, Tensor]:
    """Where each of `count` windows over `size` elements starts, and how long it is."""
    window = torch.arange(count, device=x.device)
    starts = window * size // count
    return starts, ((window + 1) * size + count - 1) // count - starts


def _taps(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For each window along the last dimension: its elements' places, and which of them count."""
    size = x.size(-1)
    starts, lengths = _windows(x, size, count)
    taps = torch.arange((size + count - 1) // count + 1, device=x.device)
    return starts[:, None] + taps.minimum(lengths[:, None] - 1), taps < lengths[:, None]


def _picked(x: Tensor, places: Tensor) -> Tensor:
    return torch.unflatten(x.index_select(-1, places.flatten()), -1, places.shape)


def _window_sums(x: Tensor, count: int) -> Tensor:
    places, counts = _taps(x, count)
    return _picked(x, places).where(counts, 0).sum(-1)


@decomposition(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def average(x: Tensor, counts: Sequence[int]) -> Tensor:
    wide, dims = x.to(widened(x.dtype)), range(x.dim() - len(counts), x.dim())
    sizes = x.shape[dims[0] :]
    if all(statically_known_true(s % n == 0) for s, n in zip(sizes, counts, strict=True)):
        split = [part for s, n in zip(sizes, counts, strict=True) for part in (n, s // n)]
        within = list(range(-1, -len(split), -2))
        return wide.reshape(*x.shape[: dims[0]], *split).mean(within).to(x.dtype)
    for dim, size, count in zip(dims, sizes, counts, strict=True):
        sums = _window_sums(wide.movedim(dim, -1), count)
        wide = (sums / _windows(x, size, count)[1]).movedim(-1, dim)
    return wide.to(x.dtype)


def _average_backward(rank: int, gradient: Tensor, x: Tensor) -> Tensor:
    """The windows that hold an element are its own window when the two sizes are exchanged."""
    wide = gradient.to(widened(x.dtype))
    for dim in range(-rank, 0):
        size, count = x.size(dim), gradient.size(dim)
        shares = wide.movedim(dim, -1) / _windows(x, size, count)[1]
        if statically_known_true(size % count == 0):
            spread = shares.repeat_interleave(size // count, -1)
        else:
            spread = _window_sums(shares, size)
        wide = spread.movedim(-1, dim)
    return wide.to(x.dtype)


decomposition(aten._adaptive_avg_pool2d_backward)(partial(_average_backward, 2))
decomposition(aten._adaptive_avg_pool3d_backward)(partial(_average_backward, 3))


@decomposition(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def maximum(x: Tensor, counts: Sequence[int]) -> tuple[Tensor, Tensor]:
    image = x.shape[-len(counts) :]
    sources = torch.arange(math.prod(image), device=x.device).reshape(image).expand(x.shape)
    # From the last dimension, so that the first of equal elements wins, or else the last NaN.
    for dim, count in enumerate(counts[::-1]):
        x, sources = x.movedim(-1 - dim, -1), sources.movedim(-1 - dim, -1)
        places = _taps(x, count)[0]
        windows, candidates = _picked(x, places), _picked(sources, places)
        x = windows.amax(-1)
        first = candidates.where(windows == x[..., None], math.prod(image)).amin(-1)
        sources = candidates.where(windows.isnan(), 0).amax(-1).where(x.isnan(), first)
        x, sources = x.movedim(-1, -1 - dim), sources.movedim(-1, -1 - dim)
    return x, sources


def _maximum_backward(rank: int, gradient: Tensor, x: Tensor, sources: Tensor) -> Tensor:
    zeros = torch.zeros_like(x).flatten(-rank)
    return zeros.scatter_add(-1, sources.flatten(-rank), gradient.flatten(-rank)).reshape(x.shape)


decomposition(aten.adaptive_max_pool2d_backward.default)(partial(_maximum_backward, 2))
decomposition(aten.adaptive_max_pool3d_backward.default)(partial(_maximum_backward, 3))
