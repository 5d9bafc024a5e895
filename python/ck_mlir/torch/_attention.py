"""Scaled dot-product attention in the ops that the compiler fuses into one kernel."""

import math

import torch
from torch import Tensor


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """PyTorch's own spelling scales the operands in f32, which keeps them off the f16 units."""
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    wide = torch.promote_types(query.dtype, torch.float32)
    scores = query.to(wide) @ key.to(wide).mT
    scores = scores * (1 / math.sqrt(query.size(-1)) if scale is None else scale)
    hidden = torch.full_like(scores, -math.inf)
    if is_causal:
        rows, columns = (torch.arange(x.size(-2), device=x.device) for x in (query, key))
        scores = scores.where(rows[:, None] >= columns, hidden)
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:
        is_boolean = attn_mask.dtype == torch.bool
        scores = scores.where(attn_mask, hidden) if is_boolean else scores + attn_mask
        weights = torch.ops.aten._safe_softmax(scores, -1)
    if dropout_p:
        weights = torch.dropout(weights, dropout_p, True)
    return weights.to(value.dtype) @ value
