#!/usr/bin/env python3
"""Times matrix products from this compiler, IREE and Triton in the simulator."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness import best_known, summary
from harness.benchmark import Benchmark
from harness.results import IREE, TRITON, TRITON_SPLIT, Outcome, Result, microseconds
from harness.tools import Tools
from harness.workload import Fields, half_type
from peers.problems import Matmul, Problem, Scaled

if TYPE_CHECKING:
    from harness.baselines import Baselines

LARGE_SHARE, OTHER_SHARE, MATRIX_BUSY, PEER_RATIO = 0.92, 0.75, 0.98, 2
AWKWARD_GROUPS = ("skinny", "ragged", "deep")


class Gemm(Benchmark):
    name, title = "gemm", "GEMM"
    notes = "- Triton with split-K is the better of splitting k and not."

    def problem(self, fields: Fields) -> Problem:
        m, n, k = (int(fields[size]) for size in "mnk")
        return Matmul(m, n, k, half_type(fields), half_type(fields), fields["layout"])

    def time_triton(
        self, baselines: Baselines, problem: Problem, effort: str
    ) -> Iterator[tuple[str, Outcome]]:
        from peers.triton_search import Search

        def best(split: bool) -> Outcome | None:
            assert isinstance(problem, Matmul | Scaled)
            units, exhaustive = baselines.compute_units, effort == "exhaustive"
            space = Search(problem, baselines.chip, units, split, exhaustive)
            return baselines.triton(problem, space, effort != "previous")

        whole = best(False)
        assert whole, "the smallest tile fits every shape"
        # The parts are added in f32, which would round integers.
        split = best(True) if problem.dtype != "i8" else None
        yield TRITON, whole
        yield TRITON_SPLIT, min(whole, split or whole, key=microseconds)

    def verdicts(self, results: Sequence[Result]) -> Iterator[summary.Verdict]:
        for group, rows in summary.grouped(results).items():
            yield summary.of_floor(group, rows, LARGE_SHARE if group == "large" else OTHER_SHARE)
            if group == "large" and rows[0].chip in summary.BUSY_CHIPS:
                yield summary.busy(group, rows, MATRIX_BUSY)
        awkward = [result for result in results if result.row.group in AWKWARD_GROUPS]
        for peer in (IREE, TRITON):
            yield from summary.against_peer(", ".join(AWKWARD_GROUPS), awkward, PEER_RATIO, peer)
        yield from summary.common_verdicts(results)

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        beside = "hardware timings to show beside gfx950's"
        parser.add_argument("--best-known", type=Path, metavar="CSV", help=beside)

    def last_sections(self, tools: Tools, options: argparse.Namespace) -> list[str]:
        return [best_known.section(tools, options.best_known)] if options.best_known else []


if __name__ == "__main__":
    Gemm().main(__doc__)
