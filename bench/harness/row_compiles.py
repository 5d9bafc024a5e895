"""Measures the seconds that this project and a peer take to compile one row."""

# mypy: disable-error-code="import-untyped,import-not-found"

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from iree.compiler.tools.binaries import find_tool

from harness.baselines import Baselines, build_with_triton
from harness.processes import Command, our_passes, run
from harness.results import IREE
from peers.compile_timer import uncached
from peers.linalg import source
from peers.problems import Problem
from peers.with_iree import best_options, target_options

REPEATS = 3


def typical(measure: Callable[[], float]) -> float:
    return median(measure() for _ in range(REPEATS))


def compile_seconds(baselines: Baselines, problem: Problem, peer: str) -> tuple[float, float]:
    """Beside IREE, whole processes. Beside Triton, in process, and for its best config alone."""
    tools, chip = baselines.tools.folder, baselines.chip
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.mlir"), Path(folder, "theirs.mlir")
        ours.write_text(source(problem))
        if peer != IREE:
            config = baselines.winners[problem]
            triton = typical(lambda: uncached(lambda: build_with_triton(problem, chip, config)))
            return typical(lambda: our_passes(tools, ours, chip)), triton

        def whole(command: Command) -> float:
            return typical(lambda: run([*command, "-o", Path(folder, "out")]).seconds)

        theirs.write_text(source(problem, for_iree=True))
        options = [*target_options(chip), *best_options(problem, chip)]
        iree = whole([find_tool("iree-compile"), theirs, *options])
        return whole([tools / "ck-compile", ours, f"--target={chip}"]), iree
