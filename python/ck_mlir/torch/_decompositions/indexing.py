"""The forms of scatter that have no rule of their own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ck_mlir.torch._decompositions.table import aten, decomposition
from ck_mlir.torch._linalg.types import extreme, widened


@decomposition(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    """One value under a mask is a selection."""
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    dim, mask = given[0]
    if len(given) > 1 or mask.dtype != torch.bool or values.numel() != 1:
        return NotImplemented
    mask = mask.reshape(*mask.shape, *[1] * (x.dim() - dim - mask.dim()))
    value = values.reshape(())
    return torch.where(mask, x + value if accumulate else value, x)


@decomposition(aten.index_add.default)
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    return x.index_add(dim, index, source if alpha == 1 else source * alpha)


@decomposition(aten.index_fill)
def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    lines = torch.atleast_1d(x)  # type: ignore[no-untyped-call]
    value = value.to(x.dtype) if isinstance(value, Tensor) else x.new_full((), value)
    filled: Tensor = aten.index_put(lines, [None] * (dim % lines.dim()) + [index], value)
    return filled.reshape(x.shape)


@decomposition(aten.scatter_add.default)
def scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return x.scatter_reduce(dim, index, source, "sum")


def _reduce_into(
    op: Callable[..., Tensor],
    overwrite: Callable[..., Tensor],
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    def into(start: Tensor, updates: Tensor, kind: str) -> Tensor:
        if not include_self:
            neutral = {"sum": 0, "prod": 1}.get(kind, extreme(start.dtype, highest=kind == "amin"))
            start = overwrite(start, dim, index, neutral)
        return op(start, dim, index, updates, kind)

    if reduce != "mean":
        return into(x, source, reduce)
    wide = widened(x.dtype)
    sums = into(x.to(wide), source.to(wide), "sum")
    counts = into(torch.ones_like(sums), torch.ones_like(source, dtype=wide), "sum")
    return sums.div(counts, rounding_mode=None if x.is_floating_point() else "floor").to(x.dtype)


def _index_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, kind: str) -> Tensor:
    return (
        x.index_add(dim, index, source)
        if kind == "sum"
        else x.index_reduce(dim, index, source, kind)
    )


decomposition(aten.scatter_reduce.two)(partial(_reduce_into, torch.scatter_reduce, torch.scatter))
decomposition(aten.index_reduce.default)(partial(_reduce_into, _index_reduce, torch.index_fill))


@decomposition(aten.embedding_dense_backward.default)
def embedding_backward(
    gradient: Tensor, tokens: Tensor, count: int, padding: int, by_frequency: bool
) -> Tensor:
    """PyTorch's own spelling makes the whole table in f32, and then rounds it."""
    tokens = tokens.flatten()
    rows = gradient.reshape(tokens.size(0), gradient.size(-1))
    if by_frequency:
        uses = tokens.new_zeros(count).index_add(0, tokens, torch.ones_like(tokens))
        rows = rows / uses[tokens, None]
    if padding >= 0:
        rows = rows.where(tokens[:, None] != padding, 0)
    return rows.new_zeros(count, rows.size(1)).index_add(0, tokens, rows)


@decomposition(aten.masked_scatter.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)  # type: ignore[no-untyped-call]
    if source.numel() == 0:
        torch._assert_async(~mask.any(), "the source has fewer elements than the mask picks")
        return x
    places = (mask.flatten().cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.flatten().index_select(0, places).reshape(x.shape), x)
