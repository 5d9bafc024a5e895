"""Generates text with a published language model, compiled and in eager PyTorch.

    python examples/generate_text.py [PROMPT] [--model NAME] [--tokens COUNT] [--target CHIP]

It needs `transformers`, which downloads the model from Hugging Face. Without a GPU the kernels run
in the simulator.
"""

# mypy: disable-error-code="no-untyped-call"

import argparse
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import ck_mlir.torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The capital of France is")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=8)
    parser.add_argument("--target", help="by default the GPU's chip, or else gfx942")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer: Any = AutoTokenizer.from_pretrained(options.model)
    model: Any = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    model.to(device)
    inputs = tokenizer(options.prompt, return_tensors="pt").to(device)
    greedy = {"max_new_tokens": options.tokens, "do_sample": False}
    expected = model.generate(**inputs, **greedy)

    chosen = {"target": options.target} if options.target else None
    model.compile(backend="ck_mlir", dynamic=True, options=chosen)
    with ck_mlir.torch.report() as report:
        tokens = model.generate(**inputs, **greedy)

    print(tokenizer.decode(tokens[0]))
    print(f"{report.compilations} compilations; ops left to PyTorch: {report.fallbacks}")
    if not torch.equal(tokens, expected):
        raise SystemExit(f"eager PyTorch gives: {tokenizer.decode(expected[0])}")
    print("Eager PyTorch gives the same tokens.")


if __name__ == "__main__":
    main()
