"""Modules and the torch.compile back end give what PyTorch gives."""

import copy
from pathlib import Path

import torch
from numpy.testing import assert_raises_regex
from torch import nn
from torch.testing import assert_close

import ck_mlir.torch

torch.manual_seed(0)


class Mixed(nn.Module):
    """Keywords, a constant, a buffer that it updates, and outputs of every kind."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x, *, gain, power):
        self.calls += 1
        y = self.linear(x) * gain + torch.tensor([1.0, 2] * 4)
        return {"y": y**power, "again": [y, y], "input": x, "nothing": None}


def tensors_go_through_dlpack():
    program = ck_mlir.compile(Path("examples/linear_gelu.mlir"), target="gfx942")
    x, layer = torch.randn(256, 5).bfloat16().T, nn.Linear(256, 384).bfloat16()
    expected = nn.functional.gelu(x.float() @ layer.weight.float().T + layer.bias)
    assert_close(program(x, layer.weight, layer.bias), expected.bfloat16())


def a_convolutional_module():
    layers = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    model, x = nn.Sequential(*layers).eval(), torch.randn(2, 3, 10, 10)
    compiled = ck_mlir.torch.compile(model, x)
    model[0].weight = nn.Parameter(torch.randn(8, 3, 3, 3))
    assert_close(compiled(x), model(x))


def structure_and_state():
    model, x, gain = Mixed(), torch.randn(4, 8), torch.randn(8)
    eager = copy.deepcopy(model)
    compiled = ck_mlir.torch.compile(model, (x,), {"gain": gain, "power": 2})
    for _ in range(2):
        assert_close(compiled(x, power=2, gain=gain), eager(x, gain=gain, power=2))
    assert model.calls == 2
    with assert_raises_regex(TypeError, "compiled for the value 2, not 3"):
        compiled(x, gain=gain, power=3)


def training_on_changing_sizes():
    model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4))
    eager, fast = copy.deepcopy(model), torch.compile(model, backend="ck_mlir")
    for rows in (8, 5):
        x = torch.randn(rows, 16)
        for each in (eager, fast):
            each(x).square().sum().backward()
        assert_close([p.grad for p in model.parameters()], [p.grad for p in eager.parameters()])


def a_refused_op_is_named():
    with assert_raises_regex(ck_mlir.CompileError, "sort"):
        torch.compile(lambda x: x.sort().values, backend="ck_mlir")(torch.randn(8))


tensors_go_through_dlpack()
a_convolutional_module()
structure_and_state()
training_on_changing_sizes()
a_refused_op_is_named()
