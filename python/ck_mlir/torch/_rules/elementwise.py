"""Elementwise primitives. PyTorch has promoted their operands to one type, and widened halves."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    INTEGERS,
    Scalar,
    Shape,
    Size,
    Tensor,
    Type,
    Unsupported,
    bits_of,
    is_unsigned,
)
from ck_mlir.torch._rules import nibbles
from ck_mlir.torch._rules.table import aten, prims, rule

Code = Callable[..., Scalar]


def elementwise(result: Type, code: Code, *operands: Any) -> Tensor:
    """`code` takes a body and an element of each operand. A number gets the last tensor's type."""
    dtype = next((x.dtype for x in operands[::-1] if isinstance(x, Tensor)), result.dtype)

    def element(body: Body, at: Shape) -> Scalar:
        scalars = [
            body.read(x, views.broadcast_index(x, at, result.shape))
            if isinstance(x, Tensor)
            else body.constant(x, dtype)
            for x in operands
        ]
        return body.convert(code(body, *scalars), result.dtype)

    return Tensor(*result, element)


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """PyTorch saturates at the largest `float8_e4m3fn`, where MLIR gives NaN."""
    if dtype != torch.float8_e4m3fn or x.dtype == dtype:
        return views.converted(x, dtype)
    limit = torch.finfo(dtype).max

    def saturated(body: Body, element: Scalar) -> Scalar:
        return body.apply("min", body.apply("max", element, -limit), limit)

    return elementwise(Type(x.shape, dtype), saturated, views.converted(x, torch.float32))


def _define(op: Any, code: Code) -> None:
    rule(op)(lambda _, result, *operands: elementwise(result, code, *operands))


def _call(op: str, body: Body, *operands: Scalar) -> Scalar:
    return body.call(op, *operands)


def _apply(kind: str, body: Body, a: Scalar, b: Scalar) -> Scalar:
    return body.apply(kind, a, b)


def _compare(relation: str, body: Body, a: Scalar, b: Scalar) -> Scalar:
    return body.compare(relation, a, b)


def _round(op: str, body: Body, x: Scalar) -> Scalar:
    return body.call(op, x) if x.dtype.is_floating_point else x


def _absolute(body: Body, x: Scalar) -> Scalar:
    if is_unsigned(x.dtype):
        return x
    return body.call("math.absf" if x.dtype.is_floating_point else "math.absi", x)


def _negative(body: Body, x: Scalar) -> Scalar:
    return body.call("arith.negf", x) if x.dtype.is_floating_point else body.apply("sub", 0, x)


def _sign(body: Body, x: Scalar) -> Scalar:
    if x.dtype == torch.bool:
        return x
    above, below = (body.convert(body.compare(side, x, 0), x.dtype) for side in ("gt", "lt"))
    return body.apply("sub", above, below)


def _sign_bit(body: Body, x: Scalar) -> Scalar:
    bits = body.reinterpret(x, INTEGERS[bits_of(x.dtype)]) if x.dtype.is_floating_point else x
    return body.compare("lt", bits, 0)


def _is_finite(body: Body, x: Scalar) -> Scalar:
    if not x.dtype.is_floating_point:
        return body.constant(True, torch.bool)
    return body.compare("le", body.call("math.absf", x), torch.finfo(x.dtype).max)


def _remainder(body: Body, a: Scalar, b: Scalar) -> Scalar:
    """It has the sign of the divisor."""
    rest = body.apply("rem", a, b)
    if is_unsigned(a.dtype):
        return rest
    differs = body.apply("xor", body.compare("lt", rest, 0), body.compare("lt", b, 0))
    moves = body.apply("and", differs, body.compare("ne", rest, 0))
    return body.select(moves, body.apply("add", rest, b), rest)


def _power(body: Body, base: Scalar, exponent: Scalar) -> Scalar:
    if base.dtype.is_floating_point:
        return body.call("math.powf", base, exponent)
    wide = torch.int64 if bits_of(base.dtype) == 64 else torch.int32
    return body.call("math.ipowi", body.convert(base, wide), body.convert(exponent, wide))


def _skip_nan(kind: str, body: Body, a: Scalar, b: Scalar) -> Scalar:
    if a.dtype.is_floating_point:
        return body.call(f"arith.{kind}numf", a, b)
    return body.apply(kind, a, b)


def _hypotenuse(body: Body, a: Scalar, b: Scalar) -> Scalar:
    """The ratio of the sides is squared, which cannot overflow."""
    a, b = _absolute(body, a), _absolute(body, b)
    long, short = body.apply("max", a, b), body.apply("min", a, b)
    ratio = body.select(body.compare("eq", long, 0), 0, body.apply("div", short, long))
    factor = body.call("math.sqrt", body.apply("add", body.apply("mul", ratio, ratio), 1))
    is_infinite = body.apply("or", *(body.compare("eq", side, math.inf) for side in (a, b)))
    return body.select(is_infinite, math.inf, body.apply("mul", long, factor))


