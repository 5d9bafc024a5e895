"""Autotunes Triton: the best of a list of tiles, then each other option in turn.

A matmul's whole space has thousands of configs. Tiles that cannot suit the shape are left out.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

from peers.problems import Matmul, Scaled
from peers.with_triton import Tuning

#: Rows, columns, depth in f16, and waves. Each tile is also tried with rows and columns exchanged.
CDNA_TILES = [
    (256, 256, 64, 8),
    (256, 128, 64, 8),
    (128, 128, 64, 4),
    (128, 64, 64, 4),
    (64, 64, 128, 4),
    (64, 32, 128, 4),
    (32, 32, 256, 4),
    (128, 16, 128, 4),
    (64, 16, 256, 4),
    (32, 16, 256, 2),
    (16, 16, 256, 2),
]
#: A wave has half the lanes and half the registers, so larger or deeper tiles spill.
RDNA_TILES = [
    (256, 128, 32, 8),
    (128, 128, 32, 8),
    (128, 64, 32, 4),
    (64, 64, 64, 4),
    (64, 32, 64, 4),
    (32, 32, 128, 4),
    (128, 16, 64, 4),
    (64, 16, 128, 4),
    (32, 16, 128, 2),
    (16, 16, 256, 2),
]
MOST_SPLITS = 128
SHORTEST_PART = 256


@dataclass(frozen=True)
class Config:
    tuning: Tuning
    splits: int = 1

    def __str__(self) -> str:
        t = self.tuning
        tile = "x".join(str(side) for side in (t.tile_m, t.tile_n, t.tile_k) if side)
        words = [tile, f"w{t.waves}", f"s{t.stages}"]
        words += [f"i{t.instruction}"] if t.instruction != Tuning.instruction else []
        words += [f"e{t.waves_per_simd}"] if t.waves_per_simd else []
        words += [f"/{self.splits}"] if self.splits > 1 else []
        return " ".join(words)


#: Changes one option, the likeliest value first.
Variation = Callable[[Config], list[Config]]


class Space(Protocol):
    def starting_configs(self) -> list[Config]: ...
    def variations(self) -> Iterable[Variation]: ...


def vary(config: Config, name: str, *values: int) -> list[Config]:
    changes: list[dict[str, Any]] = [{name: value} for value in values]
    return [replace(config, tuning=replace(config.tuning, **each)) for each in changes]


def best_config(space: Space, time: Callable[[Config], float]) -> Config | None:
    """`time` is infinite for a config that fails. There is no best if none is worth trying."""
    best = min(space.starting_configs(), key=time, default=None)
    if best is None:
        return None
    for others in space.variations():
        for config in others(best):
            if time(config) < time(best):
                best = config
                break
    return best


@dataclass(frozen=True)
class Search:
    problem: Matmul | Scaled
    chip: str
    compute_units: int
    #: Whether to search the configs that split k, or those that do not.
    split: bool
    #: Whether to try every tile that fits the shape.
    exhaustive: bool = False

    def tiles(self, tuning: Tuning) -> int:
        return math.ceil(self.problem.m / tuning.tile_m) * math.ceil(self.problem.n / tuning.tile_n)

    @property
    def element_bytes(self) -> float:
        a = self.problem.arrays["a"]
        return a.bytes / math.prod(a.shape)

    @property
    def most_splits(self) -> int:
        return min(MOST_SPLITS, self.problem.k // SHORTEST_PART)

    def fitting_tunings(self) -> list[Tuning]:
        """Those that are not twice the size of the problem, either way."""
        table = CDNA_TILES if self.chip.startswith("gfx9") else RDNA_TILES
        chiplets = 8 if self.chip in ("gfx942", "gfx950") else 1
        tunings = dict.fromkeys(
            Tuning(m, n, int(2 * depth / self.element_bytes), waves, chiplets=chiplets)
            for long, short, depth, waves in table
            for m, n in ((long, short), (short, long))
            if m < 2 * max(self.problem.m, 16) and n < 2 * max(self.problem.n, 16)
        )
        return list(tunings)

    def starting_configs(self) -> list[Config]:
        tunings, units = self.fitting_tunings(), self.compute_units
        if self.split:
            configs = [
                Config(t, min(max(2, units // self.tiles(t)), self.most_splits))
                for t in tunings
                if self.tiles(t) < (4 if self.exhaustive else 1.5) * units and self.most_splits > 1
            ]
        else:
            configs = [Config(t) for t in tunings]
        return configs if self.exhaustive or not configs else self.prune(configs)

    def prune(self, configs: list[Config]) -> list[Config]:
        def filling(config: Config) -> float:
            return min(1, self.tiles(config.tuning) * config.splits / self.compute_units)

        def traffic(config: Config) -> float:
            t, p = config.tuning, self.problem
            # Parts are written and read in f32, and count double for going beyond L2.
            parts = 16 * config.splits * p.m * p.n if self.split else 0
            return 2 * self.tiles(t) * (t.tile_m + t.tile_n) * p.k + parts

        # A config cannot win if it leaves most of the chip idle when another does not, or if it
        # moves much more than another that fills the chip as well.
        fullest = max(map(filling, configs))
        least = min(traffic(c) for c in configs if filling(c) >= 0.75 * fullest)
        return [c for c in configs if filling(c) >= fullest / 4 and traffic(c) <= 2.1 * least]

    def variations(self) -> Iterator[Variation]:
        def splits(config: Config) -> list[Config]:
            counts = (2 * config.splits, config.splits // 2)
            return [replace(config, splits=n) for n in counts if 1 < n <= self.most_splits]

        def depths(config: Config) -> list[Config]:
            t = config.tuning
            lds = (160 if self.chip == "gfx950" else 64) * 1024
            fits = [
                depth
                for depth in (2 * t.tile_k, t.tile_k // 2)
                if 16 <= depth <= 1024 and self.element_bytes * depth * (t.tile_m + t.tile_n) <= lds
            ]
            return vary(config, "tile_k", *fits)

        def waves(config: Config) -> list[Config]:
            t = config.tuning
            if t.waves < 8:
                return vary(config, "waves", 2 * t.waves)
            return vary(config, "waves", 4) if t.tile_m * t.tile_n <= 128 * 128 else []

        if self.split:
            yield splits
        yield depths
        yield waves
        yield lambda config: vary(config, "stages", 3, 1)
        yield lambda config: vary(config, "waves_per_simd", 2)
