"""Writes a function of linalg on tensors, an op at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from peers.problems import Tensor

#: What indexes a tensor: one affine expression per dimension, or a string of loops' letters.
Access = Sequence[str]


@dataclass(frozen=True)
class Value:
    name: str
    type: Tensor


def operands(values: Sequence[Value]) -> str:
    names, types = (each.name for each in values), (str(each.type) for each in values)
    return f"{', '.join(names)} : {', '.join(types)}"


def indexing_maps(loops: str, accesses: Iterable[Access]) -> str:
    maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in accesses)
    return f"indexing_maps = [{', '.join(maps)}]"


def sum_type(dtype: str) -> str:
    return {"i8": "i32", "f64": "f64"}.get(dtype, "f32")


class Function:
    def __init__(self, arrays: Mapping[str, Tensor]) -> None:
        """The last of `arrays` is the result."""
        *self.arguments, self.result = (Value(f"%{name}", each) for name, each in arrays.items())
        self.signature = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        self.lines: list[str] = []

    def emit(self, op: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"

    def constant(self, dtype: str, literal: str | None = None) -> str:
        """Zero by default."""
        return self.emit(
            f"arith.constant {literal or ('0' if dtype[0] == 'i' else '0.0')} : {dtype}"
        )

    def empty(self, shape: Sequence[int], dtype: str) -> Value:
        tensor = Tensor(tuple(shape), dtype)
        return Value(self.emit(f"tensor.empty() : {tensor}"), tensor)

    def filled(self, shape: Sequence[int], dtype: str, literal: str | None = None) -> Value:
        scalar, out = self.constant(dtype, literal), self.empty(shape, dtype)
        fill = f"linalg.fill ins({scalar} : {dtype}) outs({operands([out])}) -> {out.type}"
        return Value(self.emit(fill), out.type)

    def structured(self, op: str, ins: Sequence[Value], out: Value, region: str = "") -> Value:
        inputs = f" ins({operands(ins)})" if ins else ""
        text = f"{op}{inputs} outs({operands([out])}){region} -> {out.type}"
        return Value(self.emit(text), out.type)

    def generic(
        self, loops: str, accesses: Sequence[Access], ins: Sequence[Value], out: Value, *body: str
    ) -> Value:
        """`body` reads %x0, %x1 and so on, and %out. It defines %r."""
        kinds = ", ".join('"parallel"' if c in accesses[-1] else '"reduction"' for c in loops)
        block = [f"%x{index}: {each.type.dtype}" for index, each in enumerate(ins)]
        block += [f"%out: {out.type.dtype}"]
        last = f"linalg.yield %r : {out.type.dtype}"
        lines = "".join(f"    {each}\n" for each in (*body, last))
        op = f"linalg.generic {{{indexing_maps(loops, accesses)}, iterator_types = [{kinds}]}}"
        return self.structured(op, ins, out, f" {{\n  ^bb0({', '.join(block)}):\n{lines}  }}")

    def contract(
        self, loops: str, accesses: Sequence[Access], a: Value, b: Value, shape: Sequence[int]
    ) -> Value:
        narrow, wide = a.type.dtype, sum_type(a.type.dtype)
        extend, kind = ("extsi", "i") if wide == "i32" else ("extf", "f")
        body = [f"%w{i} = arith.{extend} %x{i} : {narrow} to {wide}" for i in range(2)]
        factors = "%x0, %x1" if narrow == wide else "%w0, %w1"
        return self.generic(
            loops,
            accesses,
            [a, b],
            self.filled(shape, wide),
            *(body if narrow != wide else []),
            f"%product = arith.mul{kind} {factors} : {wide}",
            f"%r = arith.add{kind} %out, %product : {wide}",
        )

    def narrow(self, value: Value, dtype: str) -> Value:
        if value.type.dtype == dtype:
            return value
        loops = "abcdefgh"[: len(value.type.shape)]
        body = f"%r = arith.truncf %x0 : {value.type.dtype} to {dtype}"
        return self.generic(loops, [loops] * 2, [value], self.empty(value.type.shape, dtype), body)

    def pad(self, value: Value, widths: list[int]) -> Value:
        if not any(widths):
            return value
        shape, dtype = value.type.shape, value.type.dtype
        padded = Tensor(tuple(n + 2 * more for n, more in zip(shape, widths, strict=True)), dtype)
        block = ", ".join(f"%i{index}: index" for index in range(len(widths)))
        region = f"{{\n  ^bb0({block}):\n    tensor.yield {self.constant(dtype)} : {dtype}\n  }}"
        op = f"tensor.pad {value.name} low{widths} high{widths} {region}"
        return Value(self.emit(f"{op} : {value.type} to {padded}"), padded)

    def insert(self, value: Value, into: Value, offsets: list[int], strides: list[int]) -> Value:
        place = f"{into.name}{offsets} {list(value.type.shape)} {strides}"
        op = f"tensor.insert_slice {value.name} into {place} : {value.type} into {into.type}"
        return Value(self.emit(op), into.type)

    def finish(self, value: Value) -> str:
        """The text of a function that returns `value`, narrowed to the result's type."""
        value = self.narrow(value, self.result.type.dtype)
        body = "".join(f"  {line}\n" for line in (*self.lines, f"return {operands([value])}"))
        return f"func.func @main({self.signature}) -> {value.type} {{\n{body}}}\n"
