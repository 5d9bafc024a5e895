#!/usr/bin/env python3
"""Times convolutions and their gradients from this compiler and IREE in the simulator."""

from collections.abc import Iterator, Sequence

from harness import summary
from harness.benchmark import Benchmark
from harness.results import IREE, Result
from harness.workload import Fields, half_type
from peers.problems import Convolution, Matmul, Problem

SHARE, OVER_GEMM, PEER_RATIO, COMPILE_RATIO = 0.75, 1.1, 2, 3
SIZES = ("batch", "height", "width", "channels", "filters", "window", "stride", "pad")


class Conv(Benchmark):
    name, title = "conv", "Convolution"
    notes = """\
- The floor counts neither a data gradient's inserted zeros nor pixels that no window covers.
- IREE's time is the best of its defaults and iree-turbine's flags, with padding fused or not.
  Where its runtime zeroes a buffer, that is given its floor.
- Compile times are of whole processes."""
    peers = ("iree",)
    yardstick_name = "Its GEMM of that size"
    compile_rival = IREE

    def problem(self, fields: Fields) -> Convolution:
        n, h, w, c, f, window, stride, pad = (int(fields[size]) for size in SIZES)
        dtype, layout, direction = half_type(fields), fields["layout"], fields["direction"]
        return Convolution(n, h, w, c, f, window, stride, pad, dtype, dtype, layout, direction)

    def yardstick(self, problem: Problem) -> Matmul | None:
        assert isinstance(problem, Convolution)
        kind = (problem.layout, problem.window, problem.direction)
        return problem.matmul if kind == ("nhwc", 3, "forward") else None

    def verdicts(self, results: Sequence[Result]) -> Iterator[summary.Verdict]:
        for group, rows in summary.grouped(results).items():
            yield summary.of_floor(group, rows, SHARE)
            target = f"{group}: channels-last 3x3 in {OVER_GEMM:.0%} of our GEMM's time"
            yield from summary.against_yardstick(target, rows, OVER_GEMM)
            yield from summary.against_peer(group, rows, PEER_RATIO, IREE)
            yield from summary.compiling(group, rows, IREE, COMPILE_RATIO)
        yield from summary.common_verdicts(results)


if __name__ == "__main__":
    Conv().main(__doc__)
