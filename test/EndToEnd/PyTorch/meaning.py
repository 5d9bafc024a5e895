"""Results are eager's: its values at the edges, its types, its strides and its aliases."""

# RUN: %wheel python %s

import math

import torch
from both_routes import all_ours, close, exported, jit, launches, run, same
from numpy.testing import assert_raises_regex
from torch import nn, tensor
from torch.nn import functional as F

import ck_mlir


def halves_compute_in_f32():
    x = torch.full((2, 4096), 5.0).half()
    same(lambda x: (x.pow(2).mean(-1), x * 60 / 65536, F.adaptive_avg_pool1d(x * 100, 1)), x)
    assert "f64" not in same(lambda x: (x.var(), x.std(1)), torch.randn(5, 6) + 100).mlir


def nan_and_infinity():
    x = tensor([5.0, math.nan, 7.0, -math.inf, 0.0, math.nan])
    same(lambda x: (x.clamp(-1, 1), x.isfinite(), x.argmax(), x.argmin(), 1 / x, x.sign()), x)
    same(lambda x: F.max_pool2d(x, 2, 1, 1, return_indices=True), x.view(1, 2, 3))
    same(lambda x: x.to(torch.float8_e4m3fn).float(), tensor([1e3, -math.inf, 0.3]))


def integers():
    small = tensor([-128, -3, 9, 127], dtype=torch.int8)
    same(lambda x: (x % 7, x // -2, x >> 9, x << 1, x.to(torch.uint8) // 3, x.sum()), small)
    same(lambda x: (x // 1000, x.float()), tensor([1700000000123456999, -1]))
    same(lambda x: (x * 255).to(torch.uint8), tensor([0.1, 0.6, 1.0]))


def results_have_eagers_strides():
    def function(x, image):
        return x.T.sin(), x.T.sin().as_strided((4, 4), (4, 1)) + 1, image.relu(), x.cos()[1:, ::2]

    inputs = torch.randn(8, 16), torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    for compiled in jit(function), jit(function, dynamic=True), exported(function, *inputs):
        with all_ours():
            torch.testing.assert_close(compiled(*inputs), function(*inputs), check_stride=True)


def a_strided_input_is_read_where_it_lies():
    x, weight = torch.randn(5, 48)[:, 8:40], torch.randn(32, 24).T
    assert launches(same(F.linear, x, weight, torch.randn(1).expand(24))) == 1


def a_view_of_an_input_shares_its_memory():
    x = torch.randn(6, 6)
    for compiled in jit(lambda x: (x.T[1:], x + 1)), exported(lambda x: (x.T[1:], x + 1), x):
        assert compiled(x)[0].data_ptr() == x.T[1:].data_ptr()


def a_cache_is_updated_in_place():
    def step(cache, position, row):
        cache.index_copy_(2, position, row)
        return cache.sum(2)

    inputs = tensor([5]), torch.randn(1, 2, 1, 16)
    ours, eager = torch.zeros(2, 1, 2, 4096, 16).unbind()
    compiled = exported(step, ours.clone(), *inputs)
    for function in compiled, jit(step):
        with all_ours():
            close(function(ours, *inputs), step(eager, *inputs))
        close(ours, eager)
        inputs[0].add_(1)
    moved = sum(launch["bytes"] for launch in compiled.program.plan["functions"][0]["launches"])
    assert moved < 1.1 * ours.nbytes, "the cache is read once, by the sum"


def inputs_that_overlap():
    def function(a, b):
        a.add_(b)
        return a * 2

    ours, eager = torch.arange(8.0), torch.arange(8.0)
    close(jit(function)(ours[:4], ours[4:]), function(eager[:4], eager[4:]))
    close(exported(function, torch.ones(8), torch.ones(8))(ours, ours), function(eager, eager))
    close(ours, eager)


def a_bad_index_names_its_line():
    compiled = exported(lambda x, i: F.embedding(i, x), torch.randn(10, 8), tensor([1, 2]))
    for token in 10, -1:
        with assert_raises_regex(ck_mlir.Error, r"aten.embedding.default at \w+.py:\d+"):
            compiled(torch.randn(10, 8), tensor([1, token]))
    same(lambda x, i: x[i], torch.randn(10, 8), tensor([-10, 9]))


def norms_and_scans_are_one_kernel():
    x, (weight, bias) = torch.randn(2, 12, 5, 6), torch.randn(2, 12)
    assert launches(same(lambda x: F.silu(F.group_norm(x, 3, weight, bias)), x)) == 1
    assert launches(same(lambda x: tuple(x.softmax(-1).topk(3)), x)) == 1
    assert launches(same(lambda x: x.cumsum(1), x)) == 1


def a_recurrent_module():
    lstm, x = nn.LSTM(10, 32, batch_first=True), torch.randn(5, 6, 10)
    with all_ours():
        close(ck_mlir.torch.compile(lstm, x)(x)[0], lstm(x)[0], 1e-4)


def halves_round_as_in_eager():
    x, y = (torch.randn(2, 4096) * 10 ** torch.empty(2, 4096).uniform_(-7, 4)).half()

    def function(x, y):
        return x + y, x - 8, x * y, x * 0.1, 3 - y

    for ours, expected in zip(jit(function)(x, y), function(x, y), strict=True):
        assert torch.equal(ours, expected)


run(
    halves_round_as_in_eager,
    halves_compute_in_f32,
    nan_and_infinity,
    integers,
    results_have_eagers_strides,
    a_strided_input_is_read_where_it_lies,
    a_view_of_an_input_shares_its_memory,
    a_cache_is_updated_in_place,
    inputs_that_overlap,
    a_bad_index_names_its_line,
    norms_and_scans_are_one_kernel,
    a_recurrent_module,
)
