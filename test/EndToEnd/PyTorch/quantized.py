"""Quantised and grouped products reach the narrow kernels."""

# RUN: %wheel python %s

import re

import torch
from both_routes import all_ours, close, empty, exported, jit, launches, run, same
from torch import nn
from torchao import quantization
from torchao.prototype.quantization.int4 import PrototypeInt4WeightOnlyConfig

import ck_mlir.torch


def instruction(compiled):
    return re.search(r"instruction=(\w+)", compiled.program.explanation)[1]


def int8():
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((32, 64), (64, 48)))
    assert instruction(same(torch._int_mm, a, b)).endswith("i8")
    x, scales = torch.randn(4, 64).bfloat16(), torch.rand(48).bfloat16()
    same(torch._weight_int8pack_mm, x, b.T.contiguous(), scales, tolerance=1e-2)


def fp8():
    def scaled(a, b, of_a, of_b):
        return torch._scaled_mm(a, b.T, of_a, of_b, out_dtype=torch.float32)

    a, b = (torch.randn(rows, 256).to(torch.float8_e4m3fn) for rows in (32, 256))
    same(scaled, a, b, torch.tensor(0.5), torch.tensor(2.0), tolerance=1e-5)
    for of_a, of_b in (
        (torch.rand(32, 1), torch.rand(1, 256)),
        (torch.rand(32, 2), torch.rand(2, 2)),
    ):
        left = a.float() * of_a.repeat_interleave(256 // of_a.size(1), 1)
        right = of_b.repeat_interleave(256 // of_b.size(0), 0)
        right = b.float().T * right.repeat_interleave(256 // of_b.size(1), 1)
        with all_ours():
            compiled = exported(scaled, a, b, of_a, of_b, target="gfx950")
            close(compiled(a, b, of_a, of_b), left @ right, 1e-4)
        assert "f8" in instruction(compiled) or "fp8" in instruction(compiled)


def unpacked_by_shifts():
    def shifts():
        return torch.arange(0, 32, 4, dtype=torch.int32)

    forms = [
        (torch.uint8, lambda w: torch.stack([w & 15, w >> 4], -1)),
        (torch.uint8, lambda w: torch.stack([(w >> 4) & 15, w & 15], -1)),
        (torch.uint8, lambda w: torch.cat([(w & 15).char() - 8, (w >> 4).char() - 8], -1)),
        (torch.int8, lambda w: torch.stack([(w << 4) >> 4, w >> 4], -1)),
        (torch.int32, lambda w: (w[..., None] >> shifts()) & 15),
    ]
    x, scales = torch.randn(3, 256).bfloat16(), torch.rand(48, 2, 1).bfloat16()
    for dtype, unpack in forms:

        def linear(x, packed, scales, unpack=unpack):
            return x @ ((unpack(packed).view(48, 2, 128).bfloat16() - 8) * scales).flatten(1).T

        packed = torch.randint(256, (48, 128), dtype=torch.uint8).view(dtype)
        compiled = same(linear, x, packed, scales, tolerance=1e-2)
        assert "xi4>" in compiled.mlir and launches(compiled) == 1

    def with_an_integer_zero(x, w, scales):
        nibbles = torch.stack([w & 15, w >> 4], -1).char() - 8
        return x @ (nibbles.view(48, 2, 128) * scales).flatten(1).T

    packed = torch.randint(256, (48, 128), dtype=torch.uint8)
    for dtype in torch.half, torch.bfloat16:
        same(with_an_integer_zero, x.to(dtype), packed, scales.to(dtype), tolerance=1e-2)
    # These only look alike.
    words = torch.randint(256, (4, 8), dtype=torch.uint8)
    for dtype, unpack in [
        (torch.int8, lambda w: torch.stack([w & 15, w >> 4], -1)),
        (torch.uint8, lambda w: torch.stack([w & 15, (w >> 3) & 15], -1)),
        (torch.uint8, lambda w: torch.stack([(w & 15) - 8, (w >> 4) - 7], -1)),
        (torch.int32, lambda w: (w[..., None] >> shifts()) & 7),
    ]:
        assert "xi4>" not in same(unpack, words.view(dtype)).mlir


def torchao():
    for config in [
        quantization.Int8WeightOnlyConfig(),
        quantization.Int8DynamicActivationInt8WeightConfig(),
        quantization.Float8WeightOnlyConfig(),
        quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(32)),
        PrototypeInt4WeightOnlyConfig(group_size=32),
    ]:
        torch._dynamo.reset()
        model, x = nn.Sequential(nn.Linear(256, 128)).bfloat16(), torch.randn(32, 256).bfloat16()
        quantization.quantize_(model, config)
        with torch.no_grad(), all_ours():
            close(jit(model)(x), model(x), 2e-2)
            close(ck_mlir.torch.compile(model, x)(x), model(x), 2e-2)


def grouped():
    def experts(x, weights, ends):
        return torch._grouped_mm(x, weights.mT, ends)

    x, weights = torch.randn(40, 64).bfloat16(), torch.randn(4, 48, 64).bfloat16()
    ends = torch.tensor([8, 8, 32, 40], dtype=torch.int32)
    assert "ck.pick_rows" in same(experts, x, weights, ends, tolerance=1e-2).mlir
    large = exported(experts, empty(2, 4096), empty(8, 4096, 4096), empty(8, dtype=torch.int32))
    assert large.program.plan["functions"][0]["workspace_bytes"] < 1 << 20, "no expert is copied"

    def gradients(function):
        leaves = [each.clone().requires_grad_() for each in (x, weights)]
        return torch.autograd.grad(function(*leaves, ends).square().sum(), leaves)

    with all_ours():
        for ours, eager in zip(gradients(jit(experts)), gradients(experts), strict=True):
            close(ours, eager, 2e-2)


run(int8, fp8, unpacked_by_shifts, torchao, grouped)
