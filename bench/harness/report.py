"""A benchmark's results as Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from harness.markdown import table
from harness.results import OURS, PEERS, Failure, Outcome, Result
from harness.summary import Verdict, grouped, mean, share, show, speedup, worst_row

ByChip = Mapping[str, Sequence[Result]]
#: For one chip's rows. A target is left out if none of its rows or compilers was run.
Verdicts = Callable[[Sequence[Result]], Iterable[Verdict]]

NOTES = """\
Every time is modelled by the simulator; none was measured on a GPU. Means are geometric.

- A share is the floor over the time. A row has one floor for all compilers: a launch, plus the
  longer of its operations at the clock modelled for ck-mlir's kernel and its compulsory bytes.
- A ratio is a peer's time over ck-mlir's, so more than 1x means that ck-mlir is faster.
- A ratio's target gives each row a time to reach: the peer's over the ratio, or the floor over 0.9
  if that is longer. The figure is the mean of that time over ck-mlir's, and 100% meets the target.
- A peer's time includes all of its launches. A Triton config reads: tile, `w` waves, `s` stages,
  `i` the matrix instruction's side, `e` waves per SIMD, `/` splits."""


def compilers_of(results: ByChip) -> list[str]:
    return list(next(iter(results.values()))[0].outcomes)


def targets(results: ByChip, verdicts: Verdicts) -> str:
    return table(
        ["Chip", "Target", "Modelled", "Verdict"],
        (
            [chip, each.target, each.figure, "met" if each.met else "**missed**"]
            for chip, rows in results.items()
            for each in verdicts(rows)
        ),
    )


def classes(results: ByChip) -> str:
    compilers = compilers_of(results)
    peers = [each for each in compilers if each in PEERS]

    def cells(rows: Sequence[Result]) -> Iterator[str]:
        for compiler in compilers:
            shares = [share(result, compiler) for result in rows]
            missing = shares.count(None)
            yield show(mean(shares), ".1%") + (f" ({missing} missing)" if missing else "")
        yield show(mean(result.matrix_busy for result in rows), ".1%")
        for peer in peers:
            yield show(mean(speedup(result, peer) for result in rows), ".2f", "x")
        worst = worst_row(rows, *peers)
        yield f"{worst[0]:.2f}x, {worst[1].row}" if worst else "-"

    heads = ["Chip", "Class", *(f"Share: {each}" for each in compilers), "Main loop busy"]
    heads += [*(f"Ratio to {each}" for each in peers), "Worst row against the best peer"]
    return table(
        heads,
        (
            [chip, group, *cells(rows)]
            for chip, all_rows in results.items()
            for group, rows in grouped(all_rows).items()
        ),
    )


def describe(outcome: Outcome) -> str:
    if isinstance(outcome, Failure):
        return "**failed**"
    return f"{outcome.microseconds:.1f}" + (f" ({outcome.config})" if outcome.config else "")


def each_row(results: Sequence[Result], yardstick: str) -> str:
    compared = any(result.yardstick for result in results)
    heads = ["Row", "Class", "Problem", "Floor", *results[0].outcomes]
    return table(
        [*heads, *[yardstick] * compared, "Share", "Main loop busy", "Ratio to the best peer"],
        (
            [
                str(result.row.number),
                result.row.group,
                str(result.row),
                show(result.floor, ".1f"),
                *map(describe, result.outcomes.values()),
                *[describe(result.yardstick) if result.yardstick else "-"] * compared,
                show(share(result, OURS), ".1%"),
                show(result.matrix_busy, ".1%"),
                show(speedup(result, *PEERS), ".2f", "x"),
            ]
            for result in results
        ),
    )


def failures(results: ByChip) -> str:
    rows = [
        [chip, str(result.row), compiler, outcome.reason.replace("|", "\\|")]
        for chip, chip_results in results.items()
        for result in chip_results
        for compiler, outcome in result.outcomes.items()
        if isinstance(outcome, Failure)
    ]
    if not rows:
        return "None."
    listed = table(["Chip", "Problem", "Compiler", "Cause"], rows)
    return f"These rows are left out of that compiler's means.\n\n{listed}"


def summary_sections(results: ByChip, verdicts: Verdicts) -> list[str]:
    return [
        f"## Targets\n\n{targets(results, verdicts)}",
        f"## Classes\n\n{classes(results)}",
        f"## Failures\n\n{failures(results)}",
    ]


def row_sections(results: ByChip, yardstick: str) -> list[str]:
    return [
        f"## {chip}, in modelled microseconds\n\n{each_row(rows, yardstick)}"
        for chip, rows in results.items()
    ]
