#!/usr/bin/env python3
"""Times attention from this compiler, IREE and Triton in the simulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from harness import summary
from harness.benchmark import Benchmark
from harness.results import IREE, TRITON, Outcome, Result
from harness.workload import Fields, half_type
from peers.problems import Attention, Problem

if TYPE_CHECKING:
    from harness.baselines import Baselines

MATRIX_BUSY, PREFILL_RATIO, PREFILL_HEAD = 0.85, 1.3, 128
CAUSAL_COST, CAUSAL_LENGTH = 0.55, 8192
DECODE_SHARE, RDNA_RATIO, COMPILE_RATIO = 0.8, 1.5, 2
SIZES = ("batch", "heads", "kv_heads", "queries", "keys", "head_qk", "head_v")


class Flash(Benchmark):
    name, title = "attention", "Attention"
    notes = """\
- A problem reads: batch x heads / heads of k and v, queries x keys, head size. The floor counts
  only the scores that are not masked.
- ck-mlir gets decomposed linalg. IREE gets its own attention op, at the better of O0 and O3.
- Compile times are in process, and Triton's is that of its best config alone."""
    yardstick_name = "Without the mask"
    compile_rival = TRITON

    def problem(self, fields: Fields) -> Attention:
        batch, heads, kv_heads, m, n, qk, v = (int(fields[size]) for size in SIZES)
        causal = bool(int(fields["causal"]))
        return Attention(batch, heads, kv_heads, m, n, qk, v, half_type(fields), causal)

    def yardstick(self, problem: Problem) -> Attention | None:
        assert isinstance(problem, Attention)
        compared = problem.causal and problem.queries == CAUSAL_LENGTH
        return replace(problem, causal=False) if compared else None

    def time_triton(
        self, baselines: Baselines, problem: Problem, effort: str
    ) -> Iterator[tuple[str, Outcome]]:
        from peers.flash import FlashSearch

        assert isinstance(problem, Attention)
        space = FlashSearch(
            problem, baselines.chip, baselines.compute_units, effort == "exhaustive"
        )
        best = baselines.triton(problem, space, effort != "previous")
        assert best
        yield TRITON, best

    def verdicts(self, results: Sequence[Result]) -> Iterator[summary.Verdict]:
        groups, cdna = summary.grouped(results), results[0].chip in summary.BUSY_CHIPS
        prefill = groups.get("prefill", [])
        prefill = [r for r in prefill if cast(Attention, r.row.problem).head_qk == PREFILL_HEAD]
        if prefill and cdna:
            label = f"prefill at head size {PREFILL_HEAD}"
            yield summary.busy(label, prefill, MATRIX_BUSY)
            yield from summary.against_peer(label, prefill, PREFILL_RATIO, TRITON)
        target = f"causal in {CAUSAL_COST:.0%} of the unmasked time at {CAUSAL_LENGTH} tokens"
        yield from summary.against_yardstick(target, results, CAUSAL_COST)
        if "decode" in groups:
            yield summary.of_floor("decode", groups["decode"], DECODE_SHARE)
        if not cdna:
            yield from summary.against_peer("all rows", results, RDNA_RATIO, IREE, TRITON)
        yield from summary.compiling("all rows", results, TRITON, COMPILE_RATIO)
        yield from summary.common_verdicts(results)


if __name__ == "__main__":
    Flash().main(__doc__)