def _shift(kind: str, body: Body, x: Scalar, count: Scalar) -> Scalar:
    """A count that is negative or too large shifts every bit out."""
    width = bits_of(x.dtype)
    least, most = body.range_of(count.known)
    if least >= 0 and most < width:
        return body.apply(kind, x, count)
    fits = body.apply("and", body.compare("ge", count, 0), body.compare("lt", count, width))
    shifted = body.apply(kind, x, body.select(fits, count, width - 1))
    keeps_sign = kind == "shr" and not is_unsigned(x.dtype)
    return shifted if keeps_sign else body.select(fits, shifted, 0)


for _name in (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p "
    "log2 rsqrt sin sinh sqrt tan tanh"
).split():
    _define(getattr(prims, _name), partial(_call, f"math.{_name}"))
for _name, _op in {
    "ceil": "ceil",
    "floor": "floor",
    "round": "roundeven",
    "trunc": "trunc",
}.items():
    _define(getattr(prims, _name), partial(_round, f"math.{_op}"))
for _name, _op in {
    **{kind: kind for kind in ("add", "sub", "mul", "div")},
    **{f"bitwise_{kind}": kind for kind in ("or", "xor")},
    "fmod": "rem",
    "maximum": "max",
    "minimum": "min",
}.items():
    _define(getattr(prims, _name), partial(_apply, _op))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _define(getattr(prims, _name), partial(_compare, _name))
_define(prims.abs, _absolute)
_define(prims.neg, _negative)
_define(prims.sign, _sign)
_define(prims.signbit, _sign_bit)
_define(prims.isfinite, _is_finite)
_define(prims.reciprocal, lambda body, x: body.apply("div", 1, x))
_define(prims.bitwise_not, lambda body, x: body.apply("xor", x, -1))
_define(prims.remainder, _remainder)
_define(prims.pow, _power)
_define(prims.fmax, partial(_skip_nan, "max"))
_define(prims.fmin, partial(_skip_nan, "min"))
_define(prims.hypot, _hypotenuse)
_define(prims.shift_left, partial(_shift, "shl"))
_define(prims.shift_right_arithmetic, partial(_shift, "shr"))


@rule(prims.bitwise_and)
def _and(function: Function, result: Type, *operands: Any) -> Tensor:
    masked = elementwise(result, partial(_apply, "and"), *operands)
    return masked if result.dtype == torch.bool else nibbles.shifted(function, masked)


@rule(prims.where)
def _where(_: Function, result: Type, condition: Tensor, a: Any, b: Any) -> Tensor:
    a, b = (x if isinstance(x, Tensor) else views.full(Type((), result.dtype), x) for x in (a, b))
    return elementwise(result, Body.select, condition, a, b)


@rule(prims.convert_element_type, aten._to_copy)
def _convert(_: Function, result: Type, x: Tensor, *__: Any, **___: Any) -> Tensor:
    return cast(x, result.dtype)


@rule(aten.view.dtype)
def _reinterpret(_: Function, result: Type, x: Tensor, dtype: torch.dtype) -> Tensor:
    if bits_of(x.dtype) != bits_of(dtype):
        raise Unsupported("it changes the size of the elements")
    return elementwise(result, lambda body, bits: body.reinterpret(bits, dtype), x)


@rule(aten.full, aten.full_like, aten.fill.Scalar, prims.fill)
def _full(_: Function, result: Type, __: Any, value: Any, **___: Any) -> Tensor:
    return views.full(result, value)


@rule(aten.scalar_tensor, prims.scalar_tensor)
def _scalar(_: Function, result: Type, value: Any, **__: Any) -> Tensor:
    return views.full(result, value)


@rule(aten.empty, aten.empty_strided, aten.empty_permuted, aten.empty_like)
@rule(prims.empty_strided, prims.empty_permuted)
def _empty(function: Function, result: Type, *_: Any, **__: Any) -> Tensor:
    return function.empty(result)


@rule(prims.iota)
def _iota(_: Function, result: Type, __: Size, *, start: Size, step: Size, **___: Any) -> Tensor:
    return views.generated(
        result, lambda body, at: body.convert(body.position(start + step * at[0]), result.dtype)
    )


@rule(aten._assert_async)
def _assert(function: Function, _: None, x: Tensor, message: str = "an assertion failed") -> None:
    def element(body: Body, at: Shape) -> Scalar:
        holds = body.convert(body.read(x, at), torch.bool)
        body.check(holds, message)
        return holds

    function.store(Tensor(x.shape, torch.bool, element))
