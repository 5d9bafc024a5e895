"""Adaptive average pooling, along one dimension after another."""

from collections.abc import Sequence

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


def _window_sums(x: Tensor, count: int) -> Tensor:
    """Along the last dimension."""
    size = x.size(-1)
    starts, lengths = _windows(x, size, count)
    taps = torch.arange((size + count - 1) // count + 1, device=x.device)
    places = (starts[:, None] + taps).clamp(max=size - 1)
    picked = torch.unflatten(x.index_select(-1, places.flatten()), -1, places.shape)
    return picked.where(taps < lengths[:, None], 0).sum(-1)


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


def _average_backward(gradient: Tensor, x: Tensor, rank: int) -> Tensor:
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


decomposition(aten._adaptive_avg_pool2d_backward)(lambda g, x: _average_backward(g, x, 2))
decomposition(aten._adaptive_avg_pool3d_backward)(lambda g, x: _average_backward(g, x, 3))
