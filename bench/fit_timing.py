#!/usr/bin/env python3
"""Fits the timing model's uncertain figures to the fitted half of the calibration table.

Prints the factor by which to scale each figure in lib/Simulator/Timing/Figures.cpp. Factors near 1
mean that the figures there are the fit. It never models a held-out kernel.
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrate import Bench, Row, add_sources, attempt_all, fitted_kernels, read_table

FIGURES = [
    "load-exponent",
    "cold-fetch-cycles",
    "dispatch-latency",
    "l2-latency",
    "last-level-nanoseconds",
    "dram-nanoseconds",
    "atomic-bandwidth",
]
#: In natural logarithms: the step of a derivative, and the error beyond which a row counts less.
STEP, OUTLIER = 0.2, 0.08
#: How strongly a step is held back, so that figures the data says little about stay put.
DAMPING = 0.03

Vector = NDArray[np.float64]


def errors(bench: Bench, rows: list[Row], scales: Vector) -> Vector:
    figures = [f"{name}={np.exp(scale)}x" for name, scale in zip(FIGURES, scales, strict=True)]
    modelled = attempt_all("rows modelled", replace(bench, figures=figures).model, rows)
    return np.log([modelled[row] / row.microseconds for row in rows])


def improve(bench: Bench, rows: list[Row], scales: Vector) -> Vector:
    """One Gauss-Newton step on Huber's loss."""
    here, unit = errors(bench, rows, scales), np.eye(len(FIGURES))
    print(f"median error {np.median(np.abs(np.expm1(here))):.1%}")
    slopes = np.stack([errors(bench, rows, scales + STEP * u) - here for u in unit], 1) / STEP
    step = np.zeros(len(FIGURES))
    for _ in range(20):
        weighted = slopes.T * (OUTLIER / np.maximum(np.abs(here + slopes @ step), OUTLIER))
        step[:] = np.linalg.solve(weighted @ slopes + DAMPING * unit, -weighted @ here)
    return scales + step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sources(parser)
    parser.add_argument("--steps", type=int, default=2)
    options = parser.parse_args()
    table = read_table(options.table)
    fitted = fitted_kernels(table)
    rows = [row for row in table if row.problem.code_object in fitted][:: options.every]

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.ck_run, options.aiter, Path(folder), [])
        bench.extract(rows)
        scales = np.zeros(len(FIGURES))
        for _ in range(options.steps):
            scales = improve(bench, rows, scales)
            for name, scale in zip(FIGURES, scales, strict=True):
                print(f"{name}={np.exp(scale):.2f}x", flush=True)


if __name__ == "__main__":
    main()
