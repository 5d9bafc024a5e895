"""The gradient of an embedding, and bags of embeddings with theirs."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ck_mlir.torch._decompositions.table import aten, decomposition
from ck_mlir.torch._linalg.types import Unsupported, widened

_SUM, _MEAN, _MAX = range(3)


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


def _bags(tokens: Tensor, starts: Tensor) -> Tensor:
    """The bag of each token."""
    marks = starts.new_zeros(tokens.size(0) + 1).index_add(0, starts, torch.ones_like(starts))
    return marks[:-1].cumsum(0, dtype=starts.dtype) - 1


@decomposition(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def embedding_bag(
    table: Tensor,
    tokens: Tensor,
    starts: Tensor,
    by_frequency: bool = False,
    mode: int = _SUM,
    is_sparse: bool = False,
    weights: Tensor | None = None,
    has_end: bool = False,
    padding: int = -1,
) -> tuple[Tensor, ...]:
    """It also gives each token's bag, each bag's size, and the token of each maximum."""
    options = by_frequency, mode, is_sparse, weights, has_end, padding
    # Their shapes depend on the device, and on whether PyTorch's kernel has a fast path.
    with _disable_current_modes():
        likes = aten._embedding_bag(table, tokens, starts, *options)
    count, bags = starts.size(0) - has_end, _bags(tokens, starts)
    rows = table.index_select(0, tokens).to(widened(table.dtype))
    counts = tokens != padding
    # One more bag takes the tokens that are in none.
    own = bags.where(counts & (bags < count), count).long()
    sizes = bags.new_zeros(count + 1).index_add(0, own, torch.ones_like(bags))[:count]
    zeros, winners = rows.new_zeros(count + 1, rows.size(1)), sizes
    if mode == _MAX:
        result = zeros.index_reduce(0, own, rows, "amax", include_self=False)
        position = torch.arange(tokens.size(0), device=tokens.device)[:, None]
        position = position.where(rows == result[own], tokens.size(0))
        first = torch.full_like(zeros, tokens.size(0), dtype=torch.int64)
        first = first.index_reduce(0, own, position, "amin")[:count]
        winners = torch.constant_pad_nd(tokens, [0, 1])[first]
    else:
        result = zeros.index_add(0, own, rows if weights is None else rows * weights[:, None])
    result = result[:count] / sizes.clamp(min=1)[:, None] if mode == _MEAN else result[:count]
    saved = [
        torch.constant_pad_nd(x, [0, like.size(-1) - x.size(-1)])
        for x, like in zip((bags, sizes, winners), likes[1:], strict=True)
    ]
    return result.to(table.dtype), *saved


@decomposition(aten._embedding_bag_backward.default)
def embedding_bag_backward(
    gradient: Tensor,
    tokens: Tensor,
    starts: Tensor,
    _bags_if_saved: Tensor,
    sizes: Tensor,
    winners: Tensor,
    count: int,
    by_frequency: bool,
    mode: int,
    is_sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Any:
    if is_sparse or by_frequency:
        raise Unsupported("its gradient is sparse, or is scaled by frequency")
    sizes = sizes[: gradient.size(0), None]
    if mode == _MAX:
        zeros = gradient.new_zeros(count, gradient.size(1))
        return zeros.scatter_add(0, winners.long(), gradient.where(sizes > 0, 0))
    shares = gradient / sizes.clamp(min=1) if mode == _MEAN else gradient
    rows = torch.constant_pad_nd(shares, [0, 0, 0, 1]).index_select(0, _bags(tokens, starts))
    rows = rows if weights is None else rows * weights[:, None]
    return embedding_backward(rows, tokens, count, padding, False)
