"""Compiles linalg with IREE, and reads the launches out of the IR that it leaves."""

# mypy: disable-error-code="import-untyped,import-not-found"

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from iree.compiler import CompilerToolError, compile_str

from peers.kernel import PeerError, PeerKernel, PeerProgram, Scalar
from peers.linalg import source
from peers.problems import Convolution, Matmul


def target_options(chip: str) -> list[str]:
    return ["--iree-hal-target-device=hip", f"--iree-rocm-target={chip}"]


def read_exports(ir: str, code_objects: Sequence[bytes]) -> dict[str, PeerKernel]:
    """Each kernel by name, without its arguments."""
    kernels = {}
    for name, counting, returned, size in re.findall(
        r"hal\.executable\.export public @(\w+)(.*?)hal\.return ([^:]+):"
        r".*?workgroup_size = \[(.*?)\]",
        ir,
        re.DOTALL,
    ):
        constants = dict(re.findall(r"(%\w+) = arith\.constant (\d+)", counting))
        x, y, z = (int(constants[value.strip()]) for value in returned.split(","))
        width, height, depth = map(int, re.findall(r"\d+", size))
        code_object = next(each for each in code_objects if f"{name}.kd".encode() in each)
        kernels[name] = PeerKernel(code_object, name, (x, y, z), (width, height, depth), 0, ())
    return kernels


def read_program(ir: str, code_objects: Sequence[bytes]) -> PeerProgram:
    """`ir` is at the stage where executables have been translated for their target."""
    host = ir[ir.index("util.func public @main") :]
    commands = set(re.findall(r"stream\.cmd\.(\w+)", host))
    if others := commands - {"execute", "concurrent", "dispatch"}:
        raise PeerError(f"IREE uses commands that are not kernels: {', '.join(sorted(others))}")
    constants = dict(re.findall(r"(%\w+) = arith\.constant (\d+)", host))

    # The commands' region captures a, b and c in that order, as external resources.
    arrays, temporaries, external = {}, {}, iter("abc")
    for value, kind, size in re.findall(r"as (%arg\d+): !stream\.resource<(\w+)>\{(%\w+)\}", host):
        arrays[value] = next(external) if kind == "external" else value
        if kind != "external":
            temporaries[value] = int(constants[size])

    exports = read_exports(ir, code_objects)
    kernels = []
    for name, operands, bindings in re.findall(
        r"stream\.cmd\.dispatch \S*@(\w+)(?:\((.*?) :.*?\))? \{$(.*?)^\s*\}",
        host,
        re.DOTALL | re.MULTILINE,
    ):
        buffers = [arrays[each] for each in re.findall(r"(?:ro|wo|rw) (%arg\d+)\[", bindings)]
        scalars = [Scalar("i32", int(constants[each])) for each in re.findall(r"%\w+", operands)]
        kernels.append(replace(exports[name], arguments=(*buffers, *scalars)))
    if len(kernels) != host.count("stream.cmd.dispatch"):
        raise PeerError("one of IREE's dispatches has an unknown form")
    return PeerProgram(tuple(kernels), temporaries)


def compile_program(
    problem: Matmul | Convolution, chip: str, options: Sequence[str] = ()
) -> PeerProgram:
    """The arrays are a, b and c. `options` go to iree-compile."""
    common = [*target_options(chip), *options]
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
        code_objects = [path.read_bytes() for path in Path(folder).glob("*.hsaco")]
    return read_program(ir.decode(), code_objects)


def compile_problem(
    problem: Matmul | Convolution, chip: str, options: Sequence[str] = ()
) -> PeerKernel:
    """As `compile_program`, for a problem that takes one kernel."""
    kernels = compile_program(problem, chip, options).kernels
    if len(kernels) != 1:
        raise PeerError(f"IREE made {len(kernels)} dispatches, not one")
    return kernels[0]
