"""How each primitive is written in linalg. Every other op is decomposed into these."""

from ck_mlir.torch._rules import (
    attention,
    elementwise,
    flex_attention,
    gathers,
    movement,
    pooling,
    products,
    random,
    reductions,
    scatters,
)
from ck_mlir.torch._rules.table import RULES

__all__ = [
    "RULES",
    "attention",
    "elementwise",
    "flex_attention",
    "gathers",
    "movement",
    "pooling",
    "products",
    "random",
    "reductions",
    "scatters",
]
