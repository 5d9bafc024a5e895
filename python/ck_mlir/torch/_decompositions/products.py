"""Quantised, grouped and summed products. The compiler finds the narrow types in them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ck_mlir.torch._decompositions.table import aten, decomposition
from ck_mlir.torch._linalg.types import Unsupported

#: The block of an f32 scale, along any dimension that has one.
_BLOCK = 128


def _in_blocks(x: Tensor, scale: Tensor, block: int) -> Tensor:
    """Dequantises rows by k. `scale` has a column for each block of k."""
    rows, depth = x.shape
    if scale.size(0) != rows:
        scale = scale.repeat_interleave(_BLOCK, 0)[:rows]
    if depth % block != 0:
        return x.float() * scale.float().repeat_interleave(block, 1)[:, :depth]
    return (torch.unflatten(x.float(), 1, (-1, block)) * scale.float()[..., None]).flatten(1)


def _finished(sums: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    return (sums if bias is None else sums + bias.float()).to(dtype)


@decomposition(aten._scaled_mm.default)
def scaled(
    a: Tensor,
    b: Tensor,
    of_a: Tensor,
    of_b: Tensor,
    bias: Tensor | None = None,
    of_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    _fast: bool = False,
) -> Tensor:
    if of_result is not None:
        raise Unsupported("it scales its result")
    if of_a.dtype != torch.float32:
        raise Unsupported("the layout of its block scales depends on the device; use scaled_mm")
    if of_a.numel() == 1 and of_b.numel() == 1:
        sums = a.float() @ b.float() * (of_a * of_b).reshape(())
    elif of_a.shape == (a.size(0), 1) and of_b.shape == (1, b.size(1)):
        sums = a.float() @ b.float() * of_a * of_b
    else:
        sums = _in_blocks(a, of_a, _BLOCK) @ _in_blocks(b.T, of_b.T, _BLOCK).T
    return _finished(sums, bias, out_dtype or a.dtype)


@decomposition(aten._scaled_mm_v2.default)
def scaled_by_recipe(
    a: Tensor,
    b: Tensor,
    of_a: Sequence[Tensor],
    recipe_a: Sequence[int],
    swizzle_a: Sequence[int],
    of_b: Sequence[Tensor],
    recipe_b: Sequence[int],
    swizzle_b: Sequence[int],
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    contracted: Sequence[int] = (),
    _fast: bool = False,
) -> Tensor:
    kinds = torch.nn.functional.ScalingType
    recipes = {kinds(recipe) for recipe in (*recipe_a, *recipe_b)}
    if any(swizzle_a) or any(swizzle_b) or len(of_a) != 1 or contracted:
        raise Unsupported("its scales are swizzled, or have several levels")
    if recipes <= {kinds.TensorWise, kinds.RowWise}:
        return scaled(a, b, of_a[0].reshape(-1, 1), of_b[0].reshape(1, -1), bias, None, out_dtype)
    raise Unsupported("the layout of its block scales depends on the device")


@decomposition(aten._weight_int8pack_mm.default)
def by_int8(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return (x.float() @ weight.to(x.dtype).float().T * scales.float()).to(x.dtype)


@decomposition(aten._weight_int4pack_mm_for_cpu.default)
def by_int4(x: Tensor, packed: Tensor, group: int, scales_and_zeros: Tensor) -> Tensor:
    """The weights lie as (block of n, k, n), in blocks that suit the vectors of this CPU."""
    columns, depth = packed.size(0), x.size(1)
    vectors = torch.backends.cpu.get_cpu_capability()
    block = {"AVX512": 64, "AVX2": 32, "DEFAULT": 32, "NO AVX": 32}.get(vectors)
    if not block or columns % block != 0:
        raise Unsupported("its weights are in an unknown layout, or end in a partial block")
    words = packed.view(-1, depth, block // 2)
    halves = [words & 15, words >> 4]
    nibbles = torch.cat(halves, -1) if vectors.startswith("AVX") else torch.stack(halves, -1)
    weight = nibbles.reshape(-1, depth, block).transpose(1, 2).reshape(columns, -1, group)
    scale, zero = scales_and_zeros.permute(2, 1, 0).unsqueeze(-1).float()
    values: Tensor = (weight.float() - 8) * scale + zero
    return x @ values.to(x.dtype).flatten(1).T


@decomposition(aten._grouped_mm.default)
def grouped(
    a: Tensor,
    b: Tensor,
    ends: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Any:
    if bias is not None or out_dtype not in (None, a.dtype):
        raise Unsupported("it has a bias, or a result of another type")
    if ends is None:
        return a @ b
    if b.dim() == 3:
        return aten._grouped_mm(a, b, ends)
    if a.dim() == 3:
        return aten._grouped_mm(b.T, a.mT, ends).T
    # The groups divide k, as in the weights' gradient.
    k = torch.arange(a.size(1), device=a.device)
    starts = torch.constant_pad_nd(ends, [1, -1])
    is_own = (starts[:, None] <= k) & (k < ends[:, None])
    return a.where(is_own[:, None, :], 0) @ b.where(is_own[:, :, None], 0)


@decomposition(aten.addbmm.default)
def summed(x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)
