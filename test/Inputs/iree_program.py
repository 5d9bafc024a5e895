"""Runs what IREE has compiled, in the simulator: its commands, with its code objects.

The commands are read from IREE's IR at the last stage before they become calls of its runtime. The
code objects are taken from the finished .vmfb.
"""

import operator
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from iree.compiler import compile_str, ir
from iree.compiler.passmanager import PassManager

ARITHMETIC = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shrui": operator.rshift,
    "divsi": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "select": lambda condition, a, b: a if condition else b,
    **dict.fromkeys(["divui", "floordivsi"], operator.floordiv),
    **dict.fromkeys(["ceildivsi", "ceildivui"], lambda a, b: -(-a // b)),
    **dict.fromkeys(["minsi", "minui"], min),
    **dict.fromkeys(["maxsi", "maxui"], max),
    **dict.fromkeys(["index_cast", "index_castui", "extui", "extsi", "trunci"], int),
    "bitcast": lambda value: int(np.float32(value).view(np.int32)),
}
PREDICATES = [operator.eq, operator.ne] + [operator.lt, operator.le, operator.gt, operator.ge] * 2
WITHOUT_EFFECT = re.compile(
    r"stream\.(timepoint\.(?!await)|resource\.dealloca|yield)|hal\.(.*_type|.*assert)"
)


def code_objects_in(vmfb):
    """Each ends with its section headers."""
    for match in re.finditer(b"\x7fELF\x02\x01\x01\x40", vmfb):
        offset, size, count = struct.unpack_from("<Q10xHH", vmfb, match.start() + 40)
        yield vmfb[match.start() : match.start() + offset + size * count]


def integers(attribute):
    return [each if isinstance(each, int) else each.value for each in attribute]


def groups(op, values):
    values = iter(values)
    return [[next(values) for _ in range(n)] for n in op.attributes["operandSegmentSizes"]]


class Program:
    def __init__(self, source, chip):
        flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={chip}"]
        text = compile_str(source, extra_args=[*flags, "--compile-to=executable-targets"])
        vmfb = compile_str(text, extra_args=[*flags, "--compile-from=executable-targets"])
        self.code_objects = list(code_objects_in(vmfb))
        self.module = ir.Module.parse(text, ir.Context())
        lowering = "builtin.module(lower-affine, symbol-dce)"
        PassManager.parse(lowering, self.module.context).run(self.module.operation)
        self.values, self.launched = {}, []

    def __call__(self, *arguments, results):
        """`results` gives the element type of each."""
        self.launched.clear()
        returned = self.run(self.lookup(["main"]).regions[0], arguments)
        return [
            data.view(t).reshape(shape) for (data, shape), t in zip(returned, results, strict=True)
        ]

    def lookup(self, names):
        op = self.module.operation
        for name in names:
            op = ir.SymbolTable(op)[name].operation
        return op

    def run(self, region, arguments):
        block = region.blocks[0]
        while True:
            self.values.update(zip(block.arguments, arguments, strict=True))
            *body, last = (each.operation for each in block.operations)
            for op in body:
                given = [self.values[value] for value in op.operands]
                self.values.update(zip(op.results, self.step(op, *given), strict=False))
            arguments = [self.values[value] for value in last.operands]
            if last.name == "cf.cond_br":
                side = 0 if arguments[0] else 1
                block, arguments = last.successors[side], groups(last, arguments)[1 + side]
            elif last.name == "cf.br":
                block = last.successors[0]
            else:
                return arguments

    def step(self, op, *given):
        attributes = op.attributes
        match op.name:
            case "arith.constant":
                return [attributes["value"].value]
            case "arith.cmpi":
                return [PREDICATES[attributes["predicate"].value](*given)]
            case name if name.startswith("arith."):
                return [ARITHMETIC[name.removeprefix("arith.")](*given)]
            case "cf.assert":
                assert given[0], attributes["msg"].value
            case "hal.buffer_view.dim":
                return [given[0].shape[attributes["index"].value]]
            case "stream.tensor.import":
                return [given[0].flatten().view(np.uint8)]
            case "stream.tensor.export":
                sizes = iter(given[1:])
                shape = attributes["source_encoding"].value.shape
                return [(given[0], [size if size >= 0 else next(sizes) for size in shape])]
            case "stream.resource.alloca":
                return [np.full(given[0], 0xFF, np.uint8), None]
            case "stream.resource.subview":
                return [given[0][given[2] :][: given[3]]]
            case "stream.timepoint.await" | "util.assume.int":
                return given
            case "stream.cmd.execute":
                self.run(op.regions[0], groups(op, given)[0])
            case "stream.cmd.concurrent" | "stream.cmd.serial":
                self.run(op.regions[0], [])
            case "stream.cmd.fill":
                target, _, offset, length, value = given
                target[offset:][:length].view(f"i{op.operands[4].type.width // 8}")[:] = value
            case "stream.cmd.copy":
                source, _, start, target, _, offset, length = given
                target[offset:][:length] = source[start:][:length]
            case "stream.cmd.dispatch":
                self.dispatch(op, *groups(op, given))
            case name:
                assert WITHOUT_EFFECT.match(name), f"unknown op {name}"
        return [None]

    def dispatch(self, op, workload, words, resources, sizes, offsets, lengths):
        names = op.attributes["entry_points"][0].value
        export = self.lookup(names)
        grid = self.run(export.regions[0], [None, *workload])
        block = integers(export.attributes["workgroup_size"])
        buffers = [r[o:][:n] for r, o, n in zip(resources, offsets, lengths, strict=True)]
        with tempfile.TemporaryDirectory() as folder:
            code = Path(folder, "code.hsaco")
            code.write_bytes(next(c for c in self.code_objects if f"{names[-1]}.kd".encode() in c))
            command = ["ck-run", code, "--device=sim", f"--kernel={names[-1]}"]
            command += ["--grid={},{},{}".format(*grid), "--block={},{},{}".format(*block)]
            for index, buffer in enumerate(buffers):
                np.save(f"{folder}/{index}.npy", buffer)
                command.append(f"--arg={folder}/{index}.npy:{folder}/{index}-after.npy")
            command += [f"--arg=i32={word & 0xFFFFFFFF}" for word in words]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0 and not done.stderr, done.stderr
            for index, access in enumerate(integers(op.attributes["resource_accesses"])):
                if access != 1:  # Not only read.
                    buffers[index][:] = np.load(f"{folder}/{index}-after.npy")
        self.launched.append(names[-1])
