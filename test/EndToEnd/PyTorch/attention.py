"""Attention and FlexAttention are fused kernels, forward and backward."""

# RUN: %wheel python %s

from unittest import mock

import torch
from both_routes import all_ours, close, empty, exported, jit, launches, run, same, same_gradients
from torch import nn
from torch.nn.attention import flex_attention as flex
from torch.nn.functional import scaled_dot_product_attention as sdpa

import ck_mlir


def gradients(function, inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*leaves).float().sin().sum(), leaves)


def same_with_gradients(function, inputs, op, tolerance=1e-4, eager=None):
    with all_ours(), mock.patch("ck_mlir.compile", wraps=ck_mlir.compile) as compiler:
        found = gradients(jit(function), inputs)
    assert any(op in call.args[0] for call in compiler.call_args_list)
    for ours, expected in zip(found, gradients(eager or function, inputs), strict=True):
        close(ours, expected, tolerance)


def one_kernel():
    q, (k, v) = torch.randn(2, 4, 48, 64).half(), torch.randn(2, 2, 2, 40, 64).half()
    mask = torch.rand(2, 1, 48, 40) > 0.3
    mask[0, 0, 2] = False
    for options in {"is_causal": True}, {"attn_mask": mask}, {"attn_mask": mask.half()}:
        compiled = same(
            lambda *x, o=options: sdpa(*x, enable_gqa=True, **o), q, k, v, tolerance=2e-3
        )
        assert launches(compiled) == 1 and "ck.attention " in compiled.mlir
    assert launches(same(sdpa, q[0], k[0, :1], v[0, :1, :, :32], tolerance=2e-3)) == 1


def training():
    inputs = torch.randn(2, 4, 24, 16), *torch.randn(2, 2, 2, 24, 16)
    mask = torch.rand(24, 24) > 0.3
    mask[2] = False

    same_with_gradients(lambda *x: sdpa(*x, mask, enable_gqa=True), inputs, "ck.attention_backward")
    same_with_gradients(
        lambda *x: sdpa(*x, is_causal=True, enable_gqa=True).transpose(1, 2).flatten(2),
        inputs,
        "ck.attention_backward",
    )
    # A mask that is learnt needs the scores' gradient in memory.
    same_with_gradients(sdpa, [inputs[1], *inputs[1:], torch.randn(24, 24)], "linalg")


def inside_pytorchs_own_modules():
    layer, x = nn.TransformerEncoderLayer(32, 2, 48, 0, batch_first=True), torch.randn(2, 9, 32)
    with mock.patch("ck_mlir.compile", wraps=ck_mlir.compile) as compiler:
        same_gradients(layer, lambda model: model(x).sin().sum())
    assert "ck.attention_backward" in compiler.call_args.args[0]


def a_padding_mask_skips_blocks():
    def function(q, padding):
        positions = torch.arange(q.size(2), device=q.device)
        mask = (positions[:, None] >= positions) & padding[:, None, None, :]
        return sdpa(sdpa(q, q, q, mask), q, q, mask)

    compiled = exported(function, empty(2, 8, 1024, 64), empty(2, 1024, dtype=torch.bool))
    assert "bounds of a mask in memory" in compiled.program.explanation
    assert launches(compiled) == 3, "both layers share one pass over the mask"


def flex_attention():
    inputs = torch.randn(2, 4, 40, 32), *torch.randn(2, 2, 2, 40, 32)
    slopes, distances = torch.rand(4), torch.randn(80)
    documents, is_open = torch.arange(40) // 15, torch.tensor([True, False, True])

    def score(score, batch, head, query, key):
        return (
            5 * torch.tanh(score / 5) + slopes[head] * (key - query) + distances[query - key + 40]
        )

    def shows(batch, head, query, key):
        is_same = documents[query] == documents[key]
        return (query >= key) & (is_same | is_open[documents[key]])

    blocks = flex.create_block_mask(shows, None, None, 40, 40, device="cpu")

    def function(q, k, v):
        return flex.flex_attention(q, k, v, score, blocks, enable_gqa=True)

    def plain(q, k, v):
        query, key = torch.arange(40)[:, None], torch.arange(40)
        k, v = (x.repeat_interleave(2, 1) for x in (k, v))
        scores = score(q @ k.mT / 32**0.5, 0, torch.arange(4)[:, None, None], query, key)
        return scores.where(shows(0, 0, query, key), -torch.inf).softmax(-1) @ v

    with all_ours():
        close(jit(function)(*inputs), plain(*inputs), 1e-5)
    assert (
        "ck.attention "
        in same(
            lambda *x: flex.flex_attention(*x, score, enable_gqa=True), *inputs, tolerance=1e-5
        ).mlir
    )
    # PyTorch refuses to differentiate it on the CPU, for which it has no kernel of its own.
    with mock.patch.object(flex, "_validate_device", lambda *_: None):
        same_with_gradients(function, inputs, "ck.attention_backward", eager=plain)


run(one_kernel, training, inside_pytorchs_own_modules, a_padding_mask_skips_blocks, flex_attention)
