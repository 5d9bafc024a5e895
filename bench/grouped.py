#!/usr/bin/env python3
"""Times grouped matrix products in the simulator, beside one product of the same work."""

from collections.abc import Iterator, Sequence

from harness import summary
from harness.benchmark import Benchmark
from harness.results import Result
from harness.workload import Fields, half_type
from peers.problems import Grouped, Matmul, Problem

OVER_GEMM = 1.1


class GroupedGemm(Benchmark):
    name, title = "grouped", "Grouped GEMM"
    notes = "- The one GEMM has a single right operand, and so reads less."
    peers = ()
    yardstick_name = "One GEMM of that size"

    def problem(self, fields: Fields) -> Grouped:
        rows = tuple(map(int, fields["rows"].split()))
        return Grouped(sum(rows), int(fields["n"]), int(fields["k"]), rows, half_type(fields))

    def yardstick(self, problem: Problem) -> Matmul:
        assert isinstance(problem, Grouped)
        return Matmul(problem.m, problem.n, problem.k, problem.dtype, problem.dtype)

    def verdicts(self, results: Sequence[Result]) -> Iterator[summary.Verdict]:
        for group, rows in summary.grouped(results).items():
            target = f"{group}: in {OVER_GEMM:.0%} of one GEMM's time"
            yield from summary.against_yardstick(target, rows, OVER_GEMM)


if __name__ == "__main__":
    GroupedGemm().main(__doc__)
