"""Attention as an op of our own, so that tracing keeps it whole and saves no scores.

PyTorch would pick one of its own kernels by device and shape. Each of those has another form of
mask and of log-sum-exp, and where none fits, attention falls apart.
"""

# mypy: disable-error-code="no-untyped-call"

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch.fx.experimental.symbolic_shapes import guard_int

_PUBLIC = torch.ops.aten.scaled_dot_product_attention.default
_FUSED_TYPES = torch.float16, torch.bfloat16, torch.float32
_OPTIONS = "Tensor q, Tensor k, Tensor v, Tensor? mask, bool is_causal, float scale"


def _repeated(x: Tensor, q: Tensor) -> Tensor:
    """K or V, with a head for each of Q's."""
    if x.dim() < 3 or x.size(-3) == q.size(-3):
        return x
    return x.repeat_interleave(q.size(-3) // x.size(-3), -3)


class _Rounded(torch.autograd.Function):
    """Rounds an f32 operand of a product, or else its gradient, to the type of the matrix unit."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, dtype: torch.dtype, of_gradient: bool) -> Tensor:
        ctx.dtype = dtype if of_gradient else x.dtype
        return x.clone() if of_gradient else x.to(dtype).to(x.dtype, copy=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.to(ctx.dtype).to(gradient.dtype), None, None


def _scores(q: Tensor, k: Tensor, mask: Tensor | None, is_causal: bool, scale: float) -> Tensor:
    """PyTorch's own spelling scales the operands in f32, which keeps them off the f16 units."""
    wide = torch.promote_types(q.dtype, torch.float32)
    products = q.to(wide) @ _repeated(k, q).to(wide).mT
    scores: Tensor = _Rounded.apply(products, q.dtype, True) * scale
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype == torch.bool else scores + mask
    if is_causal:
        rows, columns = (torch.arange(x.size(-2), device=x.device) for x in (q, k))
        scores = scores.where(rows[:, None] >= columns, -math.inf)
    return scores


def _unfused(q: Tensor, k: Tensor, v: Tensor, *options: Any, dropout: float = 0.0) -> Tensor:
    weights = torch.ops.aten._safe_softmax(_scores(q, k, *options), -1)
    weights = torch.dropout(weights, dropout, True) if dropout else weights
    output: Tensor = _Rounded.apply(weights, v.dtype, False) @ _repeated(v, q).to(weights.dtype)
    return output.to(v.dtype)


def _like_eager(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, is_causal: bool, scale: float
) -> Tensor:
    """PyTorch's own result. Later views may rely on its strides."""
    is_grouped = q.shape[:-2] != k.shape[:-2]
    output: Tensor = _PUBLIC._op_dk(
        DispatchKey.CompositeImplicitAutograd,
        *(q, k, v, mask, 0.0, is_causal and mask is None),
        scale=scale,
        enable_gqa=is_grouped,
    )
    return output


@torch.library.custom_op(
    "ck_mlir::attention", mutates_args=(), schema=f"({_OPTIONS}) -> (Tensor, Tensor)"
)
def _forward(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    """The output and each row's log-sum-exp. PyTorch runs this if the compiler refuses the op."""
    output = _like_eager(q, k, v, *options).copy_(_unfused(q, k, v, *options))
    return output, _scores(q, k, *options).logsumexp(-1)


@_forward.register_fake
def _(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    output = torch.empty_like(_like_eager(q, k, v, *options))
    return output, q.new_empty(q.shape[:-1], dtype=torch.float32)


@torch.library.custom_op(
    "ck_mlir::attention_backward",
    mutates_args=(),
    schema=f"(Tensor gradient, Tensor output, Tensor log_sum_exp, {_OPTIONS}) -> Tensor[]",
)
def _backward(
    gradient: Tensor, output: Tensor, _: Tensor, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> list[Tensor]:
    weights = torch.ops.aten._safe_softmax(_scores(q, k, *options), -1)
    gradient, scale = gradient.float(), options[-1]
    of_weights = gradient @ _repeated(v, q).float().mT
    of_products = weights * (of_weights - (gradient * output).sum(-1, keepdim=True)) * scale
    parts = of_products @ _repeated(k, q).float(), of_products.mT @ q.float(), weights.mT @ gradient
    return [
        torch.empty_like(x).copy_(part.reshape(*x.shape[:-2], -1, *x.shape[-2:]).sum(-3))
        for part, x in zip(parts, (q, k, v), strict=True)
    ]


@_backward.register_fake
def _(*arguments: Any) -> list[Tensor]:
    return [torch.empty_like(x) for x in arguments[3:6]]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:4])
    ctx.options = inputs[4:]
    ctx.mark_non_differentiable(output[1])


def _differentiate(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_backward(gradient, *ctx.saved_tensors, *ctx.options), None, None, None


_forward.register_autograd(_differentiate, setup_context=_save)
forward = torch.ops.ck_mlir.attention.default
backward = torch.ops.ck_mlir.attention_backward.default


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """PyTorch's op, in terms of ours."""
    # A fused kernel needs heads of a static size.
    head, _ = guard_int(query.size(-1)), guard_int(value.size(-1))
    options = attn_mask, is_causal, float(1 / math.sqrt(max(head, 1)) if scale is None else scale)
    kept = 3 if enable_gqa else 2
    masks = [] if attn_mask is None else [attn_mask]
    batch = torch.broadcast_shapes(*(x.shape[:-kept] for x in (query, key, value, *masks)))
    q, k, v = (x.expand(*batch, *x.shape[-kept:]) for x in (query, key, value))
    if enable_gqa:
        heads = [guard_int(x.size(-3)) for x in (q, k, v)]
        k, v = (k, v) if heads[1] == heads[2] else (_repeated(k, q), _repeated(v, q))
    learns_mask = torch.is_grad_enabled() and any(mask.requires_grad for mask in masks)
    is_empty = any(x.numel() == 0 for x in (q, k, v))
    if not (dropout_p or learns_mask or is_empty) and q.dtype in _FUSED_TYPES:
        output: Tensor = forward(q, k, v, *options)[0]
        return output
    # As PyTorch's fused kernels do, the result takes the order of Q's dimensions.
    output = _unfused(q, k, v, *options, dropout=dropout_p)
    with torch.fx.experimental.proxy_tensor.disable_proxy_modes_tracing():
        strides = _PUBLIC._op_dk(
            DispatchKey.CompositeImplicitAutograd,
            *(q, k, v, attn_mask, dropout_p, is_causal),
            enable_gqa=enable_gqa,
        ).stride()
    return output.new_empty_strided(output.shape, strides).copy_(output)


@contextlib.contextmanager
def kept_whole() -> Iterator[None]:
    """While PyTorch traces, its attention becomes ours, also inside its own functions."""
    kernels = dict(_PUBLIC.py_kernels)
    _PUBLIC.py_kernels[DispatchKey.CompositeImplicitAutograd] = scaled_dot_product_attention
    _PUBLIC._dispatch_cache.clear()
    try:
        yield
    finally:
        _PUBLIC.py_kernels = kernels
        _PUBLIC._dispatch_cache.clear()
