#!/usr/bin/env python3
"""Llama-3-8B from PyTorch: our share of its compile time, and the cost of masks and of int4.

It needs the Python package, with its extra for PyTorch, and transformers.
"""

import argparse
import functools
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rows import Wrapped
from torch import Tensor
from torch.nn import functional
from transformers.masking_utils import create_causal_mask

import ck_mlir.torch
from harness import processes
from harness.llama import HEADS, HIDDEN, WIDTH, Llama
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


class Attention(torch.nn.Module):
    """One layer's, with the mask that the model would make. Without one it uses `is_causal`."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = Llama(layers=1).get_submodule("model.model.layers.0.self_attn")

    def forward(self, x: Tensor, angles: tuple[Tensor, Tensor], mask: Tensor | None) -> Any:
        mask = (
            create_causal_mask(self.attention.config, x, mask, None) if mask is not None else None
        )
        return self.attention(x, position_embeddings=angles, attention_mask=mask)[0]


def attention(tools: Tools, chip: str, mask: np.ndarray | None) -> float:
    """Of its attention kernels alone, which also rotate the queries."""
    angles = empty(1, LENGTH, WIDTH // HEADS), empty(1, LENGTH, WIDTH // HEADS)
    inputs = empty(BATCH, LENGTH, WIDTH), angles, None if mask is None else empty(mask.shape).bool()
    compiled = ck_mlir.torch.compile(Attention(), inputs, target=chip, device="sim")
    assert compiled.program
    with tempfile.TemporaryDirectory() as folder:
        code, contents = Path(folder, "attention.hsaco"), Path(folder, "mask.npy")
        compiled.program.save(code)
        if mask is not None:
            np.save(contents, mask)
        elements = (each["element"] for each in compiled.program[""].plan["arguments"])
        given = [f"--input={contents if each == 'i1' else 'random'}" for each in elements]
        profile = json.loads(tools.run("ck-run", code, "--device=sim", "--profile=json", *given))
    lines = compiled.mlir.splitlines()
    own = (each for each in profile["kernels"] if "ck.attention" in lines[each.get("line", 1) - 1])
    return float(sum(each["microseconds"] for each in own))


def by_int4(x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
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
    padding = np.arange(LENGTH) >= 5 * np.arange(BATCH)[:, None]
    whole = np.tri(LENGTH, dtype=bool) & padding[:, None, None, :]
    causal, wide = attention(tools, chip, None), decode(tools, chip, is_int4=False)

    def beside(time: float, base: float) -> str:
        return f"{time:.0f} us ({time / base:.2f}x)"

    return {
        "Compiling, static sizes": f"{compile_seconds(chip, is_dynamic=False):.1f} s",
        "Compiling, any batch and length": f"{compile_seconds(chip, is_dynamic=True):.1f} s",
        "Attention with `is_causal`": f"{causal:.0f} us",
        "With a padding mask": beside(attention(tools, chip, padding), causal),
        "With the whole mask as a tensor": beside(attention(tools, chip, whole), causal),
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
