"""Checks the matrix instructions that Triton and IREE seldom choose, against NumPy.

The layouts are those of AMD's Matrix Instruction Calculator. Values are small integers, so every
result is exact.
"""

import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from launch import launch, wave_size

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "xf32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "iu8": np.int8,
    "i32": np.int32,
}
#: The first register of A, B and C, in a file of 48 that is loaded and stored whole.
FIRST = {"A": 0, "B": 8, "C": 16}
REGISTERS = 48


@dataclass
class Form:
    chip: str
    name: str
    blocks: int = 1
    modifiers: str = ""

    def __post_init__(self):
        pattern = r"v_\w+?_(\w+)_(\d+)x\d+x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_(fp8|bf8))?"
        result, side, depth, a, b = re.match(pattern, self.name).groups()
        self.side, self.depth, self.lanes = int(side), int(depth), wave_size(self.chip)
        flavour = ("fnuz", "fnuz") if self.chip == "gfx942" else ("fn", "")
        types = TYPES | {
            "fp8": getattr(ml_dtypes, f"float8_e4m3{flavour[0]}"),
            "bf8": getattr(ml_dtypes, f"float8_e5m2{flavour[1]}"),
        }
        self.types = {"A": types[a], "B": types[b or a], "C": types[result]}

    def shape(self, matrix):
        """B is given transposed."""
        return self.blocks, self.side, self.side if matrix == "C" else self.depth

    def places(self, matrix):
        """The lane of each element, and its index among that lane's elements."""
        block, i, j = np.indices(self.shape(matrix))
        side = self.side
        if matrix != "C":
            per_lane = 16 if self.chip == "gfx1100" else i.size // self.lanes
            return (j // per_lane * self.blocks + block) * side + i, j % per_lane
        if self.chip == "gfx1100":
            return i % 2 * 16 + j, i // 2 * (4 // np.dtype(self.types["C"]).itemsize)
        if self.chip == "gfx1201":
            return i // 8 * 16 + j, i % 8
        if self.types["C"] == np.float64:
            return i % 4 * 16 + block * 4 + j, i // 4
        if side == 4:
            return block * 4 + j, i
        groups = 64 // side
        return i // 4 % groups * side + j, block * side * side // 64 + i // 4 // groups * 4 + i % 4


def check(form, expect=lambda a, b, c: a @ b.transpose(0, 2, 1) + c):
    generator = np.random.default_rng(0)
    registers = np.zeros((form.lanes, REGISTERS), np.uint32)
    values, operands = {}, {}
    for matrix, first in FIRST.items():
        values[matrix] = generator.integers(-3, 4, form.shape(matrix))
        elements = registers[:, first:].view(form.types[matrix])
        lane, index = form.places(matrix)
        elements[lane, index] = values[matrix]
        last = first + ((index.max() + 1) * elements.itemsize - 1) // 4
        operands[matrix] = f"v[{first + 8}:{last + 8}]"
    if form.chip == "gfx1100":
        registers[16:, : FIRST["C"]] = registers[:16, : FIRST["C"]]

    quads = [(f"v[{n + 8}:{n + 11}]", f"offset:{4 * n}") for n in range(0, REGISTERS, 4)]
    body = [
        f"v_mul_u32_u24 v1, {4 * REGISTERS}, v0",
        *(f"global_load_dwordx4 {quad}, v1, s[4:5] {offset}" for quad, offset in quads),
        "wait_loads",
        "{name} {C}, {A}, {B}, {C} ".format(name=form.name, **operands) + form.modifiers,
        "s_nop 15\ns_nop 15",
        *(f"global_store_dwordx4 v1, {quad}, s[6:7] {offset}" for quad, offset in quads),
    ]
    after = launch("\n".join(body), form.chip, registers, registers)
    found = after[:, FIRST["C"] :].view(form.types["C"])[form.places("C")]
    np.testing.assert_array_equal(found.astype(np.float64), expect(*values.values()), form.name)


def main():
    for form in [
        Form("gfx90a", "v_mfma_f32_32x32x4bf16"),
        Form("gfx90a", "v_mfma_f32_4x4x4bf16_1k", blocks=16),
        Form("gfx942", "v_mfma_f32_32x32x1_2b_f32", blocks=2),
        Form("gfx942", "v_mfma_i32_16x16x4_4b_i8", blocks=4),
        Form("gfx942", "v_mfma_f64_4x4x4_4b_f64", blocks=4),
        Form("gfx942", "v_mfma_f32_32x32x4_xf32"),
        Form("gfx942", "v_mfma_f32_32x32x16_fp8_bf8"),
        Form("gfx1100", "v_wmma_f16_16x16x16_f16"),
        Form("gfx1201", "v_wmma_bf16_16x16x16_bf16"),
        Form("gfx1201", "v_wmma_f32_16x16x16_bf8_fp8"),
    ]:
        check(form)
    check(
        Form("gfx942", "v_mfma_f32_16x16x4_4b_f16", 4, "cbsz:1 abid:1 blgp:3"),
        lambda a, b, c: a[[1, 1, 3, 3]] @ b[[1, 2, 3, 0]].transpose(0, 2, 1) + c,
    )
    check(
        Form("gfx1201", "v_wmma_i32_16x16x16_iu8", modifiers="neg_lo:[1,0,0]"),
        lambda a, b, c: a @ (b % 256).transpose(0, 2, 1) + c,
    )


if __name__ == "__main__":
    main()
