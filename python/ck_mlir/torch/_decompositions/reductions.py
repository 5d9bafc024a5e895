"""Reductions that PyTorch has kernels for, but no decomposition."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ck_mlir.torch._decompositions.table import aten, decomposition
from ck_mlir.torch._linalg.types import widened

#: The most bins or boundaries that each element is compared with.
_LONGEST_SEARCHED = 1024


def _index_of(
    extreme: Callable[..., Any], x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Any:
    if dim is not None:
        return extreme(x, dim, keepdim)[1]
    return extreme(x.flatten(), 0)[1].reshape([1] * x.dim() if keepdim else [])


decomposition(aten.argmax.default)(partial(_index_of, torch.max))
decomposition(aten.argmin.default)(partial(_index_of, torch.min))
decomposition(aten.max.default)(torch.amax)
decomposition(aten.min.default)(torch.amin)


@decomposition(aten.histc.default)
def histogram(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    """As a router counts the tokens of each expert."""
    if min >= max or bins > _LONGEST_SEARCHED:
        return NotImplemented
    values = x.flatten().to(widened(x.dtype))
    scaled = torch.div(
        (values - min) * bins, max - min, rounding_mode=None if x.is_floating_point() else "trunc"
    )
    own = scaled.to(torch.int32).clamp(max=bins - 1).where((values >= min) & (values <= max), -1)
    is_in = torch.arange(bins, dtype=torch.int32, device=x.device)[:, None] == own
    return is_in.sum(1, dtype=torch.int32).to(x.dtype)


@decomposition(aten._cdist_forward.default)
def distances(a: Tensor, b: Tensor, order: float, _: int | None) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1)


@decomposition(aten._pdist_forward.default)
def pairwise_distances(x: Tensor, order: float = 2) -> Any:
    first, second = torch.triu_indices(x.size(0), x.size(0), 1, device=x.device)
    return torch.linalg.vector_norm(x[first] - x[second], order, -1)


@decomposition(aten.kthvalue.default)
def smallest(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    if x.dim() == 0:
        return x, torch.zeros_like(x, dtype=torch.int64)
    found = [line.narrow(dim, k - 1, 1) for line in x.sort(dim)]
    return found if keepdim else [each.squeeze(dim) for each in found]


@decomposition(aten.searchsorted.Tensor)
def search(
    lines: Tensor,
    x: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Any:
    """It counts, which suits only short lines."""
    if not statically_known_true(lines.size(-1) <= _LONGEST_SEARCHED):
        return NotImplemented
    lines, x = lines if lines.dim() == 1 else lines.unsqueeze(-2), x.unsqueeze(-1)
    is_after = lines > x if right or side == "right" else lines >= x
    return (~is_after).sum(-1, dtype=torch.int32 if out_int32 else torch.int64)
