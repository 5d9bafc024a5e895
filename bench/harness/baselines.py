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
from harness.tools import ToolError, Tools, first_error
from peers import linalg, triton_kernels, triton_search, with_iree, with_triton
from peers.kernel import PeerError, PeerKernel, PeerProgram
from peers.problems import Matmul
from peers.triton_search import Config, Search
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


class Baselines:
    def __init__(self, tools: Tools, chip: str, folder: Path) -> None:
        self.tools, self.chip = tools, chip
        self.programs, self.times = Cache(folder / "programs"), Cache(folder / "times")
        self.choices = Cache(folder / "choices")
        # Triton's own cache lets shapes with the same alignments share a kernel.
        os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")
        os.environ["TRITON_STORE_BINARY_ONLY"] = "1"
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

    def triton_program(self, problem: Matmul, config: Config) -> PeerProgram | Failure:
        return self.program(
            (identity("triton", triton_kernels, with_triton), problem, config),
            lambda: with_triton.matmul_program(problem, self.chip, config.tuning, config.splits),
        )

    def time_kernel(self, kernel: PeerKernel, sizes: dict[str, int], warm: bool) -> Timing:
        if self.model is None:
            return self.tools.time_kernel(kernel, sizes, warm)
        launch = kernel.launch_options({name: str(size) for name, size in sizes.items()})
        key = (self.model, digest(kernel.code_object), launch, warm)
        return self.times.remember(key, lambda: self.tools.time_kernel(kernel, sizes, warm))

    def time(self, problem: Matmul, program: PeerProgram | Failure) -> Outcome:
        if isinstance(program, Failure):
            return program
        m, n, k = problem.m, problem.n, problem.k
        sizes = {"a": 2 * m * k, "b": 2 * k * n, "c": 2 * m * n, **program.temporaries}
        total = 0.0
        for index, kernel in enumerate(program.kernels):
            warm = index > 0 and not {"a", "b"} & set(kernel.arguments)
            try:
                total += self.time_kernel(kernel, sizes, warm).microseconds
            except ToolError as error:
                return Failure(str(error))
        return Timing(total)

    def iree(self, problem: Matmul) -> Outcome:
        program = self.program(
            (identity("iree-base-compiler", linalg, with_iree), problem),
            lambda: with_iree.compile_program(problem, self.chip),
        )
        return self.time(problem, program)

    def triton(self, problem: Matmul, split: bool, effort: str) -> Outcome | None:
        """None if k is not worth splitting. `effort` is the value of --triton-search."""

        @cache
        def time(config: Config) -> Outcome:
            outcome = self.time(problem, self.triton_program(problem, config))
            return replace(outcome, config=str(config)) if isinstance(outcome, Timing) else outcome

        search = Search(problem, self.chip, self.compute_units, split, effort == "exhaustive")
        best = self.choices.remember(
            (identity("triton", triton_kernels, with_triton, triton_search), search),
            lambda: search.best(lambda config: microseconds(time(config))),
            refresh=effort != "previous",
        )
        return time(best) if best else None
