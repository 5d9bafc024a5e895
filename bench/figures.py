#!/usr/bin/env python3
"""Writes the figures of the README and the docs, into the regions that those pages mark for them.

With no names, it writes all of them. --list says what each needs. Compile times are measured, so
the machine should be otherwise idle.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from harness import pages
from harness.markdown import table
from harness.options import add_peer_options, add_tool_options
from harness.pages import Run
from harness.regions import region_names, write_region
from harness.tools import ROOT, ToolError

README, PERFORMANCE = "README.md", "docs/performance.md"


@dataclass(frozen=True)
class Need:
    description: str
    met: Callable[[argparse.Namespace], object]


def packages(*names: str) -> Callable[[argparse.Namespace], bool]:
    return lambda _: all(map(find_spec, names))


PEERS = Need(
    "the packages of requirements.txt",
    packages("triton", "iree", "torch", "torch_mlir", "transformers"),
)
AITER = Need("--aiter", lambda options: options.aiter)
FLYDSL = Need("--flydsl", lambda options: options.flydsl)
BEST_KNOWN = Need("--best-known", lambda options: options.best_known)
TIMINGS = Need("--calibrate", lambda options: options.calibrate)
PACKAGE = Need("the package ck_mlir[torch]", packages("ck_mlir", "torch"))
IDLE_HIP = Need(
    "the HIP that scripts/test builds", lambda _: all(map(os.path.isdir, pages.HIP_LIBRARIES))
)
#: A ratio to the best peer is never written without one of the peers.
ALL_PEERS = (PEERS, AITER, FLYDSL)


@dataclass(frozen=True)
class Figure:
    needs: tuple[Need, ...]
    #: For each page that has a region of the figure's name, what gives its text.
    texts: Mapping[str, Callable[[Run], str]]


FIGURES = {
    "compile-time": Figure(
        (PEERS,), {PERFORMANCE: pages.compile_times, README: pages.compile_headline}
    ),
    "call-overhead": Figure((PEERS, PACKAGE, IDLE_HIP), {"docs/python.md": pages.call_overhead}),
    "gemm": Figure(ALL_PEERS, {PERFORMANCE: pages.gemm}),
    "quantized": Figure(ALL_PEERS, {PERFORMANCE: pages.workload("quantized")}),
    "grouped": Figure((), {PERFORMANCE: pages.workload("grouped")}),
    "conv": Figure((PEERS,), {PERFORMANCE: pages.workload("conv")}),
    "attention": Figure(ALL_PEERS, {PERFORMANCE: pages.workload("attention")}),
    "behind": Figure(ALL_PEERS, {PERFORMANCE: pages.behind}),
    "versions": Figure(ALL_PEERS, {PERFORMANCE: pages.versions}),
    "headline": Figure(ALL_PEERS, {README: pages.headline}),
    "hardware": Figure((BEST_KNOWN,), {PERFORMANCE: pages.hardware}),
    "rows": Figure((PACKAGE,), {PERFORMANCE: pages.row_kernels}),
    "models": Figure(
        (PEERS, PACKAGE), {"docs/models.md": pages.models, README: pages.models_headline}
    ),
    "llama": Figure((PEERS, PACKAGE), {"docs/pytorch.md": pages.llama}),
    "calibration": Figure((TIMINGS,), {"docs/simulator.md": pages.calibration}),
    "tuning": Figure((), {"docs/config.md": pages.tuning}),
}


def listing() -> str:
    rows = (
        [name, ", ".join(figure.texts), "; ".join(need.description for need in figure.needs)]
        for name, figure in FIGURES.items()
    )
    return table(["Figure", "Pages", "Needs, besides the tools"], rows)


def check(names: list[str], options: argparse.Namespace) -> None:
    """Says all that is missing, before any of the work."""
    if unknown := [name for name in names if name not in FIGURES]:
        raise ValueError(f"there is no figure '{unknown[0]}'; there are {', '.join(FIGURES)}")
    missing: dict[str, list[str]] = {}
    for name in names:
        for need in FIGURES[name].needs:
            if not need.met(options):
                missing.setdefault(need.description, []).append(name)
        for page in FIGURES[name].texts:
            if name not in region_names(options.root / page):
                missing.setdefault(f"a region in {options.root / page}", []).append(name)
    if missing:
        lines = (f"\n  {what}, for {', '.join(figures)}" for what, figures in missing.items())
        raise ValueError(f"give these, or name only other figures:{''.join(lines)}")


def write(names: list[str], options: argparse.Namespace) -> None:
    check(names, options)
    run = Run(options)
    for name in names:
        start = time.monotonic()
        for page, text in FIGURES[name].texts.items():
            write_region(options.root / page, name, text(run))
        written = " and ".join(FIGURES[name].texts)
        print(f"{name}: wrote {written} in {time.monotonic() - start:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="FIGURE")
    add("--list", action="store_true", help="print the figures, their pages and their needs")
    add("--best-known", type=Path, metavar="CSV", help="the timings of aiter's tuning tables")
    add("--calibrate", metavar="'ARGUMENTS'", help="those of calibrate.py, as one word")
    add("--root", type=Path, default=ROOT, metavar="DIR", help="where README.md and docs are")
    add_peer_options(parser)
    add_tool_options(parser)
    options = parser.parse_args()
    if options.list:
        print(listing())
        return
    try:
        write(options.names or list(FIGURES), options)
    except (OSError, ToolError, ValueError) as error:
        sys.exit(f"figures.py: error: {error}")


if __name__ == "__main__":
    main()
