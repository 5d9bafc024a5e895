"""Random numbers from Threefry-2x32, which is keyed by a seed that each call draws from PyTorch.

It is from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011). It only adds and
rotates, and so is cheaper on a GPU than Philox, which multiplies.
"""

import math
from collections.abc import Callable
from typing import Any

import torch

from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import Scalar, Shape, Size, Tensor, Type, Unsupported, widened
from ck_mlir.torch._rules.table import aten, prims, rule

_ROUNDS = 13
_ROTATIONS = 13, 15, 26, 6, 17, 29, 16, 24
_PARITY = 0x1BD11BDA
#: An odd number, whose multiples give each op of a call a key of its own.
_STREAM_STEP = 0x9E3779B97F4A7C15

Words = tuple[Scalar, Scalar]


def _halves(body: Body, x: Scalar) -> Words:
    return body.convert(x, torch.uint32), body.convert(body.apply("shr", x, 32), torch.uint32)


def _threefry(body: Body, key: Words, counter: Words) -> Words:
    keys = [*key, body.apply("xor", body.apply("xor", *key), _PARITY)]
    a, b = (body.apply("add", *pair) for pair in zip(counter, key, strict=True))
    for done in range(1, _ROUNDS + 1):
        left = _ROTATIONS[(done - 1) % len(_ROTATIONS)]
        a = body.apply("add", a, b)
        rotated = body.apply("or", body.apply("shl", b, left), body.apply("shr", b, 32 - left))
        b = body.apply("xor", rotated, a)
        if done % 4 == 0:
            a = body.apply("add", a, keys[done // 4 % 3])
            b = body.apply("add", b, body.apply("add", keys[(done // 4 + 1) % 3], done // 4))
    return a, b


def _random(
    function: Function, result: Type, generator: Any, finish: Callable[[Body, Words], Scalar]
) -> Tensor:
    if generator is not None:
        raise Unsupported("it has a generator of its own")
    seed, stream = function.random_stream()

    def element(body: Body, at: Shape) -> Scalar:
        key = body.apply("add", body.read(seed, ()), stream * _STREAM_STEP)
        counter = body.constant(0, torch.int64)
        for size, index in zip(result.shape, at, strict=True):
            counter = body.apply("mul", counter, body.position(size))
            counter = body.apply("add", counter, body.position(index))
        words = _threefry(body, _halves(body, key), _halves(body, counter))
        return body.convert(finish(body, words), result.dtype)

    return Tensor(*result, element)


def _joined(body: Body, words: Words) -> Scalar:
    low, high = (body.convert(word, torch.uint64) for word in words)
    return body.apply("or", body.apply("shl", high, 32), low)


def _fraction(body: Body, bits: Scalar, dtype: torch.dtype) -> Scalar:
    """From 0 up to 1, with no more digits than `dtype` has, so that none rounds to 1."""
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    whole = body.apply("shr", bits, torch.iinfo(bits.dtype).bits - digits)
    return body.apply("mul", body.convert(whole, widened(dtype)), 2.0**-digits)


@rule(prims.uniform)
def _uniform(
    function: Function,
    result: Type,
    _: Shape,
    *,
    low: float = 0.0,
    high: float = 1.0,
    generator: Any = None,
    **__: Any,
) -> Tensor:
    def finish(body: Body, words: Words) -> Scalar:
        bits = _joined(body, words) if result.dtype == torch.float64 else words[0]
        fraction = _fraction(body, bits, result.dtype)
        if (low, high) == (0, 1):
            return fraction
        width, start = (body.constant(x, fraction.dtype) for x in (high - low, low))
        return body.apply("add", body.apply("mul", fraction, width), start)

    return _random(function, result, generator, finish)


rule(aten.rand.default, aten.rand_like.default)(_uniform)


@rule(prims.normal)
def _normal(
    function: Function,
    result: Type,
    _: Shape,
    *,
    mean: float = 0.0,
    std: float = 1.0,
    generator: Any = None,
    **__: Any,
) -> Tensor:
    def finish(body: Body, words: Words) -> Scalar:
        """The Box-Muller transform."""
        first, second = (_fraction(body, word, torch.float32) for word in words)
        logarithm = body.call("math.log", body.apply("sub", 1, first))
        radius = body.call("math.sqrt", body.apply("mul", logarithm, -2))
        cosine = body.call("math.cos", body.apply("mul", second, 2 * math.pi))
        normal = body.convert(body.apply("mul", radius, cosine), widened(result.dtype))
        scale, shift = (body.constant(x, normal.dtype) for x in (std, mean))
        return body.apply("add", body.apply("mul", normal, scale), shift)

    return _random(function, result, generator, finish)


rule(aten.randn_like.default)(_normal)


@rule(aten.randint.low)
def _integers(
    function: Function, result: Type, low: Size, high: Size, _: Shape, **__: Any
) -> Tensor:
    def finish(body: Body, words: Words) -> Scalar:
        offset = body.apply("rem", _joined(body, words), body.constant(high - low, torch.uint64))
        return body.apply("add", body.convert(offset, torch.int64), body.constant(low, torch.int64))

    return _random(function, result, None, finish)
