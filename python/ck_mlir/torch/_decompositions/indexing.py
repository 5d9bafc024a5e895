"""The forms of gather and scatter that have no rule of their own."""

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


@decomposition(aten.masked_scatter.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)  # type: ignore[no-untyped-call]
    if source.numel() == 0:
        torch._assert_async(~mask.any(), "the source has fewer elements than the mask picks")
        return x
    places = (mask.flatten().cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.flatten().index_select(0, places).reshape(x.shape), x)


@decomposition(aten.take.default)
def take(x: Tensor, index: Tensor) -> Tensor:
    return x.flatten()[index.flatten()].reshape(index.shape)


@decomposition(aten.put.default)
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return x.flatten().index_put((index.flatten(),), source.flatten(), accumulate).reshape(x.shape)


@decomposition(aten.diagonal_scatter.default)
def diagonal_scatter(
    x: Tensor, source: Tensor, offset: int = 0, first: int = 0, second: int = 1
) -> Tensor:
    matrices = x.movedim((first, second), (-2, -1))
    rows, columns = (torch.arange(size, device=x.device) for size in matrices.shape[-2:])
    before = max(-offset, 0)
    by_row = torch.constant_pad_nd(source, [before, rows.size(0) - before - source.size(-1)])
    updated = torch.where(
        columns - rows[:, None] == offset, by_row[..., None].to(x.dtype), matrices
    )
    return updated.movedim((-2, -1), (first, second))


@decomposition(aten.replication_pad1d_backward.default, aten.replication_pad2d_backward.default)
@decomposition(aten.replication_pad3d_backward.default)
def replication_backward(gradient: Tensor, x: Tensor, widths: Sequence[int]) -> Tensor:
    wide = gradient.to(widened(x.dtype))
    for dim, before in zip(range(x.dim() - 1, -1, -1), widths[::2], strict=False):
        places = (torch.arange(wide.size(dim), device=x.device) - before).clamp(0, x.size(dim) - 1)
        sizes = [*wide.shape[:dim], x.size(dim), *wide.shape[dim + 1 :]]
        wide = wide.new_zeros(sizes).index_add(dim, places, wide)
    return wide.to(x.dtype)
