#!/usr/bin/env python3
"""Kernel count, modelled time and compile time of three models in f16, beside IREE.

It needs the Python package, with its extra for PyTorch.
"""

# mypy: disable-error-code="import-untyped,no-untyped-call"

import argparse
import dataclasses
import functools
import re
import resource
import runpy
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from iree.compiler.tools.binaries import find_tool
from torch_mlir import fx
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

import ck_mlir.torch
from harness.markdown import table
from harness.tools import BUILD, Tools
from peers.kernel import Scalar
from peers.with_iree import read_exports, target_options

MODELS = runpy.run_path(str(Path(__file__).parents[1] / "examples/pytorch_models.py"))


@dataclasses.dataclass
class Figures:
    launches: int
    microseconds: float
    compile_seconds: float


def models() -> Iterator[tuple[str, torch.nn.Module, tuple[torch.Tensor, ...]]]:
    """Without data, which neither compiler looks at."""
    empty = functools.partial(torch.empty, dtype=torch.half, device="meta")
    for name, make, inputs in [
        ("ResNet-18, 8 images", "ResNet18", [empty(8, 3, 224, 224)]),
        ("GPT-2, 1,024 tokens", "GPT2", [empty(1, 1024).long()]),
        (
            "Llama layer, 2,048 tokens",
            "LlamaLayer",
            [empty(1, 2048, 4096), empty(2048, 128), empty(2048, 128)],
        ),
    ]:
        with torch.device("meta"):
            model = MODELS[make]().half().eval()
        yield name, model, tuple(inputs)


def processor_seconds(*command: str | Path) -> float:
    """Of all the threads of a process, so the count of cores does not matter."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def ours(
    model: torch.nn.Module, inputs: Sequence[Any], chip: str, tools: Tools, folder: Path
) -> Figures:
    source, code = folder / "model.mlir", folder / "model.hsaco"
    compiled = ck_mlir.torch.compile(model, inputs, target=chip, device="sim")
    assert compiled.program
    source.write_text(compiled.mlir)
    seconds = processor_seconds(tools.folder / "ck-compile", source, "--target", chip, "-o", code)
    profile = compiled.program.profile()
    return Figures(len(profile["kernels"]), profile["microseconds"], seconds)


def iree(
    model: torch.nn.Module, inputs: Sequence[Any], chip: str, tools: Tools, folder: Path
) -> Figures:
    """It starts from the torch dialect, where attention is one op, and is timed from linalg."""
    kept = {op: how for op, how in get_decomposition_table().items() if "attention" not in str(op)}
    with torch.no_grad():
        graph = torch.export.export(model, tuple(inputs)).run_decompositions(kept).graph_module
    source, linalg = folder / "torch.mlir", folder / "linalg.mlir"
    source.write_text(str(fx.stateless_fx_import(graph)))
    command = [find_tool("iree-compile"), *target_options(chip), "--iree-opt-level=O3"]
    subprocess.run([*command, source, "--compile-to=input", "-o", linalg], check=True)
    linalg.write_text(linalg.read_text().replace("$", "_"))
    seconds = processor_seconds(
        *(*command, linalg, "--compile-from=input", "-o", folder / "model.vmfb"),
        f"--dump-compilation-phases-to={folder}",
        f"--iree-hal-dump-executable-binaries-to={folder}/iree",
    )
    (late,) = folder.glob("*.executable-targets.mlir")
    times = list(time_dispatches(late.read_text(), list(folder.glob("iree/*.hsaco")), tools))
    return Figures(len(times), sum(times), seconds)


def time_dispatches(ir: str, code_objects: Sequence[Path], tools: Tools) -> Iterator[float]:
    exports = read_exports(ir, [path.read_bytes() for path in code_objects])
    host = ir[ir.index("util.func public @main") :]
    constants = {
        name: int(n) for name, n in re.findall(r"(%[\w-]+) = arith\.constant (-?\d+)", host)
    }
    known: dict[str, float] = {}
    pattern = r"stream\.cmd\.dispatch \S*@(\w+)(?:\((.*?) :.*?\))? \{$(.*?)^\s*\}"
    for name, operands, bindings in re.findall(pattern, host, re.DOTALL | re.MULTILINE):
        if name not in known:
            lengths = re.findall(r" for (%\w+)\]", bindings)
            sizes = {str(place): constants[length] for place, length in enumerate(lengths)}
            words = [Scalar("i32", constants[each]) for each in re.findall(r"%[\w-]+", operands)]
            kernel = dataclasses.replace(exports[name], arguments=(*sizes, *words))
            known[name] = tools.time_kernel(kernel, sizes, warm=True).microseconds
        yield known[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chips", nargs="+", default=["gfx942", "gfx1201"])
    parser.add_argument("--tools", type=Path, default=BUILD / "bin")
    options = parser.parse_args()
    rows = []
    for name, model, inputs in models():
        for chip in options.chips:
            with tempfile.TemporaryDirectory() as folder:
                a, b = (
                    f(model, inputs, chip, Tools(options.tools), Path(folder)) for f in (ours, iree)
                )
            speed, compiling = (
                b.microseconds / a.microseconds,
                b.compile_seconds / a.compile_seconds,
            )
            rows.append(
                [
                    *(name, chip, f"{a.launches} / {b.launches}"),
                    f"{a.microseconds:,.0f} / {b.microseconds:,.0f} ({speed:.2f}x)",
                    f"{a.compile_seconds:.2f} / {b.compile_seconds:.1f} ({compiling:.0f}x)",
                ]
            )
    print(table(["Model", "Chip", "Launches", "Modelled microseconds", "Seconds to compile"], rows))


if __name__ == "__main__":
    main()
