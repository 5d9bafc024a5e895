#!/usr/bin/env python3
"""Compares the simulator's timing model with hardware timings published in ROCm/aiter.

Every code object in the table is first run on a small shape and checked against NumPy. Then each
row is modelled. The model's figures were fitted on every other kernel of each family; the error
that counts is that of the rest, the held-out kernels.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aiter_kernels import Buffer, Launch, Problem, describe_launch

# The commit of aiter that the table describes.
TABLE_COMMIT = "e4048607a5"
LAUNCH_MICROSECONDS = 2.5
# The 80-unit gfx942 is the MI308X, a product with a low clock of its own. The figure is IREE's.
MI308X = ["peak-gigahertz=1.42", "loaded-gigahertz=1.42"]


@dataclass(frozen=True)
class Row:
    chip: str
    compute_units: int
    kernel: str
    commit: str
    problem: Problem
    microseconds: float

    @property
    def family(self) -> str:
        return f"{self.chip} {self.problem.dtype.replace('fnuz', '').split('_')[0]}"


class RunFailure(Exception):
    pass


def read_table(path: Path) -> list[Row]:
    with path.open(newline="") as table:
        return [
            Row(
                row["gfx"],
                int(row["cu_num"]),
                row["kernel_symbol"],
                TABLE_COMMIT if row["code_unchanged"] == "yes" else row["timing_commit"],
                Problem(
                    row["dtype"],
                    row["co_path"],
                    int(row["M"]),
                    int(row["N"]),
                    int(row["K"]),
                    int(row["split_k"]),
                    row["out_dtype"],
                ),
                float(row["microseconds"]),
            )
            for row in csv.DictReader(table)
        ]


def argument_bytes(code_object: bytes) -> int:
    """From the kernel's metadata, where the size is a MessagePack integer of 8 or 16 bits."""
    value = code_object.partition(b".kernarg_segment_size")[2]
    return int.from_bytes(value[1 : 2 if value[0] == 0xCC else 3], "big")


def fitted_kernels(rows: list[Row]) -> set[str]:
    """Every other code object of each family, in the order of their names."""
    families = {row.family for row in rows}
    names = (sorted({r.problem.code_object for r in rows if r.family == f}) for f in families)
    return {name for family in names for name in family[::2]}


