"""Compiles Triton's products with scales."""

import math
from dataclasses import replace

from peers import scaled_kernels
from peers.kernel import PeerError, PeerProgram, Scalar
from peers.problems import Scaled
from peers.with_triton import TYPES, Array, Tuning, add_parts, compile_function, divide_k


def scaled_program(problem: Scaled, chip: str, tuning: Tuning, splits: int = 1) -> PeerProgram:
    m, n, k = problem.m, problem.n, problem.k
    if problem.scheme != "mx":
        tuning = replace(tuning, tile_k=min(tuning.tile_k, problem.group))
    if k % tuning.tile_k:
        raise PeerError("the tile's depth does not divide k")
    share, count = divide_k(k, tuning, splits)
    # Triton takes the types that it lacks as bytes.
    arrays = {
        name: Array(each.dtype, math.prod(each.shape))
        if each.dtype in TYPES
        else Array("u8", each.bytes)
        for name, each in problem.arrays.items()
    }
    if count > 1:
        arrays["c"] = Array("f32", count * m * n, "parts")
    rows = math.ceil(m / tuning.tile_m)
    band = math.gcd(rows, 16)
    sizes = {"m": m, "n": n, "k": k, "share": share}
    multiply = compile_function(
        scaled_kernels.scaled_matmul,
        chip,
        tuning,
        grid=(band, rows // band * math.ceil(n / tuning.tile_n), count),
        arguments={**arrays, **{name: Scalar("i32", size) for name, size in sizes.items()}},
        constants={
            "scheme": problem.scheme,
            "group": problem.group,
            "tile_m": tuning.tile_m,
            "tile_n": tuning.tile_n,
            "tile_k": tuning.tile_k,
        },
    )
    if count == 1:
        return PeerProgram((multiply,), {})
    return add_parts(multiply, chip, Array(problem.result, m * n), count)
