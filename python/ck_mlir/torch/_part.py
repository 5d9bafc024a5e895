"""One program of a graph, as it is called on PyTorch's tensors."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch

import ck_mlir
from ck_mlir.torch import _report
from ck_mlir.torch._origin import Source


class Part:
    def __init__(self, mlir: str, program: ck_mlir.Program, sources: Mapping[int, Source]) -> None:
        self.mlir, self.program = mlir, program
        #: By the line of `mlir` that a launch names.
        self.sources = sources
        self._function = program[""]

    def call(self, *arguments: Any) -> Any:
        if _report.active:
            _report.note_call(self, arguments)
        try:
            return self._function(*arguments)
        except ck_mlir.ArgumentError:
            return self._call_on_copies(arguments)

    def _call_on_copies(self, arguments: tuple[Any, ...]) -> Any:
        """For tensors that overlap, start at an odd address, or have other strides than before."""
        parameters = self._function.plan["arguments"]
        copies = list(map(_usable, arguments, parameters))
        results = self._function(*copies)
        for argument, copy, parameter in zip(arguments, copies, parameters, strict=True):
            if parameter["written"]:
                argument.detach().copy_(copy)
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        sources = {line: dataclasses.astuple(source) for line, source in self.sources.items()}
        return _load, (self.mlir, self.program.code_object, sources)


def _load(mlir: str, code_object: bytes, sources: Mapping[int, tuple[Any, ...]]) -> Part:
    return Part(mlir, ck_mlir.load(code_object), {n: Source(*each) for n, each in sources.items()})


def _usable(argument: Any, parameter: Mapping[str, Any]) -> Any:
    """The argument, or a copy of it that lies in memory as `parameter` needs."""
    if not isinstance(argument, torch.Tensor):
        return argument
    dense = torch.empty(argument.shape, device="meta").stride()
    if len(parameter["strides"]) != argument.dim():
        needed = dense
    else:
        pairs = zip(parameter["strides"], argument.stride(), strict=True)
        needed = tuple(max(own, 1) if isinstance(stride, str) else stride for stride, own in pairs)
    dims = zip(argument.shape, needed, argument.stride(), strict=True)
    has_strides = all(size == 1 or stride == own for size, stride, own in dims)
    is_aligned = argument.data_ptr() % max(parameter["alignment"], 4) == 0
    if has_strides and is_aligned and not parameter["written"]:
        return argument
    return argument.new_empty_strided(argument.shape, needed).copy_(argument.detach())


def as_nibbles(words: torch.Tensor) -> torch.Tensor:
    """A program takes 4-bit integers as they are on a GPU, and from the host one in each byte."""
    if not words.is_cpu:
        return words
    packed = words.contiguous().view(torch.uint8)
    return torch.stack([packed & 15, packed >> 4], -1).flatten(-2)


def require(holds: bool, message: str) -> None:
    if not holds:
        raise ck_mlir.ArgumentError(message)


def require_shape(given: Sequence[int], expected: Sequence[int], name: str) -> None:
    if given != expected:
        raise ck_mlir.ArgumentError(f"{name} has the shape {tuple(given)}, but needs {expected}")
