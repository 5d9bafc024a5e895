"""The ops on lists of tensors that optimisers use."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ck_mlir.torch._decompositions.table import aten, decomposition


def _for_each(function: Callable[..., Tensor], *arguments: Any, **options: Any) -> list[Tensor]:
    count = len(next(each for each in arguments if isinstance(each, list | tuple)))
    lists = [each if isinstance(each, list | tuple) else [each] * count for each in arguments]
    return [function(*row, **options) for row in zip(*lists, strict=True)]


def _with_values(function: Callable[..., Tensor], *arguments: Any) -> list[Tensor]:
    """The fourth argument of `addcmul` and `addcdiv`, which may be a tensor of them."""
    x, a, b, values = (*arguments, 1)[:4]
    values = values.unbind() if isinstance(values, Tensor) else values
    return _for_each(lambda x, a, b, value: function(x, a, b, value=value), x, a, b, values)


_SAME_NAMES = (
    "abs acos add asin atan ceil clamp_max clamp_min clone cos cosh div erf erfc exp expm1 floor "
    "frac lerp log log10 log1p log2 max mul neg pow reciprocal round rsqrt sigmoid sign sin sinh "
    "sqrt sub tan tanh trunc"
)
_OTHERS: dict[str, Callable[..., Tensor]] = {
    "copy": aten.copy,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, order=2, dtype=None: torch.linalg.vector_norm(x, order, dtype=dtype),
    "zero": torch.zeros_like,
}

for _name, _function in {**{n: getattr(torch, n) for n in _SAME_NAMES.split()}, **_OTHERS}.items():
    decomposition(getattr(aten, f"_foreach_{_name}"))(partial(_for_each, _function))
decomposition(aten._foreach_addcmul)(partial(_with_values, torch.addcmul))
decomposition(aten._foreach_addcdiv)(partial(_with_values, torch.addcdiv))