@dataclass
class Bench:
    ck_run: Path
    aiter: Path
    folder: Path
    figures: list[str]

    def code_object(self, row: Row) -> Path:
        return self.folder / f"{row.commit}-{row.problem.code_object.replace('/', '-')}"

    def extract(self, rows: list[Row]) -> list[Row]:
        """Copies the rows' code objects out of the clone, and returns a row for each."""
        kernels = {self.code_object(row): row for row in rows}
        for path, row in kernels.items():
            source = f"{row.commit}:{row.problem.code_object}"
            shown = subprocess.run(["git", "-C", self.aiter, "show", source], capture_output=True)
            if shown.returncode:
                sys.exit(f"{self.aiter} is not a full clone of ROCm/aiter: {shown.stderr.decode()}")
            path.write_bytes(shown.stdout)
        return list(kernels.values())

    def run(
        self, row: Row, launch: Launch, pass_buffer: Callable[[int, Buffer], str], *flags: str
    ) -> str:
        command = [str(self.ck_run), str(self.code_object(row)), "--device=sim", *flags]
        command += [f"--kernel={row.kernel}", "--grid={},{},{}".format(*launch.grid), "--block=256"]
        # Some kernels stop short of the last fields of their launcher.
        notes = self.code_object(row).read_bytes()
        for index, value in enumerate(launch.arguments[: argument_bytes(notes) // 16]):
            if isinstance(value, Buffer):
                command += [f"--arg={pass_buffer(index, value)}"]
            elif isinstance(value, float):
                command += [f"--arg=f32={value}", "--arg=i32=0"]
            else:
                command += [f"--arg=i64={value or 0}"]
            command += ["--arg=i64=0"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RunFailure(done.stderr.strip())
        return done.stdout

    def check(self, row: Row) -> None:
        """Two tiles each way, less 16 rows. One old kernel needs a multiple of 16 rows."""
        rows, columns = row.problem.tile
        small = replace(row.problem, m=2 * rows - 16, n=2 * columns, k=1024)
        small = replace(small, splits=min(small.splits, 2))
        launch = describe_launch(small)
        with tempfile.TemporaryDirectory() as scratch:

            def save(index: int, buffer: Buffer) -> str:
                path = f"{scratch}/{index}.npy"
                contents = buffer.fill() if buffer.fill else np.zeros(buffer.size, np.uint8)
                np.save(path, np.ascontiguousarray(contents).view(np.uint8))
                return f"{path}:{scratch}/d.npy" if index == 0 else path

            self.run(row, launch, save, "--sim-checks=false", "--sim-threads=1")
            d = np.load(f"{scratch}/d.npy").view(small.out_type).reshape(-1, small.n)[: small.m]
        expected = launch.expected()
        # Each split rounds its part to bf16.
        error = np.abs(d.astype(np.float64) - expected).max() / np.abs(expected).max()
        if not error <= small.splits * 2.0**-7:
            raise RunFailure(f"the result is off by {error:.1%} of its largest value")

    def model(self, row: Row) -> float:
        launch = describe_launch(row.problem)
        figures = (MI308X if row.compute_units == 80 else []) + self.figures
        flags = [f"--sim-compute-units={row.compute_units}", "--profile=json"]
        flags += [f"--sim-figure={figure}" for figure in figures]
        profile = json.loads(self.run(row, launch, lambda _, b: f"zeros={b.size}", *flags))
        # The published time includes the launch that zeroes D.
        return float(profile["microseconds"]) + LAUNCH_MICROSECONDS * launch.zeroes_output


def attempt_all(
    title: str, action: Callable[[Row], float | None], rows: list[Row]
) -> dict[Row, float]:
    """Reports each failure, and returns the results of the rest."""

    def attempt(row: Row) -> float | RunFailure:
        try:
            return action(row) or 0
        except RunFailure as failure:
            return failure

    results = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for count, (row, result) in enumerate(zip(rows, pool.map(attempt, rows), strict=True), 1):
            if isinstance(result, RunFailure):
                print(f"FAILED {row.problem}: {result}", file=sys.stderr)
            else:
                results[row] = result
            if sys.stderr.isatty():
                print(f"{title}: {count} of {len(rows)}", end="\r", file=sys.stderr)
    print(f"{title}: {len(results)} of {len(rows)} succeeded")
    return results


def error_cells(rows: Iterable[Row], modelled: dict[Row, float]) -> str:
    errors = np.array([modelled[row] / row.microseconds - 1 for row in rows])
    if not errors.size:
        return "0 | | |"
    median, worst = np.percentile(np.abs(errors), [50, 90])
    return f"{errors.size} | {median:.1%} | {worst:.1%} | {np.median(errors):+.1%}"


def print_errors(modelled: dict[Row, float], fitted: set[str]) -> None:
    print("\n| Family | Kernels | Rows | Median error | 90th percentile | Median bias |")
    print("|---|---|---|---|---|---|")
    for family in [*sorted({row.family for row in modelled}), "all"]:
        for name, is_fitted in (("fitted", True), ("held out", False)):
            rows = (
                row
                for row in modelled
                if family in (row.family, "all")
                and (row.problem.code_object in fitted) == is_fitted
            )
            print(f"| {family} | {name} | {error_cells(rows, modelled)} |")


def plot(modelled: dict[Row, float], fitted: set[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    families = sorted({row.family for row in modelled})
    for axes, is_fitted in zip(figure.subplots(1, 2, sharey=True), (True, False), strict=True):
        axes.axhspan(0.9, 1.1, color="0.85")
        axes.axhspan(0.75, 1.25, color="0.93", zorder=0)
        for family in families:
            rows = [
                row
                for row in modelled
                if row.family == family and (row.problem.code_object in fitted) == is_fitted
            ]
            ratios = [modelled[row] / row.microseconds for row in rows]
            axes.scatter([row.microseconds for row in rows], ratios, s=9, label=family)
        axes.set(xscale="log", xlabel="published time, microseconds", ylabel="modelled / published")
        axes.set_title("Fitted kernels" if is_fitted else "Held-out kernels")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=100)


def write_rows(modelled: dict[Row, float], path: Path) -> None:
    with path.open("w", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["units", "code_object", "m", "n", "k", "splits", "published", "modelled"])
        for row, time in modelled.items():
            p = row.problem
            sizes = [p.m, p.n, p.k, p.splits]
            writer.writerow([row.compute_units, p.code_object, *sizes, row.microseconds, time])


def add_sources(parser: argparse.ArgumentParser) -> None:
    built = Path(__file__).parents[1] / "build/bin/ck-run"
    parser.add_argument("table", type=Path, help="the CSV file of timings")
    parser.add_argument("aiter", type=Path, help="a clone of ROCm/aiter, with its history")
    parser.add_argument("--ck-run", type=Path, default=built)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="model every Nth row")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_sources(parser)
    parser.add_argument("--family", action="append", help="such as 'gfx950 bf16' (default: all)")
    parser.add_argument("--fitted-only", action="store_true", help="for trying out --figure")
    parser.add_argument("--figure", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--skip-checks", action="store_true", help="do not check results")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    parser.add_argument("--rows", type=Path, metavar="CSV", help="save the time of each row")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    table = read_table(options.table)
    fitted = fitted_kernels(table)
    rows = [
        row
        for row in dict.fromkeys(table)
        if row.family in (options.family or [row.family])
        and (row.problem.code_object in fitted or not options.fitted_only)
    ][:: options.every]

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.ck_run, options.aiter, Path(folder), options.figure)
        kernels = bench.extract(rows)
        to_check = [] if options.skip_checks else kernels
        checked = attempt_all("results checked", bench.check, to_check)
        modelled = attempt_all("rows modelled", bench.model, rows)

    print_errors(modelled, fitted)
    if options.plot:
        plot(modelled, fitted, options.plot)
    if options.rows:
        write_rows(modelled, options.rows)
    return 0 if rows and len(checked) == len(to_check) and len(modelled) == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
