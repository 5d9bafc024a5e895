"""Compares both routes from PyTorch with eager, and counts a result only if our kernels gave it."""

import contextlib
import copy
import sys

import torch
from torch.testing import assert_close

import ck_mlir.torch


class Module(torch.nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, torch.nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*inputs)


@contextlib.contextmanager
def all_ours(compilations=None):
    with ck_mlir.torch.report() as report:
        yield report
    assert not report.fallbacks, report.reasons
    assert compilations in (None, report.compilations), report.compilations


def jit(function, **options):
    return torch.compile(function, backend="ck_mlir", **options)


def exported(function, *inputs, **options):
    return ck_mlir.torch.compile(Module(function), inputs, **options)


def close(actual, expected, tolerance=None):
    """`tolerance` is a share of the largest expected value."""
    floor = tolerance and tolerance * expected.detach().float().abs().max().item()
    assert_close(actual, expected, equal_nan=True, rtol=tolerance, atol=floor)


def same(function, *inputs, tolerance=None):
    """Gives the exported module."""
    expected = function(*inputs)
    with all_ours():
        close(jit(function, dynamic=False)(*inputs), expected, tolerance)
        compiled = exported(function, *inputs)
        close(compiled(*inputs), expected, tolerance)
    return compiled


def same_gradients(model, loss, tolerance=1e-4):
    eager = copy.deepcopy(model)
    loss(eager).backward()
    with all_ours():
        loss(jit(model)).backward()
    close(
        *(torch.cat([p.grad.flatten() for p in m.parameters()]) for m in (model, eager)), tolerance
    )
    close(*(dict(m.named_buffers()) for m in (model, eager)))


def launches(compiled):
    return len(compiled.program.plan["functions"][0]["launches"])


def empty(*shape, dtype=torch.bfloat16):
    """For a module that is compiled, but not run."""
    return torch.empty(shape, dtype=dtype, device="meta")


def run(*cases):
    """All, or those that the command line names."""
    torch.set_num_threads(1)
    for case in cases:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(case.__name__, flush=True)
            torch.manual_seed(0)
            torch._dynamo.reset()
            case()
