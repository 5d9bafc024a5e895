"""Writes at indices that are data. Updates of one place are applied in their order."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    Scalar,
    Shape,
    Tensor,
    Type,
    count_of,
)
from ck_mlir.torch._rules.gathers import Indexing, at_least_1d
from ck_mlir.torch._rules.table import aten, rule

_KINDS = {
    "sum": "add",
    "add": "add",
    "prod": "mul",
    "multiply": "mul",
    "amax": "max",
    "amin": "min",
}


def _scattered(
    function: Function,
    x: Tensor,
    updates: Tensor,
    batch: Shape,
    dims: Sequence[int],
    position: Callable[[Body, int, Shape], Scalar],
    kind: str | None,
) -> Tensor:
    """`updates` has the dimensions of `batch`, and then those of `x` that are not in `dims`."""
    if 0 in updates.shape:
        return x

    def component(dim: int) -> Tensor:
        def element(body: Body, at: Shape) -> Scalar:
            return body.convert(position(body, dim, at[:-1]), torch.int64)

        return Tensor((*batch, 1), torch.int64, element)

    count, shape = count_of(batch), (*batch, len(dims))
    places = views.concatenated(function, list(map(component, dims)), len(batch), shape)
    places = views.reshaped(function, places, (count, len(dims)))
    window = [1 if dim in dims else size for dim, size in enumerate(x.shape)]
    updates = views.reshaped(function, views.converted(updates, x.dtype), (count, *window))
    body, (new, old) = Body(function, ()), (Scalar(name, x.dtype) for name in ("%new", "%old"))
    combined = body.apply(kind, old, new) if kind else new
    region = body.region_text([new, old], "tm_tensor.yield", [combined])
    return function.define(
        f"tm_tensor.scatter {{dimension_map = array<i64: {', '.join(map(str, dims))}>}}"
        f" unique_indices(false) ins({function.typed([updates, places])})"
        f" outs({function.typed([x])}) {region}"
        f" -> {function.type_of(x)}",
        Type(x.shape, x.dtype),
    )


def _put(
    function: Function, x: Tensor, indexing: Indexing, values: Tensor, kind: str | None
) -> Tensor:
    shape, start, count = indexing.result, indexing.start, len(indexing.batch)
    values = views.reshaped(
        function, values, values.shape[max(len(values.shape) - len(shape), 0) :]
    )
    batch_first = [*range(start, start + count), *range(start), *range(start + count, len(shape))]
    updates = views.permuted(views.broadcast(function, values, shape), batch_first)
    dims = list(indexing.indices)
    return _scattered(function, x, updates, indexing.batch, dims, indexing.position, kind)


@rule(aten.index_put.default, aten._unsafe_index_put.default)
def _index_put(
    function: Function,
    _: Type,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    indexing = Indexing.of(x, indices, wraps=True)
    return _put(function, x, indexing, values, "add" if accumulate else None)


@rule(aten.index_copy.default, aten.index_reduce.default)
def _index_copy(
    function: Function,
    result: Type,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str | None = None,
) -> Tensor:
    x, index = at_least_1d(function, x), at_least_1d(function, index)
    indexing = Indexing(x.shape, {dim % len(x.shape): index}, wraps=False)
    updated = _put(function, x, indexing, source, reduce and _KINDS[reduce])
    return views.reshaped(function, updated, result.shape)


@rule(aten.index_add.default)
def _index_add(function: Function, result: Type, *arguments: Any) -> Tensor:
    return _index_copy(function, result, *arguments, reduce="sum")  # type: ignore[misc]


def _one_in_each_line(
    x: Tensor, dim: int, index: Tensor, source: Tensor, kind: str | None
) -> Tensor:
    """As in a loss's gradient. It is elementwise, and so joins the kernels that read it."""

    def element(body: Body, at: Shape) -> Scalar:
        line = views.replaced(at, dim, 0)
        place = body.convert(body.read(index, line), torch.int64)
        is_inside = body.compare("lt", place, body.position(x.shape[dim]))
        body.check(
            body.apply("and", is_inside, body.compare("ge", place, 0)), "an index is out of range"
        )
        old, new = body.read(x, at), body.read(source, line)
        is_here = body.compare("eq", place, body.position(at[dim]))
        return body.select(is_here, body.apply(kind, old, new) if kind else new, old)

    return Tensor(x.shape, x.dtype, element)


@rule(aten.scatter, aten.scatter_reduce.two)
def _scatter(
    function: Function,
    result: Type,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    reduce: str | None = None,
) -> Tensor:
    if 0 in index.shape:
        return x
    x, index = at_least_1d(function, x), at_least_1d(function, index)
    dim, kind = dim % len(x.shape), reduce and _KINDS[reduce]
    if isinstance(source, Tensor):
        source = views.view(at_least_1d(function, source), index.shape, lambda at: at)
    else:
        source = views.full(Type(index.shape, x.dtype), source)

    def position(body: Body, along: int, at: Shape) -> Scalar:
        return body.read(index, at) if along == dim else body.position(at[along])

    if index.shape == views.replaced(x.shape, dim, 1):
        updated = _one_in_each_line(x, dim, index, source, kind)
    else:
        updated = _scattered(function, x, source, index.shape, range(len(x.shape)), position, kind)
    return views.reshaped(function, updated, result.shape)
