"""The function that is being written: its arguments, its sizes and its ops on tensors."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.utils._sympy.functions import Max, Min

from ck_mlir.torch._linalg import indices
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.types import (
    ELEMENTS,
    UINT4,
    Element,
    Scalar,
    Shape,
    Size,
    Tensor,
    Type,
    Unsupported,
    as_size,
    constant_text,
    count_of,
    is_static,
    sizes_text,
    string_text,
    type_text,
)

#: From a body, the indices of a result, those of a term and the results so far, to the next ones.
Step = Callable[[Body, Shape, Shape, Sequence[Scalar]], Sequence[Scalar]]


class Origin(Protocol):
    """What an op was written for."""

    @property
    def op(self) -> str: ...
    def place(self) -> str: ...


class Supplied(enum.Enum):
    """The arguments that are no part of the graph."""

    #: An i64 that is random in each call.
    SEED = enum.auto()
    #: A byte that is never read. It shows where the results of a function of no tensors belong.
    DEVICE = enum.auto()


class Unpacked(NamedTuple):
    """The source of an argument that has the nibbles of another."""

    words: Any


#: Stands for the number of the line on which the outermost op starts, until that is known.
_OWN_LINE = "\0"


def _location(origin: Origin) -> str:
    """With it, a failed check names the user's code, and a launch names the op's line."""
    return f'loc({string_text(origin.place())}("<source>":{_OWN_LINE}:0))'


class Function:
    def __init__(self, symbols: ShapeEnv) -> None:
        self._symbols = symbols
        #: For each argument: a tensor's key, a number, a `Supplied` or an `Unpacked`.
        self.sources: list[Any] = []
        self.origin: Origin | None = None
        self._arguments: list[str] = []
        self._ops: list[tuple[str, Origin | None]] = []
        self._names: dict[str, str] = {}
        self._sizes: dict[Size, str] = {}
        self._numbers: dict[Any, Scalar] = {}
        self._slices: dict[tuple[Any, ...], Tensor] = {}
        self._memrefs: dict[Tensor, tuple[str, str]] = {}
        #: The source of each row-major argument that is only read.
        self._dense: dict[Tensor, Any] = {}
        self._unpacked: dict[Tensor, Tensor] = {}
        self._seed: Tensor | None = None
        self._streams = 0

    # Arguments

    def _argument(self, source: Any, kind: str) -> str:
        self.sources.append(source)
        name = f"%arg{len(self._arguments)}"
        self._arguments.append(f"{name}: {kind}")
        return name

    def input(self, source: Any, of: Type, strides: Shape | None, *, is_written: bool) -> Tensor:
        """`strides` is None for a dense row-major tensor."""
        kind = type_text(*of)
        if strides is None and not is_written:
            tensor = Tensor(*of, name=self._argument(source, kind))
            self._dense[tensor] = source
        else:
            listed = ", ".join(str(s) if is_static(s) else "?" for s in strides or ())
            layout = "" if strides is None else f", strided<[{listed}]>"
            memref = f"memref<{sizes_text(of.shape)}{ELEMENTS[of.dtype]}{layout}>"
            name = self._argument(source, memref)
            tensor = self.define(
                f"bufferization.to_tensor {name} restrict : {memref} to {kind}", of
            )
            self._memrefs[tensor] = name, memref
        for dim, size in enumerate(of.shape):
            if is_static(size) or size in self._sizes:
                continue
            self._sizes[size] = self._emit(f"tensor.dim {tensor.name}, {self.size(dim)} : {kind}")
        return tensor

    def can_unpack(self, tensor: Tensor) -> bool:
        """Whether it is an argument of integers, whose memory is a static number of words."""
        if (
            tensor not in self._dense
            or tensor.dtype.is_floating_point
            or tensor.dtype == torch.bool
        ):
            return False
        size = count_of(tensor.shape) * tensor.dtype.itemsize
        return bool(tensor.shape and is_static(size) and size % 4 == 0)

    def unpacked(self, argument: Tensor) -> Tensor:
        """The same memory as 4-bit integers, the low bits first. It is one more argument."""
        if argument not in self._unpacked:
            *rows, words = argument.shape
            of = Type((*rows, 2 * words * argument.dtype.itemsize), UINT4)
            source = Unpacked(self._dense[argument])
            self._unpacked[argument] = Tensor(*of, name=self._argument(source, self.type_of(of)))
        return self._unpacked[argument]

    def overwrite(self, argument: Tensor, contents: Tensor) -> None:
        """When the function returns, the argument's memory holds `contents`."""
        name, memref = self._memrefs[argument]
        self.write(
            f"bufferization.materialize_in_destination {self.store(contents)} in writable {name}"
            f" : ({self.type_of(contents)}, {memref}) -> ()"
        )

    def number(self, value: Any) -> Scalar:
        """An expression of PyTorch's symbols, which the caller evaluates."""
        if value not in self._numbers:
            if not hasattr(value, "is_integer") or value.is_Boolean or value.is_Relational:
                dtype = torch.bool
            else:
                dtype = torch.int64 if value.is_integer else torch.float64
            self._numbers[value] = Scalar(self._argument(value, ELEMENTS[dtype]), dtype)
        return self._numbers[value]

    def random_stream(self) -> tuple[Tensor, int]:
        """The call's seed, and a number that no other op of the function gets."""
        self._seed = self._seed or self.input(
            Supplied.SEED, Type((), torch.int64), None, is_written=False
        )
        self._streams += 1
        return self._seed, self._streams

    # Sizes

    def always(self, condition: Any) -> bool:
        """Whether a condition on sizes is known to hold in every call."""
        if isinstance(condition, bool):
            return condition
        return bool(condition == sympy.true or self._symbols._maybe_evaluate_static(condition))

    def holds(self, condition: Any) -> bool:
        """Decides a condition on sizes. If need be it adds a guard, which later calls must meet."""
        if isinstance(condition, bool):
            return condition
        try:
            return bool(self._symbols.evaluate_expr(condition))
        except GuardOnDataDependentSymNode as error:
            raise Unsupported(f"whether {condition} depends on the data") from error

    def at_least(self, size: Size, least: Size) -> Size:
        if self.always(size >= least):
            return as_size(size)
        return least if self.always(size <= least) else as_size(Max(size, least))

    def at_most(self, size: Size, most: Size) -> Size:
        if self.always(size <= most):
            return as_size(size)
        return most if self.always(size >= most) else as_size(Min(size, most))

    def knows(self, size: Size) -> bool:
        """Whether `size` follows from the sizes of the arguments so far."""
        if is_static(size) or size in self._sizes:
            return True
        is_known = all(symbol in self._sizes for symbol in size.free_symbols)
        return is_known and indices.is_arithmetic(size)

    def size(self, size: Size) -> str:
        size = as_size(size)
        if size not in self._sizes:
            if self.knows(size):
                self._sizes[size] = indices.write_index(size, self.size, self._emit)
            else:
                self._sizes[size] = self._argument(size, "index")
        return self._sizes[size]

    def sizes(self, sizes: Sequence[Size]) -> str:
        """A list of static and dynamic sizes, as slices and pads take them."""
        texts = [str(s) if is_static(s) else self.size(s) for s in map(as_size, sizes)]
        return f"[{', '.join(texts)}]"

    def require(self, relation: str, a: Size, b: Size, message: str) -> None:
        """Refuses a call for which two sizes are not in that relation, such as "sle"."""
        holds = self._emit(f"arith.cmpi {relation}, {self.size(a)}, {self.size(b)} : index")
        self.write(f"cf.assert {holds}, {string_text(message)}")

    # Ops

    def place(self) -> str:
        return self.origin.place() if self.origin else "the graph"

    def location(self) -> str:
        """For an op in a region that may fail a check. Those outside get one by themselves."""
        return _location(self.origin) if self.origin else ""

    def write(self, text: str) -> None:
        self._ops.append((text, self.origin))

    def _emit(self, text: str) -> str:
        """An op with one result, unless there is an equal one."""
        if text not in self._names:
            self._names[text] = f"%v{len(self._ops)}"
            self.write(f"{self._names[text]} = {text}")
        return self._names[text]

    def define(self, text: str, of: Type) -> Tensor:
        return Tensor(*of, name=self._emit(text))

    def define_several(self, text: str, types: Sequence[Type]) -> list[Tensor]:
        if len(types) == 1:
            return [self.define(text, types[0])]
        name = f"%v{len(self._ops)}"
        self.write(f"{name}:{len(types)} = {text}")
        return [Tensor(*of, name=f"{name}#{number}") for number, of in enumerate(types)]

    @staticmethod
    def type_of(tensor: Tensor | Type) -> str:
        return type_text(tensor.shape, tensor.dtype)

    def typed(self, tensors: Sequence[Tensor]) -> str:
        """The names of `tensors`, which get stored, and then their types."""
        names = ", ".join([self.store(tensor) for tensor in tensors])
        return f"{names} : {self.types(tensors)}"

    def types(self, tensors: Sequence[Tensor | Type]) -> str:
        return ", ".join([self.type_of(tensor) for tensor in tensors])

    def scalar(self, value: Any, dtype: torch.dtype) -> str:
        """A constant outside any body."""
        return self._emit(f"arith.constant {constant_text(value, dtype)}")

    def empty(self, of: Type) -> Tensor:
        dynamic = ", ".join([self.size(size) for size in of.shape if not is_static(size)])
        return self.define(f"tensor.empty({dynamic}) : {self.type_of(of)}", of)

    def filled(self, of: Type, value: float) -> Tensor:
        start = f"{self.scalar(value, of.dtype)} : {ELEMENTS[of.dtype]}"
        empty = self.typed([self.empty(of)])
        return self.define(f"linalg.fill ins({start}) outs({empty}) -> {self.type_of(of)}", of)

    def slice(self, tensor: Tensor, offsets: Shape, sizes: Shape, steps: Shape) -> Tensor:
        if sizes == tensor.shape and not any(offset != 0 for offset in offsets):
            return tensor
        key = tensor, offsets, sizes, steps
        if key not in self._slices:
            of = Type(sizes, tensor.dtype)
            lists = " ".join(map(self.sizes, (offsets, sizes, steps)))
            self._slices[key] = self.define(
                f"tensor.extract_slice {tensor.name}{lists}"
                f" : {self.type_of(tensor)} to {self.type_of(of)}",
                of,
            )
        return self._slices[key]

    def store(self, tensor: Tensor) -> str:
        """Writes the op that computes `tensor`, unless there is one."""
        if not tensor.name:
            assert tensor.element
            tensor.name = self._generic(Type(tensor.shape, tensor.dtype), tensor.element).name
        assert tensor.name
        return tensor.name

    def settle(self, tensor: Tensor) -> Tensor:
        """After this, reading `tensor` does no arithmetic."""
        if not tensor.is_view:
            self.store(tensor)
        elif tensor.base:
            self.store(tensor.base)
        return tensor

    def _generic(self, of: Type, element: Element) -> Tensor:
        body = Body(self, of.shape)
        value = element(body, body.loops)
        assert ELEMENTS[value.dtype] == ELEMENTS[of.dtype], (value.dtype, of.dtype)
        return self.elementwise(body, value)

    def elementwise(self, body: Body, value: Scalar) -> Tensor:
        """The tensor whose element at the body's loops is `value`."""
        of = Type(tuple(body.sizes.values()), value.dtype)
        for (operand, index), argument in body.operands.items():
            if argument.name == value.name and index == body.loops:
                return operand
        if isinstance(value.known, int | float) and len(body.lines) == 1:
            return self.filled(of, value.known)
        return self._structured(body, [self.empty(of)], [Scalar("%out0", of.dtype)], [value])[0]

    def reduce(
        self, shape: Shape, terms: Shape, starts: Sequence[tuple[float, torch.dtype]], step: Step
    ) -> list[Tensor]:
        """Results of `shape`, each of which runs `step` at every index of `terms`."""
        outs = [self.filled(Type(shape, dtype), value) for value, dtype in starts]
        if 0 in terms:
            return outs
        body = Body(self, (*shape, *terms))
        outer, inner = body.loops[: len(shape)], body.loops[len(shape) :]
        partial = [Scalar(f"%out{number}", dtype) for number, (_, dtype) in enumerate(starts)]
        results = step(body, outer, inner, partial)
        # A loop takes its size from an operand that it indexes alone.
        sized = {at for _, index in body.operands for at in index}
        if not sized.issuperset(inner):
            body.read(self.empty(Type(terms, torch.float32)), inner)
        return self._structured(body, outs, partial, results)

    def _structured(
        self, body: Body, outs: list[Tensor], partial: list[Scalar], results: Sequence[Scalar]
    ) -> list[Tensor]:
        rank = len(outs[0].shape)
        maps = [body.map_text(index) for _, index in body.operands]
        maps += [body.map_text(body.loops[:rank])] * len(outs)
        kinds = ['"parallel"'] * rank + ['"reduction"'] * (len(body.loops) - rank)
        ins = (
            f"ins({self.typed([tensor for tensor, _ in body.operands])}) " if body.operands else ""
        )
        region = body.region_text([*body.operands.values(), *partial], "linalg.yield", results)
        return self.define_several(
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}}\n      "
            f"{ins}outs({self.typed(outs)}) {region} -> ({self.types(outs)})",
            [Type(out.shape, out.dtype) for out in outs],
        )

    def finish(self, results: Sequence[Tensor]) -> tuple[str, Mapping[int, Origin]]:
        """The text, and the origin of each line that has one."""
        self.write(f"return {self.typed(results)}" if results else "return")
        if not any("<" in argument for argument in self._arguments):
            self._argument(Supplied.DEVICE, "tensor<i8>")
        lines = [f"func.func @main({', '.join(self._arguments)}) -> ({self.types(results)}) {{"]
        origins: dict[int, Origin] = {}
        last = None
        for text, origin in self._ops:
            if origin and origin is not last:
                lines.append(f"  // {origin.op}")
                last = origin
            located = f"  {text} {_location(origin)}" if origin else f"  {text}"
            for line in located.replace(_OWN_LINE, str(len(lines) + 1)).split("\n"):
                lines.append(line)
                if origin:
                    origins[len(lines)] = origin
        return "\n".join([*lines, "}\n"]), origins
