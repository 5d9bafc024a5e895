#!/usr/bin/env python3
"""Measures how long this compiler, Triton and IREE take to compile a large matmul on this host."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness.markdown import table
from harness.processes import Command, our_passes, run
from harness.tools import BUILD, ToolError
from harness.workload import CHIPS
from peers.compile_timer import PROBLEM
from peers.linalg import source

IN_PROCESS_RATIO, WHOLE_PROCESS_RATIO, MOST_MEGABYTES = 2, 6, 250

NOTES = """\
- In process, ck-mlir's time is the total that `ck-opt --ck-compile --mlir-timing` reports for
  parsing and passes, in a new process. Triton's is `triton.compile` with an empty cache and IREE's
  is its C API's, each after one compilation that is not counted.
- The whole processes are `ck-compile`, Python importing Triton and compiling one config, and the
  native `iree-compile`. Memory is their peak resident size."""

# Run in a child: a process's peak memory counts that of the parent that it was forked from.
PRINT_IREE_COMMAND = """
import sys
from iree.compiler.tools.binaries import find_tool
from peers.with_iree import target_options
print(find_tool("iree-compile"), *target_options(sys.argv[1]), sep="\\n")
"""


@dataclass(frozen=True)
class Cost:
    in_process: float
    whole_process: float
    megabytes: float


def cost(in_process: Sequence[float], whole: Command) -> Cost:
    runs = [run(whole) for _ in in_process]
    seconds = median(each.seconds for each in runs)
    return Cost(median(in_process), seconds, max(each.megabytes for each in runs))


def measure(tools: Path, function: Path, chip: str, repeats: int) -> dict[str, Cost]:
    files: Command = [function, "-o", function.with_suffix(".out")]
    timer = [sys.executable, "-m", "peers.compile_timer"]

    def warmed(peer: str) -> list[float]:
        return list(map(float, run([*timer, peer, chip, str(repeats + 1)]).output.split()))[1:]

    ck_compile: Command = [tools / "ck-compile", *files, f"--target={chip}"]
    iree_compile = run([sys.executable, "-c", PRINT_IREE_COMMAND, chip]).output.splitlines()
    return {
        "ck-mlir": cost([our_passes(tools, function, chip) for _ in range(repeats)], ck_compile),
        "Triton": cost(warmed("triton"), [*timer, "triton", chip, "1"]),
        "IREE": cost(warmed("iree"), [*iree_compile, *files]),
    }


def verdicts(ours: Cost, triton: Cost) -> Iterator[str]:
    def cell(figure: str, met: bool) -> str:
        return f"{figure}, {'met' if met else '**missed**'}"

    inside, whole = triton.in_process / ours.in_process, triton.whole_process / ours.whole_process
    yield cell(f"{inside:.2f}x", inside >= IN_PROCESS_RATIO)
    yield cell(f"{whole:.2f}x", whole >= WHOLE_PROCESS_RATIO)
    yield cell(f"{ours.megabytes:.0f} MB", ours.megabytes < MOST_MEGABYTES)


def report(costs: dict[str, dict[str, Cost]], repeats: int) -> Iterator[str]:
    p = PROBLEM
    yield f"An {p.dtype} matmul of {p.m}x{p.n}x{p.k}. Times are measured, as medians of {repeats}."
    yield table(
        ["Chip", "Compiler", "In process, s", "Whole process, s", "Peak memory, MB"],
        (
            [chip, name, f"{c.in_process:.3f}", f"{c.whole_process:.3f}", f"{c.megabytes:.0f}"]
            for chip, by_compiler in costs.items()
            for name, c in by_compiler.items()
        ),
    )
    heads = ["Chip", f"{IN_PROCESS_RATIO}x Triton in process"]
    heads += [f"{WHOLE_PROCESS_RATIO}x Triton as a whole process", f"Under {MOST_MEGABYTES} MB"]
    yield table(heads, ([chip, *verdicts(c["ck-mlir"], c["Triton"])] for chip, c in costs.items()))
    yield NOTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chips", nargs="+", default=CHIPS, metavar="CHIP")
    parser.add_argument("--repeats", type=int, default=5, metavar="N")
    parser.add_argument("--tools", type=Path, default=BUILD / "bin", metavar="DIR")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    with tempfile.TemporaryDirectory() as folder:
        function = Path(folder, "matmul.mlir")
        function.write_text(source(PROBLEM))
        costs = {
            chip: measure(options.tools, function, chip, options.repeats) for chip in options.chips
        }
    print(*report(costs, options.repeats), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ToolError) as error:
        sys.exit(f"compile_time.py: error: {error}")
