"""Compiles Triton's flash attention, and lists the configs that are worth trying."""

# mypy: disable-error-code="import-untyped,import-not-found"

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from triton import next_power_of_2

from peers import flash_kernels
from peers.kernel import PeerProgram, Scalar
from peers.problems import Attention
from peers.triton_search import Config, Variation, vary
from peers.with_triton import Array, Tuning, compile_function, divide_k

#: Queries, keys and waves.
CDNA_TILES = [(256, 64, 8), (128, 64, 4), (64, 64, 4)]
RDNA_TILES = [(128, 32, 8), (128, 32, 4), (64, 32, 4), (32, 32, 2)]
DECODE_TILES = [(16, 128, 4), (16, 64, 4), (16, 32, 2)]
MOST_SPLITS = 512
SHORTEST_PART = 128


def packed(problem: Attention) -> Attention:
    """Without a mask, the heads that share k and v are just more queries."""
    if problem.causal:
        return problem
    return replace(problem, heads=problem.kv_heads, queries=problem.group * problem.queries)


def attention_program(
    problem: Attention, chip: str, tuning: Tuning, splits: int = 1
) -> PeerProgram:
    """With the keys split, a second kernel merges the parts."""
    p = packed(problem)
    share, count = divide_k(p.keys, replace(tuning, tile_k=tuning.tile_n), splits)
    assert count == 1 or not p.causal
    heads, blocks = p.batch * p.heads, math.ceil(p.queries / tuning.tile_m)
    rows = heads * p.queries
    q, k, v, o = (Array(p.dtype, math.prod(t.shape), name) for name, t in p.arrays.items())
    parts, log_mass = Array("f32", count * o.elements, "parts"), Array("f32", count * rows)
    attend = compile_function(
        flash_kernels.attention,
        chip,
        tuning,
        grid=(heads, blocks, count) if tuning.heads_first else (blocks, heads, count),
        arguments={
            "q": q,
            "k": k,
            "v": v,
            "o": parts if count > 1 else o,
            "log_mass": log_mass if count > 1 else q,
            "queries": Scalar("i32", p.queries),
            "keys": Scalar("i32", p.keys),
            "share": Scalar("i32", share),
            "scale_log2": Scalar("f32", math.log2(math.e) / math.sqrt(p.head_qk)),
        },
        constants={
            "kv_heads": p.batch * p.kv_heads,
            "group": p.group,
            "head_qk": p.head_qk,
            "head_v": p.head_v,
            "padded_qk": next_power_of_2(p.head_qk),
            "padded_v": next_power_of_2(p.head_v),
            "tile_m": tuning.tile_m,
            "tile_n": tuning.tile_n,
            "heads_first": tuning.heads_first,
            "causal": p.causal,
            "split": count > 1,
            "ragged_keys": p.keys % tuning.tile_n != 0,
        },
    )
    if count == 1:
        return PeerProgram((attend,), {})
    padded_count = next_power_of_2(count)
    tile = min(next_power_of_2(p.head_v), max(8, 2048 // padded_count))
    merge = compile_function(
        flash_kernels.merge_parts,
        chip,
        Tuning(),
        grid=(rows, math.ceil(p.head_v / tile), 1),
        arguments={"parts": parts, "log_mass": log_mass, "o": o},
        constants={"count": count, "padded_count": padded_count, "head_v": p.head_v, "tile": tile},
    )
    sizes = {"parts": 4 * parts.elements, "log_mass": 4 * log_mass.elements}
    return PeerProgram((attend, merge), sizes)


@dataclass(frozen=True)
class FlashSearch:
    problem: Attention
    chip: str
    compute_units: int
    #: Whether to try every tile with both numbers of stages.
    exhaustive: bool = False

    @property
    def most_splits(self) -> int:
        return 1 if self.problem.causal else min(MOST_SPLITS, self.problem.keys // SHORTEST_PART)

    def starting_configs(self) -> list[Config]:
        p, configs = packed(self.problem), []
        tiles = CDNA_TILES if self.chip.startswith("gfx9") else RDNA_TILES
        for m, n, waves in DECODE_TILES if p.queries <= 16 else tiles:
            workgroups = p.batch * p.heads * math.ceil(p.queries / m)
            splits = max(1, min(self.compute_units // workgroups, self.most_splits))
            for stages in (1, 2) if self.exhaustive else (1,):
                configs += [Config(Tuning(m, n, 0, waves, stages), splits)]
        return configs

    def variations(self) -> Iterator[Variation]:
        def splits(config: Config) -> list[Config]:
            counts = (4 * config.splits, 2 * config.splits, config.splits // 2)
            return [replace(config, splits=n) for n in counts if 1 <= n <= self.most_splits]

        decodes = packed(self.problem).queries <= 16
        yield lambda config: vary(config, "stages", 2)
        if decodes:
            yield splits
        elif self.chip.startswith("gfx9"):
            yield lambda config: vary(config, "instruction", 32)
        yield lambda c: vary(c, "tile_n", 2 * c.tuning.tile_n, c.tuning.tile_n // 2)
        yield lambda config: vary(config, "waves_per_simd", 2)
        if not decodes:
            yield lambda config: vary(config, "heads_first", False)
