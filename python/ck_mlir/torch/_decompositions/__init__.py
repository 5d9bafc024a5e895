"""Ops in terms of other ops. Most of these come from PyTorch itself."""

from ck_mlir.torch import _attention_ops
from ck_mlir.torch._decompositions import (
    adaptive_pooling,
    convolution,
    elementwise,
    embeddings,
    foreach,
    indexing,
    normalization,
    products,
    random,
    reductions,
)
from ck_mlir.torch._decompositions.table import DECOMPOSITIONS, aten, decomposition

__all__ = [
    "DECOMPOSITIONS",
    "adaptive_pooling",
    "convolution",
    "elementwise",
    "embeddings",
    "foreach",
    "indexing",
    "normalization",
    "products",
    "random",
    "reductions",
]

decomposition(aten.scaled_dot_product_attention)(_attention_ops.scaled_dot_product_attention)
