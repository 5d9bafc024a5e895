"""Group normalisation in the ops that the compiler fuses into one kernel."""

import torch
from torch import Tensor


def group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """PyTorch's own spelling takes its scales through a gather, which has to read memory."""
    rows = x.reshape(batch, groups, channels // groups, pixels)
    rows = rows.to(torch.promote_types(x.dtype, torch.float32))
    mean = rows.mean((2, 3), keepdim=True)
    centred = rows - mean
    scale = ((centred * centred).mean((2, 3), keepdim=True) + eps).rsqrt()
    result = centred * scale
    if weight is not None:
        result = result * weight.reshape(groups, -1, 1)
    if bias is not None:
        result = result + bias.reshape(groups, -1, 1)
    return (
        result.reshape(x.shape).to(x.dtype),
        mean.reshape(batch, groups).to(x.dtype),
        scale.reshape(batch, groups).to(x.dtype),
    )
