"""Runs other compilers' kernels through ck-run's raw launch, and compares them with NumPy.

    check_peers.py CHIP [PATTERN...]

runs the cases whose names match one of the shell patterns, or else all of them.
"""

import fnmatch
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np

from peers import with_iree, with_triton
from peers.problems import Attention, Convolution, Matmul
from peers.with_triton import Tuning

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "i8": np.int8,
    "i32": np.int32,
}
FP8_FLAVOURS = {
    "gfx942": ["f8E4M3FNUZ", "f8E5M2FNUZ"],
    "gfx950": ["f8E4M3FN", "f8E5M2"],
    "gfx1201": ["f8E4M3FN", "f8E5M2"],
}


def cases(chip):
    """Yields each case's name, its problem, and what compiles it."""

    def triton(name, problem, *tile, **tuning):
        build = with_triton.matmul if isinstance(problem, Matmul) else with_triton.attention
        return f"triton-{name}", problem, partial(build, tuning=Tuning(*tile, **tuning))

    def iree(name, problem):
        return f"iree-{name}", problem, with_iree.compile_problem

    cdna = chip.startswith("gfx9")
    yield triton("matmul", Matmul(256, 256, 256))
    yield triton("attention", Attention(2, 256, 256, 64), 128, 64)
    yield iree("matmul", Matmul(256, 192, 256))
    yield iree("convolution", Convolution(2, 18, 18, 32, 64))

    for layout in ("nn", "tn", "tt"):
        yield triton(f"matmul-{layout}", Matmul(208, 144, 208, "bf16", "bf16", layout))
        yield iree(f"matmul-{layout}", Matmul(256, 128, 192, "bf16", "bf16", layout))
    yield triton("matmul-odd", Matmul(67, 45, 133), 32, 32, 32)
    yield triton("matmul-small-tile", Matmul(32, 32, 64, result="f32"), 16, 16, 16, instruction=0)
    yield triton("matmul-32x32", Matmul(256, 128, 128, result="f32"), instruction=32 * cdna)
    yield triton("matmul-8-waves", Matmul(512, 256, 512), 256, 256 if cdna else 128, waves=8)
    yield triton("matmul-3-stages", Matmul(256, 256, 512), 128, 128, 32, waves=8, stages=3)
    yield triton("matmul-spills", Matmul(256, 256, 128), 256, 256, 32, waves=2)
    yield triton("matmul-f32", Matmul(128, 96, 80, "f32", "f32"), 64, 64, 16)
    yield triton("matmul-f64", Matmul(64, 64, 48, "f64", "f64"), 32, 32, 16)
    for dtype, result in [("i8", "i32"), *((fp8, "f32") for fp8 in FP8_FLAVOURS.get(chip, []))]:
        yield triton(f"matmul-{dtype}", Matmul(128, 128, 256, dtype, result), 64, 64, 128)
        yield triton(
            f"matmul-{dtype}-nn", Matmul(128, 128, 256, dtype, result, "nn"), instruction=0
        )
        yield iree(f"matmul-{dtype}", Matmul(256, 128, 256, dtype, result))
    yield triton("attention-causal", Attention(2, 200, 200, 128, "bf16", causal=True), 128, 32)
    yield triton("attention-32x32", Attention(1, 256, 192, 128), 256, 64, waves=8, instruction=0)
    yield triton("attention-decode", Attention(3, 5, 333, 64), 16, 64)

    yield iree("matmul-odd", Matmul(67, 45, 133, result="f32"))
    yield iree("matmul-large", Matmul(1024, 1024, 512, result="f32"))
    yield iree("matmul-f32", Matmul(128, 96, 80, "f32", "f32"))
    yield iree("eight-rows", Matmul(8, 1024, 1024, "bf16", "bf16"))
    yield iree("matvec", Matmul(1, 256, 1024, result="f32"))
    yield iree("convolution-strided", Convolution(1, 33, 31, 3, 24, window=7, stride=2))
    yield iree("convolution-bf16", Convolution(2, 16, 16, 64, 48, dtype="bf16", result="bf16"))
    yield iree("convolution-i8", Convolution(1, 18, 18, 32, 32, dtype="i8", result="i32"))


def random(shape, dtype, generator):
    if dtype == "i8":
        return generator.integers(-128, 128, shape, dtype=np.int8)
    return generator.standard_normal(shape).astype(TYPES[dtype])


def solve_product(problem, a, b):
    if isinstance(problem, Matmul):
        return (a.T if problem.layout[0] == "t" else a) @ (b.T if problem.layout[1] == "t" else b)
    windows = np.lib.stride_tricks.sliding_window_view(a, b.shape[:2], axis=(1, 2))
    strided = windows[:, :: problem.stride, :: problem.stride]
    return np.einsum("npqcrs,rscf->npqf", strided, b, optimize=True)


def solve_attention(problem, q, k, v):
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(problem.head_size)
    if problem.causal:
        scores = np.where(np.tri(problem.queries, problem.keys, dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def epsilon(dtype):
    return 0 if dtype == "i32" else float(ml_dtypes.finfo(TYPES[dtype]).eps)


def pose(problem):
    """The inputs by name, the result's name and type, its value, and the error allowed in it."""
    generator = np.random.default_rng(0)
    if isinstance(problem, Attention):
        lengths = {"q": problem.queries, "k": problem.keys, "v": problem.keys}
        shapes = {name: (problem.heads, n, problem.head_size) for name, n in lengths.items()}
    else:
        shapes = {"a": problem.a_shape, "b": problem.b_shape}
    inputs = {name: random(shape, problem.dtype, generator) for name, shape in shapes.items()}
    wide = [array.astype(np.float64) for array in inputs.values()]

    if isinstance(problem, Attention):
        # The weights are rounded to the input type, and so is the result.
        magnitude = solve_attention(problem, wide[0], wide[1], np.abs(wide[2]))
        expected = solve_attention(problem, *wide)
        return inputs, "o", problem.dtype, expected, magnitude * epsilon(problem.dtype)
    expected = solve_product(problem, *wide)
    summed_in = problem.result if problem.result in ("i32", "f64") else "f32"
    drift = 8 * epsilon(summed_in) * solve_product(problem, *map(np.abs, wide))
    return inputs, "c", problem.result, expected, drift + np.abs(expected) * epsilon(problem.result)


def launch(kernel, arrays, output, folder):
    """Returns the array named `output` as the kernel leaves it."""
    files = {name: f"{folder}/{name}.npy" for name in arrays}
    for name, array in arrays.items():
        np.save(files[name], array.view(np.uint8))
    files[output] += f":{folder}/result.npy"
    Path(folder, "kernel.hsaco").write_bytes(kernel.code_object)
    command = ["ck-run", f"{folder}/kernel.hsaco", "--device=sim", *kernel.launch_options(files)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return np.load(f"{folder}/result.npy").view(arrays[output].dtype)


def passes(chip, problem, build):
    inputs, output, dtype, expected, allowed = pose(problem)
    arrays = {**inputs, output: np.full(expected.shape, 77, TYPES[dtype])}
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = launch(build(problem, chip), arrays, output, folder)
        except subprocess.CalledProcessError:
            return False
    return bool(np.all(np.abs(result.astype(np.float64) - expected) <= allowed))


def main(chip, *patterns):
    outcomes = []
    for name, problem, build in cases(chip):
        if not patterns or any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            outcomes.append(passes(chip, problem, build))
            print(f"{chip} {name}: {'right' if outcomes[-1] else 'WRONG'}", flush=True)
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
