"""The text of each region of the README and the docs.

What needs PyTorch is imported only for its own regions.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import calibrate
import compile_time

from harness import best_known, processes, report, summary
from harness.catalogue import BENCHMARKS
from harness.markdown import table
from harness.options import PEERS, make_peer, tools_of
from harness.regions import paragraph
from harness.results import OURS, Result, Timing
from harness.summary import ByChip, all_rows, mean, show, speedup
from harness.tools import BUILD, ROOT
from harness.workload import chip_heading

if TYPE_CHECKING:
    from models import Comparison

#: The peers of the benchmarks that not all of them have a kernel for.
FEWER_PEERS = {"grouped": [], "conv": ["iree"]}
WITH_PEERS = ["gemm", "quantized", "conv", "attention"]
HIP_LIBRARIES = [BUILD / "test/hip-shim", ROOT / ".rocm/lib"]
COMPILE_REPEATS = 5
WORST_ROWS = 10
#: Tuning takes several seconds for each row.
TUNED_EVERY = 6


class Run:
    """Does each piece of work once, for all the regions that show it."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.tools = options, tools_of(options)
        self.results: dict[str, ByChip] = {}

    def options_for(self, name: str, **changes: Any) -> argparse.Namespace:
        defaults = vars(BENCHMARKS[name].parser().parse_args([]))
        peers = FEWER_PEERS.get(name, list(PEERS))
        given = {**vars(self.options), "peers": peers, **changes}
        return argparse.Namespace(**{**defaults, **given})

    def workload(self, name: str) -> ByChip:
        if name not in self.results:
            options = self.options_for(name)
            self.results[name] = BENCHMARKS[name].measure(options)
            BENCHMARKS[name].write_page(self.results[name], options)
        return self.results[name]

    @cached_property
    def compile_costs(self) -> dict[str, dict[str, compile_time.Cost]]:
        return compile_time.measure_chips(self.tools.folder, self.options.chips, COMPILE_REPEATS)

    @cached_property
    def models(self) -> list[Comparison]:
        from models import compare

        return list(compare(self.tools, self.options.chips))


def workload(name: str) -> Callable[[Run], str]:
    return lambda run: report.summary_table(run.workload(name), BENCHMARKS[name].yardstick_name)


def gemm(run: Run) -> str:
    text = workload("gemm")(run)
    shutil.copy(run.options.output / "gemm.png", run.options.root / "docs")
    return text


def headline(run: Run) -> str:
    def cell(rows: list[Result]) -> str:
        ahead = show(mean(map(speedup, rows)), ".2f", "x")
        return f"**{ahead}**, {summary.both_rates(rows)}{report.failed(rows, OURS)}"

    lines = []
    for name in WITH_PEERS:
        results = run.workload(name)
        count = len({result.row.number for result in all_rows(results)})
        cells = [cell(list(results[chip])) if chip in results else "" for chip in run.options.chips]
        lines.append([f"{BENCHMARKS[name].title}, {count} shapes", *cells])
    return table(["", *map(chip_heading, run.options.chips)], lines)


def behind(run: Run) -> str:
    every = [result for name in WITH_PEERS for result in all_rows(run.workload(name))]
    slower = summary.behind(every)
    about = f"A peer is over {summary.BEHIND - 1:.0%} faster on {len(slower)} of {len(every)} rows."
    if not slower:
        return about

    def cells(result: Result) -> list[str]:
        assert result.best_peer
        theirs = result.outcomes[result.best_peer]
        assert isinstance(theirs, Timing)
        peer = " with ".join(filter(None, (result.best_peer, theirs.concession)))
        times = f"{result.time(OURS):.1f} / {theirs.microseconds:.1f}"
        ahead = show(speedup(result), ".2f", "x")
        return [chip_heading(result.chip), str(result.row), peer, times, ahead]

    heads = ["Chip", "Problem", "Best peer", "Microseconds, ours / its", "Ratio"]
    about += " These are the worst." if len(slower) > WORST_ROWS else ""
    return f"{about}\n\n{table(heads, map(cells, slower[:WORST_ROWS]))}"


def versions(run: Run) -> str:
    peers = (make_peer(name, run.options) for name in PEERS)
    listed = "; ".join(f"{peer.name} {peer.version}" for peer in peers)
    return paragraph(f"The versions are: {listed}.")


def hardware(run: Run) -> str:
    return best_known.comparison(run.tools, run.options.best_known)


def calibration(run: Run) -> str:
    arguments = shlex.split(run.options.calibrate)
    arguments += ["--ck-run", str(run.tools.folder / "ck-run"), "--jobs", str(run.options.jobs)]
    arguments += ["--plot", str(run.options.root / "docs/calibration.png")]
    errors, failures = calibrate.calibrate(calibrate.parse_options(arguments))
    if failures:
        raise ValueError(f"{failures} of the calibration's kernels or rows failed")
    return errors


def row_kernels(run: Run) -> str:
    import rows

    return rows.report(run.tools, run.options.chips)


def llama(run: Run) -> str:
    import pytorch

    return pytorch.report(run.tools, run.options.chips)


def models(run: Run) -> str:
    from models import report

    return report(run.models)


def models_headline(run: Run) -> str:
    lines: dict[str, list[str]] = {}
    for each in run.models:
        rate = each.operations / each.ours.cold / 1e6
        cell = f"**{each.speedup:.2f}x**, {rate:,.0f} TFLOPS"
        lines.setdefault(each.model, [each.model]).append(cell)
    return table(["From PyTorch, to IREE", *map(chip_heading, run.options.chips)], lines.values())


def tuning(run: Run) -> str:
    every = BENCHMARKS["gemm"].choose_rows(run.options_for("gemm"))
    rows = [row.number for row in every[::TUNED_EVERY]]
    results = BENCHMARKS["gemm"].measure(run.options_for("gemm", peers=[], tuned=True, rows=rows))
    about = f"""This is how much longer the chosen config takes than the one that `ck-tune` finds,
        modelled on {len(rows)} evenly spaced rows of the [GEMM workload](performance.md#gemm)."""
    cells = [report.against_tuned(each) for each in results.values()]
    return f"{paragraph(about)}\n\n{table(list(map(chip_heading, results)), [cells])}"


def compile_times(run: Run) -> str:
    return compile_time.report(run.compile_costs, COMPILE_REPEATS)


def compile_headline(run: Run) -> str:
    def span(compiler: str) -> str:
        times = [1e3 * each[compiler].whole_process for each in run.compile_costs.values()]
        return f"{min(times):.0f} to {max(times):.0f} ms"

    return paragraph(
        f"""`ck-compile` takes {span(OURS)} on a large matmul, measured. IREE takes {span("IREE")},
        and Triton {span("Triton")} for one config, with Python's start."""
    )


def call_overhead(run: Run) -> str:
    ck_sim = shutil.which("ck-sim", path=f"{run.tools.folder}{os.pathsep}{BUILD / 'bin'}")
    libraries = os.pathsep.join(map(str, HIP_LIBRARIES))
    command = ["env", "HIP_SHIM=idle", f"LD_LIBRARY_PATH={libraries}", ck_sim or "ck-sim"]
    command += ["--target", "gfx942", "--", sys.executable, str(ROOT / "bench/call_overhead.py")]
    lines = (line.split(": ") for line in processes.run(command).output.splitlines())
    rows = ([name, time.removesuffix(" us")] for name, time in lines)
    return table(["A call on the device", f"Microseconds, on {processes.processor()}"], rows)
