#!/usr/bin/env python3
"""Times matrix products from this compiler, IREE and Triton in the simulator.

Prints the summary, and writes it with a table of every row to gemm.md, beside a plot. The status is
1 if this compiler fails a row; a missed target does not change it.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness import best_known, report
from harness.plot import plot
from harness.results import (
    IREE,
    OURS,
    TRITON,
    TRITON_SPLIT,
    TUNED,
    Outcome,
    Result,
    microseconds,
)
from harness.tools import BUILD, ToolError, Tools
from harness.workload import CHIPS, Row, read_workload

if TYPE_CHECKING:
    from harness.baselines import Baselines

WORKLOAD = Path(__file__).parent / "workloads/gemm.csv"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workload", type=Path, default=WORKLOAD, metavar="CSV")
    add("--chips", nargs="+", default=CHIPS, metavar="CHIP")
    add("--classes", nargs="+", metavar="CLASS", help="default: all of the workload's")
    add(
        "--peers",
        nargs="*",
        choices=["iree", "triton"],
        default=["iree", "triton"],
        help="the other compilers to run; with no value, none",
    )
    add(
        "--triton-search",
        choices=["pruned", "exhaustive", "previous"],
        default="pruned",
        help="exhaustive tries every tile; previous only times the last search's winners again",
    )
    add("--tuned", action="store_true", help="add the configs that ck-tune finds")
    add("--best-known", type=Path, metavar="CSV", help="hardware timings to show beside gfx950's")
    add("--tools", type=Path, default=BUILD / "bin", metavar="DIR", help="where ck-run is")
    add("--cache", type=Path, default=BUILD / "bench/cache", metavar="DIR")
    add("--output", type=Path, default=BUILD / "bench", metavar="DIR")
    return parser.parse_args()


def choose_rows(options: argparse.Namespace) -> list[Row]:
    rows = read_workload(options.workload)
    known = dict.fromkeys(row.group for row in rows)
    for group in options.classes or []:
        if group not in known:
            raise ValueError(f"the workload has no class '{group}'; it has {', '.join(known)}")
    return [row for row in rows if row.group in (options.classes or known)]


def time_peers(
    baselines: Baselines, row: Row, options: argparse.Namespace
) -> Iterator[tuple[str, Outcome]]:
    if "iree" in options.peers:
        yield IREE, baselines.iree(row.problem)
    if "triton" in options.peers:
        whole = baselines.triton(row.problem, False, options.triton_search)
        split = baselines.triton(row.problem, True, options.triton_search)
        assert whole, "the smallest tile fits every shape"
        yield TRITON, whole
        yield TRITON_SPLIT, min(whole, split or whole, key=microseconds)


def time_rows(
    tools: Tools, chip: str, rows: Sequence[Row], options: argparse.Namespace
) -> Iterator[Result]:
    baselines = None
    if options.peers:
        # Imported here, so that a run without the peers does not need them installed.
        from harness.baselines import Baselines

        baselines = Baselines(tools, chip, options.cache)
    for count, row in enumerate(rows, 1):
        if sys.stderr.isatty():
            print(f"{chip}: row {count} of {len(rows)}\033[K", end="\r", file=sys.stderr)
        outcomes = {OURS: tools.time_ours(row.problem, chip)}
        if options.tuned:
            outcomes[TUNED] = tools.time_ours(row.problem, chip, tuned=True)
        if baselines:
            outcomes.update(time_peers(baselines, row, options))
        yield Result(chip, row, outcomes)


def run(options: argparse.Namespace) -> bool:
    tools, rows = Tools(options.tools), choose_rows(options)
    hardware = [best_known.section(tools, options.best_known)] if options.best_known else []
    results = {chip: list(time_rows(tools, chip, rows, options)) for chip in options.chips}

    summary = report.summary_sections(results)
    if options.triton_search == "previous":
        summary.insert(0, "Triton's configs are those of an earlier search.")
    sections = ["# GEMM", report.NOTES, "![Share of the floor](gemm.png)", *summary]
    sections += [*report.row_sections(results), *hardware]
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "gemm.md").write_text("\n\n".join(sections) + "\n")
    plot(results, options.output / "gemm.png")
    print(*summary, f"Every row is in {options.output / 'gemm.md'}.", sep="\n\n")
    return all(result.floor for chip_results in results.values() for result in chip_results)


if __name__ == "__main__":
    try:
        sys.exit(0 if run(parse_options()) else 1)
    except (OSError, ToolError, ValueError) as error:
        sys.exit(f"gemm.py: error: {error}")
