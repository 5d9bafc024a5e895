"""Elementwise ops and factories that PyTorch has no decomposition for, or an inexact one."""

from typing import Any

import torch

from ck_mlir.torch._decompositions.table import aten, decomposition

decomposition(aten.__lshift__.Scalar, aten.__lshift__.Tensor)(torch.bitwise_left_shift)
decomposition(aten.__rshift__.Scalar, aten.__rshift__.Tensor)(torch.bitwise_right_shift)
decomposition(aten._efficientzerotensor.default)(torch.zeros)


@decomposition(aten.linspace.default)
def evenly_spaced(start: float, end: float, count: int, **options: Any) -> Any:
    """Eager works out integers in f64."""
    dtype = options.pop("dtype", None)
    if dtype is None or dtype.is_floating_point:
        return NotImplemented
    return torch.linspace(int(start), int(end), count, dtype=torch.float64, **options).to(dtype)
