"""Means over rows, and the kinds of verdict."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from harness.results import OURS, PEERS, TUNED, Result, microseconds

#: The chips whose matrix units are asked to stay busy.
BUSY_CHIPS = ("gfx942", "gfx950")
#: A row meets a ratio to a peer by reaching it or this share of the floor, whichever comes first.
ENOUGH_SHARE = 0.9
BEHIND_BEST_PEER, BEHIND_TUNED = 1.03, 1.05


@dataclass(frozen=True)
class Verdict:
    target: str
    figure: str
    met: bool


def mean(values: Iterable[float | None]) -> float | None:
    """Geometric, over the values that exist."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    return geometric_mean(known) if all(known) else 0.0


def show(value: float | None, form: str, suffix: str = "") -> str:
    return "-" if value is None else f"{value:{form}}{suffix}"


def share(result: Result, compiler: str = OURS) -> float | None:
    time = result.time(compiler)
    return result.floor / time if result.floor and math.isfinite(time) else None


def speedup(result: Result, *others: str) -> float | None:
    """Ours over the fastest of `others`."""
    theirs = min((result.time(each) for each in others if each in result.outcomes), default=None)
    ours = result.time(OURS)
    return theirs / ours if theirs and math.isfinite(theirs + ours) else None


def progress(result: Result, goal: float, *peers: str) -> float | None:
    """The time that would just meet a ratio of `goal` to the fastest of `peers`, over our time."""
    ratio, own = speedup(result, *peers), share(result)
    return max(ratio / goal, own / ENOUGH_SHARE) if ratio and own else None


def worst_row(results: Iterable[Result], *others: str) -> tuple[float, Result] | None:
    ratios = ((ratio, result) for result in results if (ratio := speedup(result, *others)))
    return min(ratios, key=lambda pair: pair[0], default=None)


def grouped(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups = dict.fromkeys(result.row.group for result in results)
    return {group: [each for each in results if each.row.group == group] for group in groups}


def at_least(target: str, value: float | None, least: float, rows: Sequence[Result]) -> Verdict:
    """A row that we fail cannot be averaged away."""
    failed = sum(math.isinf(result.time(OURS)) for result in rows)
    figure = show(value, ".1%") + (f", and {failed} failed" if failed else "")
    return Verdict(target, figure, not failed and value is not None and value >= least)


def of_floor(label: str, rows: Sequence[Result], least: float) -> Verdict:
    return at_least(f"{label}: {least:.0%} of the floor", mean(map(share, rows)), least, rows)


def busy(label: str, rows: Sequence[Result], least: float) -> Verdict:
    target = f"{label}: matrix units {least:.0%} busy in the main loop"
    return at_least(target, mean(result.matrix_busy or 0 for result in rows), least, rows)


def against_yardstick(target: str, results: Sequence[Result], most: float) -> Iterator[Verdict]:
    pairs = [(each.time(OURS), microseconds(each.yardstick)) for each in results if each.yardstick]
    if pairs:
        ratio = mean(ours / other for ours, other in pairs if math.isfinite(ours + other))
        complete = all(math.isfinite(sum(pair)) for pair in pairs)
        yield Verdict(target, show(ratio, ".1%"), complete and (ratio or math.inf) <= most)


def compiling(label: str, rows: Sequence[Result], peer: str, least: float) -> Iterator[Verdict]:
    pairs = [result.compiles[peer] for result in rows if peer in result.compiles]
    if ratio := mean(theirs / ours for ours, theirs in pairs):
        ours, theirs = (geometric_mean(each) for each in zip(*pairs, strict=True))
        figure = f"{ratio:.1f}x (measured: {ours:.3f} s and {theirs:.3f} s)"
        yield Verdict(f"{label}: compiles {least:g}x faster than {peer}", figure, ratio >= least)


def against_peer(label: str, rows: Sequence[Result], goal: float, *peers: str) -> Iterator[Verdict]:
    if not rows or not set(peers) <= set(rows[0].outcomes):
        return
    steps = [step for result in rows if (step := progress(result, goal, *peers))]
    rival = peers[0] if len(peers) == 1 else "the better peer"
    target = f"{label}: {goal:g}x {rival} or {ENOUGH_SHARE:.0%} of the floor"
    verdict = at_least(target, mean(steps), 1, rows)
    ratio = show(mean(speedup(result, *peers) for result in rows), ".2f", "x")
    rows_met = f"{sum(step >= 1 for step in steps)} of {len(steps)} rows meet it"
    yield Verdict(verdict.target, f"{verdict.figure} of that ({ratio}; {rows_met})", verdict.met)


def against_best_peer(results: Sequence[Result]) -> Iterator[Verdict]:
    if worst := worst_row(results, *PEERS):
        ratios = [speedup(result, *PEERS) for result in results]
        behind = sum(ratio is not None and 1 / ratio > BEHIND_BEST_PEER for ratio in ratios)
        behind += sum(math.isinf(result.time(OURS)) for result in results)
        yield Verdict(
            f"no row over {BEHIND_BEST_PEER - 1:.0%} behind the best peer",
            f"{behind} of {len(results)} are; the worst is {worst[0]:.2f}x, {worst[1].row}",
            behind == 0,
        )


def against_tuned(results: Sequence[Result]) -> Verdict:
    ratios = [speedup(result, TUNED) for result in results]
    ratio, worst = mean(ratios), worst_row(results, TUNED)
    target = f"the default within {BEHIND_TUNED - 1:.0%} of the tuned config"
    if not ratio or not worst:
        return Verdict(target, "no row was tuned", False)
    figure = f"{1 / ratio - 1:+.1%}; the worst is {1 / worst[0] - 1:+.1%}, {worst[1].row}"
    failed = ratios.count(None)
    figure += f"; {failed} failed" if failed else ""
    return Verdict(target, figure, not failed and 1 / ratio <= BEHIND_TUNED)


def common_verdicts(results: Sequence[Result]) -> Iterator[Verdict]:
    yield from against_best_peer(results)
    if TUNED in results[0].outcomes:
        yield against_tuned(results)
