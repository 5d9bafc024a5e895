#!/usr/bin/env python3
"""Llama-3-8B from PyTorch: our share of its compile time, and the cost of masks and of int4.

It needs the Python package, with its extra for PyTorch, and transformers.
"""

import argparse
import functools
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rows import Wrapped
from torch.nn import functional

import ck_mlir.torch
from harness import processes
from harness.llama import HEADS, HIDDEN, KEY_HEADS, WIDTH, Llama
from harness.markdown import table
from harness.options import add_tool_options, tools_of
from harness.tools import ToolError, Tools
from harness.workload import chip_heading

BATCH, LENGTH = 2, 2048
#: How many weights share a scale.
GROUP = 128

empty = functools.partial(torch.empty, dtype=torch.bfloat16, device="meta")


def compile_seconds(chip: str, is_dynamic: bool) -> float:
    tokens = empty(BATCH, LENGTH).long()
    shapes = [dict.fromkeys([0, 1], torch.export.Dim.DYNAMIC)] if is_dynamic else None
    with ck_mlir.torch.report() as report:
        ck_mlir.torch.compile(Llama(), (tokens,), dynamic_shapes=shapes, target=chip, cache=False)
    return report.compile_seconds


def attention_of_layer(chip: str, is_padded: bool) -> float:
    inputs = [empty(BATCH, LENGTH).long() for _ in range(1 + is_padded)]
    compiled = ck_mlir.torch.compile(Llama(layers=1), inputs, target=chip, device="sim")
    assert compiled.program
    lines = compiled.mlir.splitlines()
    kernels = compiled.program.profile()["kernels"]
    own = (each for each in kernels if "ck.attention" in lines[each.get("line", 1) - 1])
    return float(sum(each["microseconds"] for each in own))


def attention_with_mask_tensor(tools: Tools, chip: str) -> float:
    """The compiler does not see that the mask is causal. The first sequence has some padding."""
    positions = np.arange(LENGTH)
    mask = np.tile(positions[:, None] >= positions, (BATCH, 1, 1, 1))
    mask[0, ..., :5] = False
    heads = [empty(BATCH, count, LENGTH, WIDTH // HEADS) for count in (HEADS, KEY_HEADS, KEY_HEADS)]
    attend = Wrapped(functools.partial(functional.scaled_dot_product_attention, enable_gqa=True))
    inputs = (*heads, empty(mask.shape).bool())
    compiled = ck_mlir.torch.compile(attend, inputs, target=chip, device="sim")
    assert compiled.program
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mask.npy")
        np.save(file, mask)
        parameters = compiled.program[""].plan["arguments"]
        given = [f"--input={file if each['element'] == 'i1' else 'random'}" for each in parameters]
        return tools.time_function(compiled.mlir, chip, given).microseconds


def by_int4(x: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    nibbles = torch.stack([packed & 15, packed >> 4], -1).view(*scales.shape, GROUP)
    return x @ ((nibbles.to(x.dtype) - 8) * scales[..., None]).flatten(1).T


def decode(tools: Tools, chip: str, is_int4: bool) -> float:
    """The three products of an MLP, for one token."""
    total = 0.0
    for outputs, depth in (HIDDEN, WIDTH), (HIDDEN, WIDTH), (WIDTH, HIDDEN):
        narrow = empty(outputs, depth // 2).byte(), empty(outputs, depth // GROUP)
        weights = narrow if is_int4 else (empty(outputs, depth),)
        product = Wrapped(by_int4 if is_int4 else functional.linear)
        text = ck_mlir.torch.compile(product, (empty(1, depth), *weights), device="sim").mlir
        total += tools.time_function(text, chip).microseconds
    return total


def column(tools: Tools, chip: str) -> dict[str, str]:
    causal, wide = attention_of_layer(chip, is_padded=False), decode(tools, chip, is_int4=False)

    def beside(time: float, base: float) -> str:
        return f"{time:.0f} us ({time / base:.2f}x)"

    return {
        "Compiling, static sizes": f"{compile_seconds(chip, is_dynamic=False):.1f} s",
        "Compiling, any batch and length": f"{compile_seconds(chip, is_dynamic=True):.1f} s",
        "Causal attention": f"{causal:.0f} us",
        "With a padding mask": beside(attention_of_layer(chip, is_padded=True), causal),
        "With both as one tensor": beside(attention_with_mask_tensor(tools, chip), causal),
        "An MLP's products for one token, bf16": f"{wide:.0f} us",
        "With int4 weights": beside(decode(tools, chip, is_int4=True), wide),
    }


def report(tools: Tools, chips: Sequence[str]) -> str:
    columns = [column(tools, chip) for chip in chips]
    rows = ([name, *(each[name] for each in columns)] for name in columns[0])
    return table([f"Compiled on {processes.processor()}", *map(chip_heading, chips)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_tool_options(parser)
    options = parser.parse_args()
    print(report(tools_of(options), options.chips))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ToolError, ValueError) as error:
        sys.exit(f"pytorch.py: error: {error}")
