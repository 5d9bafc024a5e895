"""The GEMM benchmark's results as Markdown."""

from collections.abc import Iterator, Mapping, Sequence

from harness.markdown import table
from harness.results import OURS, PEERS, Failure, Outcome, Result
from harness.summary import grouped, mean, share, show, speedup, verdicts, worst_row

ByChip = Mapping[str, Sequence[Result]]

NOTES = """\
Every time is modelled by the simulator; none was measured on a GPU. Means are geometric.

- A share is the floor over the time. A row has one floor for all compilers: a launch, plus the
  longer of its operations at the clock modelled for ck-mlir's kernel and its compulsory bytes.
- A ratio is a peer's time over ck-mlir's, so more than 1x means that ck-mlir is faster.
- A ratio's target gives each row a time to reach: half the peer's, or the floor over 0.9 if that is
  longer. The figure is the mean of that time over ck-mlir's, and 100% meets the target.
- Triton with split-K is the better of splitting k and not, and includes the kernel that adds the
  parts. A Triton config reads: tile, `w` waves, `s` stages, `e` waves per SIMD, `/` splits."""


def compilers_of(results: ByChip) -> list[str]:
    return list(next(iter(results.values()))[0].outcomes)


def targets(results: ByChip) -> str:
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
        is_large = rows[0].row.group == "large"
        yield show(mean(result.matrix_busy for result in rows if is_large), ".1%")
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


def each_row(results: Sequence[Result]) -> str:
    heads = ["Class", "m x n x k", "Floor", *results[0].outcomes]
    return table(
        [*heads, "Share", "Main loop busy", "Ratio to the best peer"],
        (
            [
                result.row.group,
                str(result.row),
                show(result.floor, ".1f"),
                *map(describe, result.outcomes.values()),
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
    listed = table(["Chip", "m x n x k", "Compiler", "Cause"], rows)
    return f"These rows are left out of that compiler's means.\n\n{listed}"


def summary_sections(results: ByChip) -> list[str]:
    return [
        f"## Targets\n\n{targets(results)}",
        f"## Classes\n\n{classes(results)}",
        f"## Failures\n\n{failures(results)}",
    ]


def row_sections(results: ByChip) -> list[str]:
    return [
        f"## {chip}, in modelled microseconds\n\n{each_row(rows)}" for chip, rows in results.items()
    ]
