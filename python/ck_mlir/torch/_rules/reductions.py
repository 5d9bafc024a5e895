"""Reductions, scans and sorts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    Scalar,
    Shape,
    Size,
    Tensor,
    Type,
    extreme,
    widened,
)
from ck_mlir.torch._rules.table import aten, prims, rule


def identity(kind: str, dtype: torch.dtype) -> float:
    if kind in ("max", "min"):
        return extreme(dtype, highest=kind == "min")
    return 1 if kind == "mul" else 0


def _with_reduced_last(x: Tensor, dims: Sequence[int]) -> tuple[Tensor, Shape, Shape]:
    """Also the sizes that are kept, and those that are reduced."""
    reduced = sorted(dim % len(x.shape) for dim in dims) if x.shape else []
    kept = [dim for dim in range(len(x.shape)) if dim not in reduced]
    moved = views.permuted(x, kept + reduced)
    return moved, moved.shape[: len(kept)], moved.shape[len(kept) :]


def reduce(function: Function, kind: str, x: Tensor, dims: Sequence[int]) -> Tensor:
    moved, shape, terms = _with_reduced_last(x, dims)
    if all(size == 1 for size in terms):
        return views.reshaped(function, moved, shape)

    def step(body: Body, at: Shape, term: Shape, so_far: Sequence[Scalar]) -> list[Scalar]:
        return [body.apply(kind, so_far[0], body.read(moved, at + term))]

    return function.reduce(shape, terms, [(identity(kind, x.dtype), x.dtype)], step)[0]


def _reduce(kind: str, function: Function, result: Type, x: Tensor, dims: Any, **_: Any) -> Tensor:
    return views.converted(reduce(function, kind, function.settle(x), dims or ()), result.dtype)


rule(prims.sum)(partial(_reduce, "add"))
rule(prims.prod)(partial(_reduce, "mul"))
rule(prims.amax)(partial(_reduce, "max"))
rule(prims.amin)(partial(_reduce, "min"))
rule(prims.xor_sum)(partial(_reduce, "xor"))


def _beats(body: Body, kind: str, x: Scalar, best: Scalar) -> Scalar:
    """Of equal elements the first wins, and so does the first NaN."""
    if not x.dtype.is_floating_point:
        return body.compare("gt" if kind == "max" else "lt", x, best)
    loses = body.compare("le" if kind == "max" else "ge", x, best)
    return body.apply("and", body.apply("xor", loses, True), body.compare("eq", best, best))


def _extreme_and_index(
    kind: str, function: Function, results: Sequence[Type], x: Tensor, dim: int, _: bool = False
) -> list[Tensor]:
    wide = views.converted(x, torch.int8) if x.dtype == torch.bool else x
    moved, shape, terms = _with_reduced_last(function.settle(wide), [dim])

    def step(body: Body, at: Shape, term: Shape, so_far: Sequence[Scalar]) -> list[Scalar]:
        own = body.read(moved, at + term), body.position(term[0] if term else 0)
        wins = _beats(body, kind, own[0], so_far[0])
        return [body.select(wins, new, old) for new, old in zip(own, so_far, strict=True)]

    starts = [(identity(kind, wide.dtype), wide.dtype), (0, torch.int64)]
    found = function.reduce(shape, terms, starts, step)
    return [
        views.reshaped(function, views.converted(each, result.dtype), result.shape)
        for each, result in zip(found, results, strict=True)
    ]


rule(aten.max.dim)(partial(_extreme_and_index, "max"))
rule(aten.min.dim)(partial(_extreme_and_index, "min"))


def _scan(kind: str, function: Function, result: Type, x: Tensor, dim: int, **_: Any) -> Tensor:
    x = views.converted(x, result.dtype)
    if not x.shape:
        return x
    dim %= len(x.shape)
    wide = views.converted(x, widened(x.dtype))
    types = [Type(x.shape, wide.dtype), Type(x.shape[:dim] + x.shape[dim + 1 :], wide.dtype)]
    body, pair = Body(function, ()), [Scalar(name, wide.dtype) for name in ("%a", "%b")]
    region = body.region_text(pair, "tm_tensor.yield", [body.apply(kind, *pair)])
    prefixes, _last = function.define_several(
        f"tm_tensor.scan dimension({dim}) inclusive(true) ins({function.typed([wide])})"
        f" outs({function.typed([function.empty(of) for of in types])}) {region}"
        f" -> {function.types(types)}",
        types,
    )
    return views.converted(prefixes, result.dtype)


rule(aten.cumsum.default)(partial(_scan, "add"))
rule(aten.cumprod.default)(partial(_scan, "mul"))


def _sorted(function: Function, x: Tensor, dim: int, *, descending: bool) -> list[Tensor]:
    """Stable, with NaN as the greatest."""
    places = views.generated(
        Type(x.shape, torch.int64), lambda body, at: body.position(at[dim] if at else 0)
    )
    if not x.shape:
        return [x, places]
    keys = views.converted(x, torch.int8) if x.dtype == torch.bool else x
    arguments = [
        Scalar(f"%{n}", t.dtype) for n, t in zip("abij", [keys, keys, places, places], strict=True)
    ]
    body = Body(function, ())
    in_order = body.compare("ge" if descending else "le", *arguments[:2])
    types = [Type(x.shape, keys.dtype), Type(x.shape, torch.int64)]
    values, places = function.define_several(
        f"tm_tensor.sort dimension({dim % len(x.shape)}) outs({function.typed([keys, places])})"
        f" {body.region_text(arguments, 'tm_tensor.yield', [in_order])} -> {function.types(types)}",
        types,
    )
    return [views.converted(values, x.dtype), places]


@rule(aten.sort.default, aten.sort.stable)
def _sort(
    function: Function, _: Any, x: Tensor, dim: int = -1, descending: bool = False, **__: Any
) -> list[Tensor]:
    return _sorted(function, x, dim, descending=descending)


@rule(aten.topk.default)
def _top(
    function: Function, _: Any, x: Tensor, k: Size, dim: int = -1, largest: bool = True, *__: Any
) -> list[Tensor]:
    lines = _sorted(function, x, dim, descending=largest)
    if not x.shape:
        return lines
    # The compiler sorts no further than the slices that it sees.
    starts, steps = (0,) * len(x.shape), (1,) * len(x.shape)
    sizes = views.replaced(x.shape, dim % len(x.shape), k)
    return [function.slice(function.settle(each), starts, sizes, steps) for each in lines]
