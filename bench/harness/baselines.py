"""Times the peers on one chip, keeping their code objects and their times on disk."""

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from harness.cache import Cache, digest
from harness.results import Failure, Outcome, Timing, microseconds
from harness.tools import LAUNCH_MICROSECONDS, ToolError, Tools, bytes_per_microsecond, first_error
from peers import (
    flash,
    flash_kernels,
    scaled,
    scaled_kernels,
    triton_kernels,
    triton_search,
    with_iree,
    with_triton,
)
from peers.kernel import PeerError, PeerKernel, PeerProgram
from peers.linalg import source
from peers.problems import Attention, Matmul, Problem, Scaled
from peers.triton_search import Config, Space, best_config
from peers.with_triton import Tuning

#: Bound by arithmetic, by bandwidth, by latency and by stores.
PROBES = [
    (Matmul(8192, 8192, 4096), Config(Tuning(128, 128, 32, 8))),
    (Matmul(16, 16384, 8192), Config(Tuning(16, 64, 128))),
    (Matmul(256, 256, 8192, layout="tn"), Config(Tuning(64, 64, 64), 8)),
    (Matmul(3000, 3000, 77), Config(Tuning(64, 64, 32))),
]


@cache
def identity(package: str, *modules: ModuleType) -> str:
    return digest((version(package), [inspect.getsource(module) for module in modules]))


def triton_identity(problem: Problem, *modules: ModuleType) -> str:
    own = {Attention: (flash_kernels, flash), Scaled: (scaled_kernels, scaled)}.get(
        type(problem), ()
    )
    return identity("triton", triton_kernels, with_triton, *own, *modules)


def build_with_triton(problem: Problem, chip: str, config: Config) -> PeerProgram:
    if isinstance(problem, Attention):
        return flash.attention_program(problem, chip, config.tuning, config.splits)
    if isinstance(problem, Scaled):
        return scaled.scaled_program(problem, chip, config.tuning, config.splits)
    assert isinstance(problem, Matmul)
    return with_triton.matmul_program(problem, chip, config.tuning, config.splits)


class Baselines:
    def __init__(self, tools: Tools, chip: str, folder: Path) -> None:
        self.tools, self.chip = tools, chip
        self.programs, self.times = Cache(folder / "programs"), Cache(folder / "times")
        self.choices = Cache(folder / "choices")
        # Triton's own cache lets shapes with the same alignments share a kernel.
        os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")
        os.environ["TRITON_STORE_BINARY_ONLY"] = "1"
        #: Of the last search for each problem.
        self.winners: dict[Problem, Config] = {}
        self.compute_units = tools.compute_units(chip)

        # ck-run changes with every change to the compiler, so its timing model is known by what
        # it predicts.
        self.model: str | None = None
        probed = [self.time(each, self.triton_program(each, config)) for each, config in PROBES]
        probed += [self.iree(PROBES[0][0])]
        self.model = digest(probed)

    def program(self, key: object, build: Callable[[], PeerProgram]) -> PeerProgram | Failure:
        def attempt() -> PeerProgram | Failure:
            try:
                return build()
            except PeerError as error:
                return Failure(first_error(str(error)))

        return self.programs.remember((self.chip, key), attempt)

    def triton_program(self, problem: Problem, config: Config) -> PeerProgram | Failure:
        key = (triton_identity(problem), problem, config)
        return self.program(key, lambda: build_with_triton(problem, self.chip, config))

    def time_kernel(self, kernel: PeerKernel, sizes: dict[str, int], warm: bool) -> Timing:
        if self.model is None:
            return self.tools.time_kernel(kernel, sizes, warm)
        launch = kernel.launch_options({name: str(size) for name, size in sizes.items()})
        key = (self.model, digest(kernel.code_object), launch, warm)
        return self.times.remember(key, lambda: self.tools.time_kernel(kernel, sizes, warm))

    def time(self, problem: Problem, program: PeerProgram | Failure) -> Outcome:
        if isinstance(program, Failure):
            return program
        sizes = {name: each.bytes for name, each in problem.arrays.items()}
        inputs = set(list(sizes)[:-1])
        # The runtime's fills have no code to time, so they are given their floor.
        bandwidth = bytes_per_microsecond(self.tools, self.chip)
        total = sum(LAUNCH_MICROSECONDS + size / bandwidth for _, size in program.zeroed)
        for index, kernel in enumerate(program.kernels):
            warm = index > 0 and not inputs & set(kernel.arguments)
            try:
                total += self.time_kernel(
                    kernel, {**sizes, **program.temporaries}, warm
                ).microseconds
            except ToolError as error:
                return Failure(str(error))
        return Timing(total)

    def iree(self, problem: Problem) -> Outcome:
        """The best of its defaults and the flags that are documented for the kind of problem."""

        def time(options: tuple[str, ...]) -> Outcome:
            program = self.program(
                (
                    identity("iree-base-compiler", with_iree),
                    source(problem, for_iree=True),
                    options,
                ),
                lambda: with_iree.compile_program(problem, self.chip, options),
            )
            return self.time(problem, program)

        return min(map(time, with_iree.option_choices(problem, self.chip)), key=microseconds)

    def triton(self, problem: Problem, space: Space, search_again: bool) -> Outcome | None:
        """None if `space` is empty."""

        @cache
        def time(config: Config) -> Outcome:
            outcome = self.time(problem, self.triton_program(problem, config))
            return replace(outcome, config=str(config)) if isinstance(outcome, Timing) else outcome

        best = self.choices.remember(
            (triton_identity(problem, triton_search), space),
            lambda: best_config(space, lambda config: microseconds(time(config))),
            refresh=search_again,
        )
        if best is None:
            return None
        self.winners[problem] = best
        return time(best)
