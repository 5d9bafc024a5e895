"""The table of our own decompositions, for ops that PyTorch has none for, or a slow one.

One may call the op that it decomposes, and so reach that op's rule or PyTorch's decomposition.
"""

from collections.abc import Callable
from typing import Any

from ck_mlir.torch._rules.table import aten, prims, registrar

__all__ = ["DECOMPOSITIONS", "aten", "decomposition", "prims"]

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {}
decomposition = registrar(DECOMPOSITIONS)
