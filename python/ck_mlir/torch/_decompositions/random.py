"""Distributions in terms of uniform numbers."""

from typing import Any

import torch
from torch import Tensor

from ck_mlir.torch._decompositions.table import aten, decomposition


@decomposition(aten.bernoulli)
def bernoulli(x: Tensor, chance: Tensor | float | None = None, *, generator: Any = None) -> Any:
    if generator is not None:
        return NotImplemented
    # Half a float's digits would round the chance.
    uniform = torch.rand(x.shape, dtype=torch.float32, device=x.device)
    return (uniform < (x if chance is None else chance)).to(x.dtype)


@decomposition(aten.native_dropout.default)
def dropout(x: Tensor, chance: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False:
        return x, torch.ones_like(x, dtype=torch.bool)
    is_kept = bernoulli(torch.empty_like(x, dtype=torch.bool), 1 - chance)
    return x * is_kept * (0 if chance == 1 else 1 / (1 - chance)), is_kept


@decomposition(aten.randint.default)
def integers(high: int, sizes: list[int], **options: Any) -> Any:
    return aten.randint.low(0, high, sizes, **options)


@decomposition(aten.randperm.default)
def permutation(count: int, *, dtype: torch.dtype | None = torch.int64, **options: Any) -> Tensor:
    keys = torch.randint(1 << 62, (count,), device=options.get("device"))
    return keys.argsort().to(dtype or torch.int64)
