"""Reductions that PyTorch has kernels for, but no decomposition."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ck_mlir.torch._decompositions.table import aten, decomposition
from ck_mlir.torch._linalg.types import widened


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
    if min >= max:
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
