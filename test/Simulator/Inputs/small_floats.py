"""Checks the conversions to and from 8- and 4-bit floats, through LLVM's intrinsics for them.

    small_floats.py CHIP [LLC OPTION...]

Each case works on %x, a word of which every byte takes all 256 values, or on the floats %a and %b.
"""

import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
from against_host import run_kernel

LANES = 256
KERNEL = """
define amdgpu_kernel void @convert(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr [3 x i32], ptr addrspace(1) %in, i32 %lane
  %all = load {{i32, float, float}}, ptr addrspace(1) %from
  %x = extractvalue {{i32, float, float}} %all, 0
  %a = extractvalue {{i32, float, float}} %all, 1
  %b = extractvalue {{i32, float, float}} %all, 2
  %pair = bitcast i32 %x to <2 x i16>
  {body}
  ret void
}}
"""

generator = np.random.default_rng(0)
x = np.stack([generator.permutation(256) for _ in range(4)], 1).astype(np.uint8)
floats = generator.standard_normal((LANES, 2)) * 2.0 ** generator.integers(-12, 17, (LANES, 2))
floats = floats.astype(np.float32)


def cases(chip):
    """Yields the result's IR type, the call, the NumPy type to read it as, and its value."""
    fnuz = chip == "gfx942"
    for name, dtype in {
        "fp8": ml_dtypes.float8_e4m3fnuz if fnuz else ml_dtypes.float8_e4m3fn,
        "bf8": ml_dtypes.float8_e5m2fnuz if fnuz else ml_dtypes.float8_e5m2,
    }.items():
        wide = x.view(dtype).astype(np.float32)
        for byte in range(4):
            yield "float", f"cvt.f32.{name}(i32 %x, i32 {byte})", np.float32, wide[:, [byte]]
            if chip == "gfx950":
                call = f"cvt.scalef32.f32.{name}(i32 %x, float 4.0, i32 {byte})"
                yield "float", call, np.float32, wide[:, [byte]] * 4
        for word in range(2):
            half = slice(2 * word, 2 * word + 2)
            packed = x.view(dtype).copy()
            packed[:, half] = floats.astype(dtype)
            yield "<2 x float>", f"cvt.pk.f32.{name}(i32 %x, i1 {word})", np.float32, wide[:, half]
            yield "i32", f"cvt.pk.{name}.f32(float %a, float %b, i32 %x, i1 {word})", dtype, packed
            if chip == "gfx950":
                call = f"cvt.scalef32.pk.bf16.{name}(i32 %x, float 0.5, i1 {word})"
                yield "<2 x bfloat>", call, ml_dtypes.bfloat16, wide[:, half] / 2
                packed = packed.copy()
                packed[:, half] = (floats / 4).astype(dtype)
                operands = f"<2 x i16> %pair, float %a, float %b, float 4.0, i1 {word}"
                yield "<2 x i16>", f"cvt.scalef32.pk.{name}.f32({operands})", dtype, packed

    fp4 = ml_dtypes.float4_e2m1fn
    for byte in range(4) if chip == "gfx950" else []:
        nibbles = np.stack([x[:, byte] & 15, x[:, byte] >> 4], 1)
        call = f"cvt.scalef32.pk.f16.fp4(i32 %x, float 2.0, i32 {byte})"
        yield "<2 x half>", call, np.float16, nibbles.view(fp4).astype(np.float32) * 2
        packed = x.copy()
        packed[:, byte] = (floats / 2).astype(fp4).view(np.uint8) @ [1, 16]
        call = f"cvt.scalef32.pk.fp4.f32(i32 %x, float %a, float %b, float 2.0, i32 {byte})"
        yield "i32", call, np.uint8, packed


def main(chip, *options):
    chosen = list(cases(chip))
    body = "\n".join(
        f"%r{n} = call {type_} @llvm.amdgcn.{call}\n"
        f"%to{n} = getelementptr [{len(chosen)} x i64], ptr addrspace(1) %out, i32 %lane, i32 {n}\n"
        f"store {type_} %r{n}, ptr addrspace(1) %to{n}"
        for n, (type_, call, _, _) in enumerate(chosen)
    )
    buffers = np.hstack([x, floats.view(np.uint8)]), np.zeros((LANES, len(chosen), 8), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        source = KERNEL.format(body=body)
        out = run_kernel(source, "convert", 1, LANES, *buffers, Path(folder), chip, options)
    for n, (_, call, dtype, expected) in enumerate(chosen):
        found = out[:, n].view(dtype)[:, : expected.shape[1]]
        np.testing.assert_array_equal(found.astype(np.float32), expected.astype(np.float32), call)


if __name__ == "__main__":
    main(*sys.argv[1:])
