"""Reads at indices that are data. An index that is out of range fails the call."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import Scalar, Shape, Size, Tensor, Type, Unsupported
from ck_mlir.torch._rules.table import aten, rule


@dataclasses.dataclass
class Indexing:
    """NumPy's advanced indexing of a tensor of `shape`.

    The index tensors are broadcast to one shape, the *batch*. In the result, that takes the place
    of the dimensions that they index if those are adjacent, and else it comes first.
    """

    shape: Shape
    indices: dict[int, Tensor]
    #: Whether a negative index counts from the end.
    wraps: bool

    @classmethod
    def of(cls, x: Tensor, indices: Sequence[Tensor | None], *, wraps: bool) -> "Indexing":
        given = {dim: index for dim, index in enumerate(indices) if index}
        if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
            raise Unsupported("a mask picks a number of elements that depends on the data")
        return cls(x.shape, given, wraps)

    @property
    def batch(self) -> Shape:
        sizes: list[Size] = [1] * max(len(index.shape) for index in self.indices.values())
        for index in self.indices.values():
            for dim, size in enumerate(index.shape, len(sizes) - len(index.shape)):
                sizes[dim] = sizes[dim] if size == 1 else size
        return tuple(sizes)

    @property
    def start(self) -> int:
        """Where the batch lies in the result."""
        first, last = min(self.indices), max(self.indices)
        return first if last - first < len(self.indices) else 0

    @property
    def result(self) -> Shape:
        others = [size for dim, size in enumerate(self.shape) if dim not in self.indices]
        return (*others[: self.start], *self.batch, *others[self.start :])

    def position(self, body: Body, dim: int, at: Shape) -> Scalar:
        """Along `dim`, for the element `at` of the batch."""
        tensor = self.indices[dim]
        index = body.read(tensor, views.broadcast_index(tensor, at, self.batch))
        if not self.wraps or (index.known is not None and body.function.always(index.known >= 0)):
            return index
        index = body.convert(index, torch.int64)
        from_end = body.apply("add", index, body.position(self.shape[dim]))
        return body.select(body.compare("lt", index, 0), from_end, index)


def _in_memory(function: Function, x: Tensor) -> Tensor:
    """The compiler checks an index against the tensor that it reads, which a view would hide."""
    return Tensor(x.shape, x.dtype, name=function.store(x))


def _gathered(function: Function, result: Type, x: Tensor, indexing: Indexing) -> Tensor:
    x = _in_memory(function, x)
    start, end = indexing.start, indexing.start + len(indexing.batch)

    def element(body: Body, at: Shape) -> Scalar:
        others = iter(at[:start] + at[end:])
        index = [
            body.as_index(indexing.position(body, dim, at[start:end]))
            if dim in indexing.indices
            else next(others)
            for dim in range(len(x.shape))
        ]
        return body.extract(x, index)

    return Tensor(*result, element)


@rule(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(function: Function, result: Type, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return _gathered(function, result, x, Indexing.of(x, indices, wraps=True))


@rule(aten.embedding.default)
def _embedding(function: Function, result: Type, table: Tensor, tokens: Tensor, *_: Any) -> Tensor:
    return _gathered(function, result, table, Indexing(table.shape, {0: tokens}, wraps=False))


def at_least_1d(function: Function, x: Tensor) -> Tensor:
    return views.reshaped(function, x, x.shape or (1,))


@rule(aten.index_select.default)
def _index_select(function: Function, result: Type, x: Tensor, dim: int, index: Tensor) -> Tensor:
    x, index = at_least_1d(function, x), at_least_1d(function, index)
    indexing = Indexing(x.shape, {dim % len(x.shape): index}, wraps=False)
    picked = _gathered(function, Type(indexing.result, x.dtype), x, indexing)
    return views.reshaped(function, picked, result.shape)


@rule(aten.gather.default)
def _gather(
    function: Function, result: Type, x: Tensor, dim: int, index: Tensor, **_: Any
) -> Tensor:
    x, index = _in_memory(function, at_least_1d(function, x)), at_least_1d(function, index)
    dim %= len(x.shape)

    def element(body: Body, at: Shape) -> Scalar:
        return body.extract(x, views.replaced(at, dim, body.as_index(body.read(index, at))))

    return views.reshaped(function, Tensor(index.shape, x.dtype, element), result.shape)
