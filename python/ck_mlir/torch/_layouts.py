"""How a tensor with PyTorch's strides is an argument or a result of a function, without a copy."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import torch
from torch.fx.experimental.symbolic_shapes import optimization_hint

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.types import Shape, Tensor, as_size, count_of, is_static


def _is_row_major(shape: Shape, strides: Shape) -> bool:
    """PyTorch gives any stride to a dimension of size one."""
    return all(
        size == 1 or stride == count_of(shape[dim + 1 :]) or _is_product(stride, shape[dim + 1 :])
        for dim, (size, stride) in enumerate(zip(shape, strides, strict=True))
    )


def _is_product(stride: object, sizes: Shape) -> bool:
    """In a stride, PyTorch counts a size that may be zero as at least one."""
    if is_static(stride):
        return False
    plain = stride.replace(  # type: ignore[attr-defined]
        lambda part: type(part).__name__ == "Max" and len(part.args) == 2 and part.args[0] == 1,
        lambda part: part.args[1],
    )
    return bool((plain - count_of(sizes)).expand() == 0)


def _memory_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """The dimensions, from the outermost to the innermost."""
    strides = [optimization_hint(stride) for stride in tensor.stride()]
    is_unit = [as_size(size) == 1 for size in tensor.shape]
    return tuple(sorted(range(tensor.dim()), key=lambda dim: (-strides[dim], is_unit[dim])))


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether the tensor fills its memory from the start, in some order of its dimensions."""
    order = _memory_order(tensor)
    shape, strides = (
        tuple(optimization_hint(each[dim]) for dim in order)
        for each in (tensor.shape, tensor.stride())
    )
    return as_size(tensor.storage_offset()) == 0 and (0 in shape or _is_row_major(shape, strides))


@dataclasses.dataclass(frozen=True)
class Layout:
    #: The function has the tensor with its dimensions in this order,
    order: tuple[int, ...]
    #: and with only the first element along these, whose stride is zero.
    repeated: tuple[int, ...]
    #: The sizes that the function sees, and the strides unless they are row-major.
    shape: Shape
    strides: Shape | None

    @classmethod
    def of_argument(cls, tensor: torch.Tensor) -> Self:
        shape, strides = tuple(map(as_size, tensor.shape)), tuple(map(as_size, tensor.stride()))
        same = tuple(range(len(shape)))
        if _is_row_major(shape, strides):
            return cls(same, (), shape, None)
        repeated = tuple(dim for dim in same if strides[dim] == 0 and shape[dim] != 1)
        shape = tuple(1 if dim in repeated else shape[dim] for dim in same)
        strides = tuple(1 if shape[dim] == 1 else strides[dim] for dim in same)
        if _is_row_major(shape, strides):
            return cls(same, repeated, shape, None)
        # A type cannot say that a dynamic stride is a product of sizes.
        if not all(map(is_static, strides)):
            order = _memory_order(tensor)
            moved = tuple(shape[dim] for dim in order)
            if _is_row_major(moved, tuple(strides[dim] for dim in order)):
                return cls(order, repeated, moved, None)
        return cls(same, repeated, shape, strides)

    @classmethod
    def of_result(cls, tensor: torch.Tensor) -> Self:
        """A result is dense."""
        shape, strides = tuple(map(as_size, tensor.shape)), tuple(map(as_size, tensor.stride()))
        order = tuple(range(len(shape))) if _is_row_major(shape, strides) else _memory_order(tensor)
        return cls(order, (), tuple(shape[dim] for dim in order), None)

    @property
    def is_permuted(self) -> bool:
        return list(self.order) != sorted(self.order)

    @property
    def inverse(self) -> Sequence[int]:
        return [self.order.index(dim) for dim in range(len(self.order))]

    def from_memory(self, argument: Tensor, shape: Shape) -> Tensor:
        tensor = views.permuted(argument, self.inverse)
        if not self.repeated:
            return tensor
        return views.view(tensor, shape, lambda at: views.broadcast_index(tensor, at, shape))

    def in_memory(self, tensor: Tensor) -> Tensor:
        return views.permuted(tensor, self.order)
