"""Compiles and times with this project's tools."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from harness.results import Failure, Outcome, Timing
from peers.function import sum_type
from peers.kernel import PeerKernel
from peers.linalg import source
from peers.problems import Matmul, Problem

BUILD = Path(__file__).resolve().parents[2] / "build"
LAUNCH_MICROSECONDS = 2.5


class ToolError(Exception):
    pass


def first_error(text: str) -> str:
    lines = text.strip().splitlines() or ["no message"]
    errors = (line.partition("error: ")[2] for line in lines if "error: " in line)
    return next(errors, "; ".join(lines[:2]))


def read_profile(profile: Any) -> Timing:
    longest = max(profile["kernels"], key=lambda kernel: kernel["microseconds"])
    busy = longest.get("main_loop", {}).get("matrix_busy")
    # The profile's own floor is that of the kernels as compiled, with a launch for each.
    floor = longest.get("floor_microseconds")
    return Timing(profile["microseconds"], floor, busy, gigahertz=longest["gigahertz"])


@dataclass(frozen=True)
class Tools:
    folder: Path

    def run(self, tool: str, *arguments: str | Path, text: str | None = None) -> str:
        command = [self.folder / tool, *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if done.returncode:
            raise ToolError(f"{tool} (status {done.returncode}): {first_error(done.stderr)}")
        return done.stdout

    def profile(self, code_object: Path, *options: str) -> Timing:
        options = ("--device=sim", "--sim-threads=1", "--profile=json", *options)
        return read_profile(json.loads(self.run("ck-run", code_object, *options)))

    def compute_units(self, chip: str) -> int:
        text = source(Matmul(16, 16, 16))
        plan = self.run("ck-compile", "-", f"--target={chip}", "--emit=plan", "-o", "-", text=text)
        return int(json.loads(plan)["compute_units"])

    def compile_and_time(
        self, problem: Problem, chip: str, options: Sequence[str] = (), tuned: bool = False
    ) -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            function, configs, code = (Path(folder, n) for n in ("in.mlir", "configs", "out.hsaco"))
            function.write_text(source(problem))
            options = [f"--target={chip}", *options]
            if tuned:
                self.run("ck-tune", function, *options, "--device=sim", "-o", configs)
                options += [f"--configs={configs}"]
            self.run("ck-compile", function, *options, "-o", code)
            return self.profile(code)

    def time_ours(
        self, problem: Problem, chip: str, options: Sequence[str] = (), tuned: bool = False
    ) -> Outcome:
        try:
            timing = self.compile_and_time(problem, chip, options, tuned)
            cycles = problem.operations / operations_per_cycle(self, chip, problem.dtype)
            memory = problem.compulsory_bytes / bytes_per_microsecond(self, chip)
        except ToolError as error:
            return Failure(str(error))
        floor = LAUNCH_MICROSECONDS + max(cycles / timing.gigahertz / 1e3, memory)
        return replace(timing, floor=floor)

    def time_kernel(self, kernel: PeerKernel, sizes: Mapping[str, int], warm: bool) -> Timing:
        """`sizes` has each array's bytes. A `warm` kernel reads what the one before it wrote."""
        options = kernel.launch_options({name: f"zeros={size}" for name, size in sizes.items()})
        if warm:
            # A raw launch finds nothing in the caches. This leaves the last-level cache's limit.
            options += ["--sim-figure=dram-bandwidth=1e6"]
        with tempfile.NamedTemporaryFile(suffix=".hsaco") as code:
            Path(code.name).write_bytes(kernel.code_object)
            return self.profile(Path(code.name), *options)


# A chip's limits are read off the floors of products that are bound by one of them.
@cache
def operations_per_cycle(tools: Tools, chip: str, dtype: str) -> float:
    probe = Matmul(4096, 4096, 4096, dtype, sum_type(dtype))
    timing = tools.compile_and_time(probe, chip)
    assert timing.floor
    return probe.operations / ((timing.floor - LAUNCH_MICROSECONDS) * timing.gigahertz * 1e3)


@cache
def bytes_per_microsecond(tools: Tools, chip: str) -> float:
    probe = Matmul(1024, 1024, 16)
    timing = tools.compile_and_time(probe, chip)
    assert timing.floor
    return probe.compulsory_bytes / (timing.floor - LAUNCH_MICROSECONDS)
