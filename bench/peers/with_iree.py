"""Compiles linalg with IREE, and reads the launch out of the IR that it leaves."""

# mypy: disable-error-code="import-untyped,import-not-found"

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from iree.compiler import CompilerToolError, compile_str

from peers.kernel import PeerError, PeerKernel
from peers.problems import Convolution, Matmul

FUNCTION = """
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant dense<{zero}> : {sum}
  %sum = {operation} ins(%a, %b : {a}, {b}) outs(%zero : {sum}) -> {sum}
  {finish} : {c}
}}
"""


def tensor(shape: Sequence[int], dtype: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{dtype}>"


def source(problem: Matmul | Convolution) -> str:
    """The problem as a function of linalg on tensors."""
    shape: Sequence[int]
    if isinstance(problem, Matmul):
        shape = (problem.m, problem.n)
        left = "k, m" if problem.layout[0] == "t" else "m, k"
        right = "n, k" if problem.layout[1] == "t" else "k, n"
        maps = ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in (left, right, "m, n"))
        operation = f"linalg.matmul indexing_maps = [{maps}]"
    else:
        shape = problem.c_shape
        strides = f"dense<{problem.stride}> : tensor<2xi64>"
        operation = f"linalg.conv_2d_nhwc_hwcf {{strides = {strides}}}"

    integer = problem.dtype.startswith("i")
    total = tensor(shape, "i32" if integer else "f32")
    result = tensor(shape, problem.result)
    narrow = f"%c = arith.truncf %sum : {total} to {result}\n  return %c"
    return FUNCTION.format(
        a=tensor(problem.a_shape, problem.dtype),
        b=tensor(problem.b_shape, problem.dtype),
        c=result,
        sum=total,
        zero="0" if integer else "0.0",
        operation=operation,
        finish="return %sum" if total == result else narrow,
    )


def read_launch(ir: str, code_object: bytes) -> PeerKernel:
    """`ir` is at the stage where executables have been translated for their target."""
    exports = re.findall(
        r"hal\.executable\.export public @(\w+)(.*?)hal\.return ([^:]+):"
        r".*?workgroup_size = \[(.*?)\]",
        ir,
        re.DOTALL,
    )
    if len(exports) != 1 or ir.count("stream.cmd.dispatch") != 1:
        raise PeerError(f"IREE made {ir.count('stream.cmd.dispatch')} dispatches, not one")
    name, counting, returned, size = exports[0]
    constants = dict(re.findall(r"(%\w+) = arith\.constant (\d+)", counting))
    x, y, z = (int(constants[value.strip()]) for value in returned.split(","))
    width, height, depth = map(int, re.findall(r"\d+", size))

    # A binding names an argument of the enclosing region, whose arguments are a, b and c in order.
    region = re.findall(r"as (%arg\d+): !stream\.resource", ir)
    bindings = re.findall(r"^\s*(?:ro|wo|rw) (%arg\d+)\[", ir, re.MULTILINE)
    if len(region) != 3:
        raise PeerError(f"IREE's kernel takes {len(region)} buffers, not three")
    arguments = tuple("abc"[region.index(binding)] for binding in bindings)
    return PeerKernel(code_object, name, (x, y, z), (width, height, depth), 0, arguments)


def compile_problem(
    problem: Matmul | Convolution, chip: str, options: Sequence[str] = ()
) -> PeerKernel:
    """The arrays are a, b and c. `options` go to iree-compile."""
    common = ["--iree-hal-target-device=hip", f"--iree-rocm-target={chip}", *options]
    with tempfile.TemporaryDirectory() as folder:
        try:
            ir = compile_str(
                source(problem), extra_args=[*common, "--compile-to=executable-targets"]
            )
            compile_str(
                ir,
                extra_args=[
                    *common,
                    "--compile-from=executable-targets",
                    f"--iree-hal-dump-executable-binaries-to={folder}",
                ],
            )
        except CompilerToolError as error:
            raise PeerError(str(error)) from error
        return read_launch(ir.decode(), next(Path(folder).glob("*.hsaco")).read_bytes())
