"""Arguments, sizes, fallbacks, reports and saved modules."""

# RUN: %wheel python %s

import _thread
import copy
import io
import signal
import threading
import warnings
from pathlib import Path

import torch
from both_routes import Module, all_ours, close, exported, jit, run
from numpy.testing import assert_raises, assert_raises_regex
from torch import nn
from torch.export import Dim

import ck_mlir.torch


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
    close(program(x, layer.weight, layer.bias), expected.bfloat16())


def structure_and_state():
    model, x, gain = Mixed(), torch.randn(4, 8), torch.randn(8)
    eager = copy.deepcopy(model)
    compiled = ck_mlir.torch.compile(model, (x,), {"gain": gain, "power": 2})
    for _ in range(2):
        found, expected = (each(x, power=2, gain=gain) for each in (compiled, eager))
        close(found, expected)
    assert model.calls == 2
    with assert_raises_regex(TypeError, "compiled for the value 2, not 3"):
        compiled(x, gain=gain, power=3)


def weights_are_read_at_each_call():
    model, x = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval(), torch.randn(2, 3, 9, 9)
    compiled = ck_mlir.torch.compile(model, x)
    model[0].weight = nn.Parameter(torch.randn(8, 3, 3, 3))
    close(compiled(x), model(x))
    model[0] = nn.Conv2d(3, 8, 3).to(memory_format=torch.channels_last)
    close(compiled(x), model(x))


def one_compilation_serves_all_sizes():
    def function(x, weight):
        rows = torch.arange(x.size(1))[:, None] / x.size(1)
        y = torch.cat([x[:, 1:], x[:, -1:] * x.size(0)], 1) + rows
        return (y.flatten(0, 1) @ weight).view(x.size(0), -1, 4).mean(1)

    weight, sizes = torch.randn(16, 8), [({0: Dim.DYNAMIC, 1: Dim.DYNAMIC}, None)]
    with all_ours(compilations=2):
        routes = (
            jit(function, dynamic=True),
            exported(function, torch.randn(3, 9, 16), weight, dynamic_shapes=sizes),
        )
        for compiled in routes:
            for batch, length in (3, 9), (2, 70), (7, 5):
                x = torch.randn(batch, length, 16)
                close(compiled(x, weight), function(x, weight), 1e-5)


def sizes_that_were_not_exported_are_refused():
    half = Dim("half", min=3, max=8)
    sizes = [({0: 2 * half}, {0: 2 * half})]
    compiled = exported(
        lambda a, b: a.view(2, -1).sum(0) * b[0], torch.ones(8), torch.ones(8), dynamic_shapes=sizes
    )
    close(compiled(torch.ones(12), torch.ones(12)), torch.full((6,), 2.0))
    for first, second in (18, 18), (4, 4), (9, 9), (8, 10):
        with assert_raises(ck_mlir.ArgumentError):
            compiled(torch.ones(first), torch.ones(second))


def only_the_op_that_we_lack_falls_back():
    def function(x):
        wide = torch.special.zeta(x @ x + 2, x).double()
        return wide.tanh().float().sum(0), x.nonzero().sum()

    x = torch.rand(8, 8) + 1
    with ck_mlir.torch.report() as report, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compiled = exported(function, x)
        close(compiled(x), function(x))
    names = ["aten.special_zeta.default", "aten.nonzero.default", "aten.tanh.default"]
    assert sorted(report.fallbacks) == sorted(names), report.reasons
    assert "unsupported on 'f64'" in report.reasons["aten.tanh.default"]
    assert all(any(name in str(each.message) for each in caught) for name in names)
    assert len(compiled.programs) == 3
    with ck_mlir.torch.report() as report:
        close(jit(function)(x), function(x))
    assert "aten.special_zeta.default" in report.fallbacks


def options_and_modes():
    x = torch.rand(8)
    for mode in "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs":
        close(jit(torch.neg, mode=mode)(x), -x)
    with assert_raises_regex(Exception, "Unrecognized mode"):
        jit(lambda x: x + 2, mode="fastest")(x)
    with assert_raises_regex(Exception, "unknown .*gfx1"):
        jit(lambda x: x + 1, options={"target": "gfx1"})(x)


def a_report_gives_each_kernels_source():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up = nn.Linear(32, 512)

        def forward(self, x):
            return self.up(x).softmax(0)

    model, x = nn.Sequential(nn.Identity(), Block()), torch.randn(300, 32)
    line = Block.forward.__code__.co_firstlineno + 1
    for make in lambda: jit(model), lambda: ck_mlir.torch.compile(model, x):
        with torch.no_grad(), all_ours(compilations=1) as report:
            compiled = make()
            compiled(x), compiled(x)
        product, softmax = report.kernels
        assert (product.module, softmax.module) == ("1.up", "1"), report.kernels
        assert "softmax" in softmax.op and f"interface.py:{line}" in str(report)
        for kernel in report.kernels:
            assert (kernel.file, kernel.line, kernel.launches) == (__file__, line, 2), kernel
            assert kernel.is_modelled and kernel.microseconds > 2


def a_saved_module_is_not_compiled_again():
    linear, file = nn.Linear(8, 8), io.BytesIO()
    model = Module(lambda x: torch.lgamma(linear(x).T.abs()).T * x.size(0), linear)
    sizes = [({0: Dim.DYNAMIC},)]
    with warnings.catch_warnings(action="ignore"):
        torch.save(ck_mlir.torch.compile(model, torch.randn(3, 8), dynamic_shapes=sizes), file)
    file.seek(0)
    x = torch.randn(5, 8)
    with ck_mlir.torch.report() as report:
        close(torch.load(file, weights_only=False)(x), model(x))
    assert (report.compilations, report.fallbacks) == (0, ["aten.lgamma.default"])


def a_simulation_stops_on_an_interrupt():
    # A shell's background job starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x = torch.ones(4096, 4096).half()
    compiled = exported(lambda x: x @ x @ x @ x @ x @ x, x)
    threading.Timer(1, _thread.interrupt_main).start()
    with assert_raises(KeyboardInterrupt):
        compiled(x)
        raise AssertionError("the call ran to its end")
    close(exported(torch.neg, x[0])(x[0]), -x[0])


run(
    tensors_go_through_dlpack,
    structure_and_state,
    weights_are_read_at_each_call,
    one_compilation_serves_all_sizes,
    sizes_that_were_not_exported_are_refused,
    only_the_op_that_we_lack_falls_back,
    options_and_modes,
    a_report_gives_each_kernels_source,
    a_saved_module_is_not_compiled_again,
    a_simulation_stops_on_an_interrupt,
)
