"""Compiles with Triton, specialised as its own launcher would for aligned buffers."""

# mypy: disable-error-code="import-untyped,import-not-found"

import math
from dataclasses import dataclass, replace
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from peers import triton_kernels
from peers.kernel import PeerError, PeerKernel, PeerProgram, Scalar
from peers.problems import Matmul

#: Each MLIR type's name in Triton, and its size in bytes.
TYPES = {
    "f16": ("fp16", 2),
    "bf16": ("bf16", 2),
    "f32": ("fp32", 4),
    "f64": ("fp64", 8),
    "f8E4M3FN": ("fp8e4nv", 1),
    "f8E4M3FNUZ": ("fp8e4b8", 1),
    "f8E5M2": ("fp8e5", 1),
    "f8E5M2FNUZ": ("fp8e5b16", 1),
    "i8": ("i8", 1),
    "u8": ("u8", 1),
    "i32": ("i32", 4),
}


@dataclass(frozen=True)
class Tuning:
    tile_m: int = 128
    tile_n: int = 128
    #: Attention has none.
    tile_k: int = 64
    waves: int = 4
    stages: int = 2
    #: The matrix instruction's side, and the waves per SIMD to allow for; 0 lets Triton choose.
    instruction: int = 16
    waves_per_simd: int = 0
    #: Whether f32 operands may be multiplied at reduced precision.
    xf32: bool = False
    #: How many chiplets a matmul's order of tiles allows for.
    chiplets: int = 1
    #: Whether attention's grid runs through the heads before the blocks of queries.
    heads_first: bool = True


@dataclass(frozen=True)
class Array:
    dtype: str
    elements: int
    #: If it is not the parameter's.
    name: str | None = None


def compile_function(
    function: Any,
    chip: str,
    tuning: Tuning,
    grid: tuple[int, int, int],
    arguments: dict[str, Array | Scalar],
    constants: dict[str, Any],
) -> PeerKernel:
    """Compiles a `triton.jit` function whose parameters are `arguments`, then `constants`."""
    signature = {}
    hints: dict[tuple[int], list[list[Any]]] = {}
    for index, (name, argument) in enumerate(arguments.items()):
        if isinstance(argument, Array):
            element, size = TYPES[argument.dtype]
            signature[name] = f"*{element}"
            hints[index,] = [["tt.divisibility", 16]]
            if argument.elements * size < 2**31:
                hints[index,].append(["tt.pointer_range", 32])
        else:
            signature[name] = TYPES[argument.type][0]
            if argument.type == "i32" and argument.value % 16 == 0:
                hints[index,] = [["tt.divisibility", 16]]
    signature |= dict.fromkeys(constants, "constexpr")

    wave_size = 64 if chip.startswith("gfx9") else 32
    try:
        compiled = triton.compile(
            ASTSource(function, signature, constants, hints),
            target=GPUTarget("hip", chip, wave_size),
            options={
                "enable_fp_fusion": True,
                "num_warps": tuning.waves,
                "num_stages": tuning.stages,
                "matrix_instr_nonkdim": tuning.instruction,
                "waves_per_eu": tuning.waves_per_simd,
            },
        )
    except (RuntimeError, triton.TritonError) as error:
        raise PeerError(str(error)) from error
    order = [
        (each.name or name) if isinstance(each, Array) else each for name, each in arguments.items()
    ]
    # Triton appends two pointers to scratch memory, which these kernels do not use.
    null = Scalar("i64", 0)
    return PeerKernel(
        code_object=compiled.asm["hsaco"],
        name=compiled.metadata.name,
        grid=grid,
        block=(tuning.waves * wave_size, 1, 1),
        dynamic_lds=compiled.metadata.shared,
        arguments=(*order, null, null),
    )


def divide_k(k: int, tuning: Tuning, splits: int) -> tuple[int, int]:
    """The length of a part, in whole steps, and how many parts are not empty."""
    share = math.ceil(k / splits / tuning.tile_k) * tuning.tile_k
    return share, math.ceil(k / share)


def matmul(problem: Matmul, chip: str, tuning: Tuning, splits: int = 1) -> PeerKernel:
    """The arrays are a, b and c. With k split, `parts` takes the place of c."""
    m, n, k = problem.m, problem.n, problem.k
    share, parts = divide_k(k, tuning, splits)
    tiles = math.ceil(m / tuning.tile_m) * math.ceil(n / tuning.tile_n)
    return compile_function(
        triton_kernels.matmul,
        chip,
        tuning,
        grid=(tiles * parts, 1, 1),
        arguments={
            "a": Array(problem.dtype, m * k),
            "b": Array(problem.dtype, k * n),
            "c": Array(problem.result, parts * m * n, "parts" if splits > 1 else None),
            "m": Scalar("i32", m),
            "n": Scalar("i32", n),
            "k": Scalar("i32", k),
            "share": Scalar("i32", share),
        },
        constants={
            "transposed_a": problem.layout[0] == "t",
            "transposed_b": problem.layout[1] == "t",
            "tile_m": tuning.tile_m,
            "tile_n": tuning.tile_n,
            "tile_k": tuning.tile_k,
            "band": 4,
            "chiplets": tuning.chiplets,
            "split": splits > 1,
            "ragged_k": k % tuning.tile_k != 0,
            "accumulator": {"i8": tl.int32, "f64": tl.float64}.get(problem.dtype, tl.float32),
            "precision": "tf32" if tuning.xf32 else "ieee",
        },
    )


def add_parts(multiply: PeerKernel, chip: str, result: Array, count: int) -> PeerProgram:
    """`multiply` stores the f32 sum of each part of k, and a second kernel adds the parts.

    Atomic adds in f32 would take three kernels: to zero the sums, to add, and to round.
    """
    size, padded_count = result.elements, triton.next_power_of_2(count)
    tile = max(32, 2048 // padded_count)
    add = compile_function(
        triton_kernels.add_parts,
        chip,
        Tuning(),
        grid=(math.ceil(size / tile), 1, 1),
        arguments={
            "parts": Array("f32", count * size),
            "c": result,
            "size": Scalar("i32", size),
            "count": Scalar("i32", count),
        },
        constants={"padded_count": padded_count, "tile": tile},
    )
    return PeerProgram((multiply, add), {"parts": 4 * count * size})


def matmul_program(problem: Matmul, chip: str, tuning: Tuning, splits: int = 1) -> PeerProgram:
    if splits > 1:
        multiply = matmul(replace(problem, result="f32"), chip, tuning, splits)
        _, count = divide_k(problem.k, tuning, splits)
        return add_parts(multiply, chip, Array(problem.result, problem.m * problem.n), count)
    return PeerProgram((matmul(problem, chip, tuning),), {})
