"""Variances, norms and softmax, in the ops that the compiler fuses into one kernel."""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from ck_mlir.torch._decompositions.table import aten, decomposition, prims
from ck_mlir.torch._linalg.types import widened


@decomposition(prims.var)
def variance(x: Tensor, dims: Sequence[int] | None, correction: float | None = 1) -> Tensor:
    dims = list(dims or range(x.dim()))
    centred = x - x.mean(dims, keepdim=True)
    count = math.prod(x.size(dim) for dim in dims) - (1 if correction is None else correction)
    return (centred * centred).sum(dims) / cast(float, torch.sym_max(count, 0))


def _with_wide_statistics(op: Any) -> None:
    """PyTorch's own spelling of batch norm rounds a half's old statistics before it adds."""

    @decomposition(op)
    def batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, var: Tensor, *rest: Any) -> Any:
        wide = (each.to(widened(each.dtype)) for each in (mean, var))
        *results, new_mean, new_var = decomposition_table[op](x, weight, bias, *wide, *rest)
        return *results, new_mean.to(mean.dtype), new_var.to(var.dtype)


_with_wide_statistics(aten._native_batch_norm_legit_functional.default)
_with_wide_statistics(aten._batch_norm_with_update_functional.default)


@decomposition(aten.native_group_norm.default)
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


@decomposition(aten.native_group_norm_backward.default)
def group_norm_backward(
    gradient: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    """One kernel for the input's gradient and one for the parameters'. PyTorch's takes five."""
    wide = torch.promote_types(x.dtype, torch.float32)
    shape = batch, groups, channels // groups, pixels
    mean, scale = (each.reshape(batch, groups, 1, 1).to(wide) for each in (mean, scale))
    normal = (x.reshape(shape).to(wide) - mean) * scale
    given = gradient.reshape(shape).to(wide)
    scaled = given if weight is None else given * weight.reshape(groups, -1, 1)
    along = (scaled * normal).mean((2, 3), keepdim=True)
    of_input = (scaled - scaled.mean((2, 3), keepdim=True) - normal * along) * scale
    parameter = x.dtype if weight is None else weight.dtype
    results = (
        of_input.reshape(x.shape).to(x.dtype),
        (given * normal).sum((0, 3)).reshape(channels).to(parameter),
        given.sum((0, 3)).reshape(channels).to(parameter),
    )
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(results, wanted, strict=True)
    )


@decomposition(aten._softmax_backward_data.default)
def softmax_backward(gradient: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    """PyTorch's own spelling multiplies out, which turns an infinite gradient into NaN."""
    gradient, y = gradient.to(widened(y.dtype)), y.to(widened(y.dtype))
    return (y * (gradient - (gradient * y).sum(dim, keepdim=True))).to(dtype)
