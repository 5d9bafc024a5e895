"""Scaled dot-product attention and its gradients."""

import math
from typing import Any

import torch

from ck_mlir.torch import _attention_ops
from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.attention import Attention, Score
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import Scalar, Shape, Tensor
from ck_mlir.torch._rules.table import rule


def _score(q: Tensor, k: Tensor, mask: Tensor | None, is_causal: bool, scale: float) -> Score:
    def score(body: Body, at: Shape, product: Scalar) -> Scalar:
        result = body.apply("mul", product, scale)
        if mask:
            given = body.read(mask, views.broadcast_index(mask, at, (*q.shape[:-1], k.shape[-2])))
            if mask.dtype == torch.bool:
                result = body.select(given, result, -math.inf)
            else:
                result = body.apply("add", result, body.convert(given, torch.float32))
        if is_causal:
            query, key = map(body.position, at[-2:])
            result = body.select(body.compare("le", key, query), result, -math.inf)
        return result

    return score


@rule(_attention_ops.forward)
def _forward(
    function: Function, _: Any, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> tuple[Tensor, Tensor]:
    return Attention(function, q, k, v, _score(q, k, *options)).forward()


@rule(_attention_ops.backward)
def _backward(
    function: Function,
    _: Any,
    gradient: Tensor,
    output: Tensor,
    log_sum_exp: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *options: Any,
) -> list[Tensor]:
    attention = Attention(function, q, k, v, _score(q, k, *options))
    return attention.backward(output, log_sum_exp, gradient)
