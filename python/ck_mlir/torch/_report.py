"""What the compiled graphs did while a block ran."""

from __future__ import annotations

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ck_mlir.torch._origin import Source

if TYPE_CHECKING:
    from ck_mlir.torch._part import Part

#: They are shared by all threads, since autograd has threads of its own.
active: list[Report] = []


@dataclasses.dataclass(frozen=True)
class Kernel(Source):
    """One launch of a program. Its source is that of its main op."""

    name: str
    #: Of one launch.
    microseconds: float
    #: Whether that time is the simulator's, and not measured.
    is_modelled: bool
    launches: int


class Report:
    def __init__(self) -> None:
        #: How many graphs were compiled, be it from the cache.
        self.compilations = 0
        #: The time that they took us, without PyTorch's tracing.
        self.compile_seconds = 0.0
        #: Why each of `fallbacks` is one.
        self.reasons: dict[str, str] = {}
        self._calls: Counter[tuple[Part, tuple[Any, ...], tuple[float, ...]]] = Counter()
        self._profiles: dict[Any, Mapping[str, Any]] = {}

    @property
    def fallbacks(self) -> list[str]:
        """The names of the ops that compute and that PyTorch ran."""
        return list(self.reasons)

    @property
    def kernels(self) -> list[Kernel]:
        """In the order of their first launches. They are timed now, on random data."""
        kernels = []
        for call, count in self._calls.items():
            part, shapes, scalars = call
            if call not in self._profiles:
                self._profiles[call] = part.program.profile(*shapes, scalars=scalars)
            profile = self._profiles[call]
            for kernel in profile["kernels"]:
                source = part.sources.get(kernel.get("line", 0), Source("", "", "", 0))
                kernels.append(
                    Kernel(
                        **dataclasses.asdict(source),
                        name=kernel["name"],
                        microseconds=kernel["microseconds"],
                        is_modelled=profile["modelled"],
                        launches=count,
                    )
                )
        return kernels

    def __str__(self) -> str:
        lines = [f"{self.compilations} compilations in {self.compile_seconds:.2f} s"]
        lines += [f"PyTorch ran {name}: {reason}" for name, reason in self.reasons.items()]
        kernels = self.kernels
        if kernels:
            kind = "modelled" if any(kernel.is_modelled for kernel in kernels) else "measured"
            total = sum(kernel.microseconds * kernel.launches for kernel in kernels)
            lines.append(f"{sum(k.launches for k in kernels)} launches in {total:.1f} us, {kind}")
        for kernel in kernels:
            place = f"{kernel.file}:{kernel.line}" if kernel.file else ""
            columns = f"{kernel.op:<32} {kernel.module:<32} {place}"
            lines.append(f"{kernel.microseconds:9.1f} us x {kernel.launches:<4} {columns}".rstrip())
        return "\n".join(lines)


@contextlib.contextmanager
def report() -> Iterator[Report]:
    """Gives what `torch.compile` and `ck_mlir.torch.compile` do inside the block."""
    own = Report()
    active.append(own)
    try:
        yield own
    finally:
        active.remove(own)


def note_compilation(seconds: float) -> None:
    for each in active:
        each.compilations += 1
        each.compile_seconds += seconds


def note_fallbacks(reasons: Mapping[str, str]) -> None:
    for each in active:
        each.reasons.update(reasons)


def note_call(part: Part, arguments: Sequence[Any]) -> None:
    shapes = []
    for parameter, argument in zip(part.program[""].plan["arguments"], arguments, strict=True):
        if str in map(type, parameter["shape"]):
            shapes.append(tuple(argument.shape))
    scalars = tuple(each for each in arguments if not isinstance(each, torch.Tensor))
    for each in active:
        each._calls[part, tuple(shapes), scalars] += 1
