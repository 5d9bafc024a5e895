"""Writes a function of linalg on tensors, line by line."""

import math


class Function:
    """Collects linalg on tensors. A tensor is its name, its sizes, and its element type.

    A size is a number, or the name of an index value.
    """

    def __init__(self):
        self.lines, self.arguments = [], []

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def index(self, size):
        return size if isinstance(size, str) else self.emit(f"arith.constant {size} : index")

    def compute(self, expression, size):
        """`expression`, which may divide with `//`, of the size `s0`."""
        if not isinstance(size, str):
            return eval(expression, {"s0": size})
        text = expression.replace("//", "floordiv")
        return self.emit(f"affine.apply affine_map<()[s0] -> ({text})>()[{size}]")

    @staticmethod
    def type(sizes, element):
        return f"tensor<{''.join('?x' if isinstance(s, str) else f'{s}x' for s in sizes)}{element}>"

    def argument(self, shape, element, dynamic=()):
        name = f"%arg{len(self.arguments)}"
        kind = self.type(["?" if i in dynamic else s for i, s in enumerate(shape)], element)
        self.arguments.append(f"{name}: {kind}")
        sizes = [
            self.emit(f"tensor.dim {name}, {self.index(i)} : {kind}") if i in dynamic else s
            for i, s in enumerate(shape)
        ]
        return name, sizes, element

    def constant(self, value, element):
        if value == -math.inf:
            text = {"f32": "0xFF800000", "f16": "0xFC00", "bf16": "0xFF80"}[element]
        else:
            text = int(value) if element[0] == "i" else float(value)
        return self.emit(f"arith.constant {text} : {element}")

    def filled(self, sizes, element, value=0):
        kind = self.type(sizes, element)
        dynamic = ", ".join(s for s in sizes if isinstance(s, str))
        empty, scalar = (
            self.emit(f"tensor.empty({dynamic}) : {kind}"),
            self.constant(value, element),
        )
        fill = f"linalg.fill ins({scalar} : {element}) outs({empty} : {kind}) -> {kind}"
        return self.emit(fill), sizes, element

    def pad(self, tensor, low, high, value=0):
        name, sizes, element = tensor
        if not any(low) and not any(high):
            return tensor
        wide = [self.compute(f"s0 + {a + b}", s) for s, a, b in zip(sizes, low, high, strict=True)]
        block = ", ".join(f"%i{i}: index" for i in range(len(sizes)))
        body = f"{{ ^bb0({block}): tensor.yield {self.constant(value, element)} : {element} }}"
        kinds = f"{self.type(sizes, element)} to {self.type(wide, element)}"
        return self.emit(f"tensor.pad {name} low{low} high{high} {body} : {kinds}"), wide, element

    def spread(self, tensor, strides):
        name, sizes, element = tensor
        wide = [self.compute(f"(s0 - 1) * {a} + 1", s) for s, a in zip(sizes, strides, strict=True)]
        zeros = self.filled(wide, element)[0]
        where = f"{[0] * len(sizes)} [{', '.join(map(str, sizes))}] {strides}"
        kinds = f"{self.type(sizes, element)} into {self.type(wide, element)}"
        return self.emit(f"tensor.insert_slice {name} into {zeros}{where} : {kinds}"), wide, element

    def generic(self, inputs, out, accesses, body):
        """The body reads %x0, %x1, ... and %out, and defines %r. Loops are single letters."""
        loops = list(dict.fromkeys(c for a in accesses[::-1] for c in "".join(a) if c.isalpha()))
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(a)})>" for a in accesses)
        kinds = ", ".join('"parallel"' if c in accesses[-1] else '"reduction"' for c in loops)
        names, types = (
            ", ".join(x) for x in zip(*((t[0], self.type(*t[1:])) for t in inputs), strict=True)
        )
        block = "".join(f"%x{i}: {t[2]}, " for i, t in enumerate(inputs)) + f"%out: {out[2]}"
        kind = self.type(*out[1:])
        text = (
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}\n"
            f"    ins({names} : {types}) outs({out[0]} : {kind}) {{ ^bb0({block}):\n"
            + "".join(f"    {line}\n" for line in [*body, f"linalg.yield %r : {out[2]}"])
        )
        return self.emit(f"{text}  }} -> {kind}"), *out[1:]

    def text(self, *results):
        names = ", ".join(result[0] for result in results)
        kind = ", ".join(self.type(*result[1:]) for result in results)
        body = "".join(f"  {line}\n" for line in [*self.lines, f"return {names} : {kind}"])
        return f"func.func @main({', '.join(self.arguments)}) -> ({kind}) {{\n{body}}}\n"
