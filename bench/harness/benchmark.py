"""The command line and the run that every benchmark shares."""

from __future__ import annotations

import argparse
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from harness import report
from harness.results import IREE, OURS, TUNED, Outcome, Result, Timing
from harness.summary import Verdict
from harness.tools import BUILD, ToolError, Tools
from harness.workload import CHIPS, Fields, Row, read_workload
from peers.linalg import source
from peers.problems import Problem

if TYPE_CHECKING:
    from harness.baselines import Baselines

EPILOGUE = """Prints the summary, and writes it with a table of every row to {0}.md, beside a plot.
The status is 1 if this compiler fails a row; a missed target does not change it."""


class Benchmark(ABC):
    #: Of its workload and its results.
    name: str
    title: str
    #: What the report says besides the notes of every benchmark.
    notes: str
    peers: Sequence[str] = ("iree", "triton")
    #: The heading for the times of `yardstick`'s problems.
    yardstick_name = ""
    #: The peer whose compile time is a target.
    compile_rival: str | None = None

    @abstractmethod
    def problem(self, fields: Fields) -> Problem: ...

    @abstractmethod
    def verdicts(self, results: Sequence[Result]) -> Iterator[Verdict]: ...

    def for_chip(self, row: Row, chip: str) -> Row | None:
        """None if the row is not for that chip."""
        return row

    def yardstick(self, problem: Problem) -> Problem | None:
        """Another problem, to whose time a target compares this one's."""
        return None

    def time_triton(
        self, baselines: Baselines, problem: Problem, effort: str
    ) -> Iterator[tuple[str, Outcome]]:
        """`effort` is the value of --triton-search."""
        yield from ()

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        add, workload = parser.add_argument, Path(__file__).parents[1] / "workloads" / self.name
        add("--workload", type=Path, default=workload.with_suffix(".csv"), metavar="CSV")
        add("--chips", nargs="+", default=CHIPS, metavar="CHIP")
        add("--classes", nargs="+", metavar="CLASS", help="default: all of the workload's")
        add("--rows", nargs="+", type=int, metavar="N", help="by place in the workload, from 1")
        others = "the other compilers to run; with no value, none"
        add("--peers", nargs="*", choices=self.peers, default=self.peers, help=others)
        if "triton" in self.peers:
            efforts = "exhaustive tries more; previous only times the last search's winners again"
            choices = ["pruned", "exhaustive", "previous"]
            add("--triton-search", choices=choices, default="pruned", help=efforts)
        add("--config", metavar="KEY=VALUE,...", help="passed to ck-compile")
        add("--tuned", action="store_true", help="add the configs that ck-tune finds")
        if self.compile_rival:
            measure = f"measure each row's beside {self.compile_rival}'s"
            add("--compile-times", action="store_true", help=measure)
        add("--quick", action="store_true", help="print the rows and targets, and write no file")
        add("--write-mlir", type=Path, metavar="DIR", help="only write each row's function")
        add("--tools", type=Path, default=BUILD / "bin", metavar="DIR", help="where ck-run is")
        add("--cache", type=Path, default=BUILD / "bench/cache", metavar="DIR")
        add("--output", type=Path, default=BUILD / "bench", metavar="DIR")
        parser.set_defaults(compile_times=False)

    def last_sections(self, tools: Tools, options: argparse.Namespace) -> list[str]:
        return []

    def choose_rows(self, options: argparse.Namespace) -> list[Row]:
        rows = read_workload(options.workload, self.problem)
        known = dict.fromkeys(row.group for row in rows)
        for group in options.classes or []:
            if group not in known:
                raise ValueError(f"the workload has no class '{group}'; it has {', '.join(known)}")
        for number in options.rows or []:
            if not 1 <= number <= len(rows):
                raise ValueError(f"the workload has no row {number}; it has 1 to {len(rows)}")
        rows = [row for row in rows if row.group in (options.classes or known)]
        rows = [row for row in rows if not options.rows or row.number in options.rows]
        if not rows:
            raise ValueError("none of those rows is in those classes")
        return rows

    def time_row(
        self,
        tools: Tools,
        chip: str,
        row: Row,
        peers: Baselines | None,
        options: argparse.Namespace,
    ) -> Result:
        problem, flags = row.problem, [f"--config={options.config}"] if options.config else []
        outcomes = {OURS: tools.time_ours(problem, chip, flags)}
        if options.tuned:
            outcomes[TUNED] = tools.time_ours(problem, chip, flags, tuned=True)
        if peers and "iree" in options.peers:
            outcomes[IREE] = peers.iree(problem)
        if peers and "triton" in options.peers:
            outcomes.update(self.time_triton(peers, problem, options.triton_search))

        compiles, rival = {}, self.compile_rival or ""
        timed = {name for name, outcome in outcomes.items() if isinstance(outcome, Timing)}
        if peers and options.compile_times and {OURS, rival} <= timed:
            from harness.row_compiles import compile_seconds

            # IREE may have run the row with its defaults only.
            with suppress(ToolError):
                compiles[rival] = compile_seconds(peers, problem, rival)
        related = self.yardstick(problem)
        yardstick = tools.time_ours(related, chip) if related else None
        return Result(chip, row, outcomes, yardstick, compiles)

    def time_rows(
        self, tools: Tools, chip: str, rows: Sequence[Row], options: argparse.Namespace
    ) -> Iterator[Result]:
        baselines = None
        if options.peers:
            # Imported here, so that a run without the peers does not need them installed.
            from harness.baselines import Baselines

            baselines = Baselines(tools, chip, options.cache)
        rows = [own for row in rows if (own := self.for_chip(row, chip))]
        for count, row in enumerate(rows, 1):
            if sys.stderr.isatty():
                print(f"{chip}: row {count} of {len(rows)}\033[K", end="\r", file=sys.stderr)
            yield self.time_row(tools, chip, row, baselines, options)

    def run(self, options: argparse.Namespace) -> bool:
        tools, rows = Tools(options.tools), self.choose_rows(options)
        if options.write_mlir:
            options.write_mlir.mkdir(parents=True, exist_ok=True)
            for row in rows:
                path = options.write_mlir / f"{self.name}-{row.number}.mlir"
                own = self.for_chip(row, options.chips[0]) or row
                path.write_text(f"// {own}\n{source(own.problem)}")
            return True

        last = self.last_sections(tools, options)
        results = {chip: list(self.time_rows(tools, chip, rows, options)) for chip in options.chips}
        results = {chip: found for chip, found in results.items() if found}
        if not results:
            raise ValueError("none of those rows is for those chips")
        summary = report.summary_sections(results, self.verdicts)
        if "triton" in options.peers and options.triton_search == "previous":
            summary.insert(0, "Triton's configs are those of an earlier search.")
        tables = [*report.row_sections(results, self.yardstick_name), *last]
        if options.quick:
            print(*tables, *summary, sep="\n\n")
        else:
            from harness.plot import plot

            page = options.output / f"{self.name}.md"
            head = [f"# {self.title}", f"{report.NOTES}\n{self.notes}"]
            head += [f"![Share of the floor]({self.name}.png)"]
            options.output.mkdir(parents=True, exist_ok=True)
            page.write_text("\n\n".join([*head, *summary, *tables]) + "\n")
            plot(results, page.with_suffix(".png"))
            print(*summary, f"Every row is in {page}.", sep="\n\n")
        return all(result.floor for chip_results in results.values() for result in chip_results)

    def main(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description, epilog=EPILOGUE.format(self.name))
        self.add_options(parser)
        try:
            sys.exit(0 if self.run(parser.parse_args()) else 1)
        except (OSError, ToolError, ValueError) as error:
            sys.exit(f"{self.name}.py: error: {error}")
