"""By default, a large product's main loop holds matrix, memory and scalar instructions alone."""

# REQUIRES: compiler
# RUN: %python %s

import json
import re
import subprocess
import tempfile

from products import CHIPS, Product


def tool(name, product, chip, *flags):
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(product.source())
        file.flush()
        return subprocess.check_output([name, file.name, "--target", chip, *flags], text=True)


def main_loop(product, chip):
    """The mnemonics of the loop with the most matrix instructions and no other loop inside."""
    lines = tool("ck-compile", product, chip, "--emit", "asm").splitlines()
    labels = {line[:-1]: i for i, line in enumerate(lines) if line.startswith(".LBB")}
    spans = [
        (labels[target[1]], i)
        for i, line in enumerate(lines)
        if (target := re.search(r"s_cbranch\w+ (\S+)", line)) and labels[target[1]] < i
    ]
    inner = [a for a in spans if not any(a != b and a[0] <= b[0] and b[1] <= a[1] for b in spans)]
    loops = [[line.split()[0] for line in lines[a:b] if line.strip()] for a, b in inner]
    return max(loops, key=lambda loop: count(loop, "v_(mfma|wmma)"))


def count(loop, pattern):
    return sum(bool(re.match(pattern, mnemonic)) for mnemonic in loop)


for chip in CHIPS:
    # Neither edges nor dynamic sizes cost a vector instruction.
    for product in (
        Product(8192, 8192, 8192, result="f16"),
        Product(8191, 8195, 8197, result="f16"),
        Product(8192, 8192, 8192, result="f16", dynamic="mnk"),
    ):
        loop = main_loop(product, chip)
        matrix = count(loop, "v_(mfma|wmma)")
        assert matrix >= 16, (chip, product, loop)
        assert count(loop, "v_") == matrix, (chip, product, loop)
        assert count(loop, "scratch_") == 0, (chip, product, loop)
        assert count(loop, "buffer_load") == count(loop, "buffer_load_(dwordx4|b128)") > 0, loop

    for layout in ("nt", "nn", "tn", "tt"):
        product = Product(8192, 8192, 8192, layout, result="f16")
        (kernel,) = json.loads(tool("ck-run", product, chip, "--profile=json"))["kernels"]
        assert kernel["bank_conflict_share"] < 0.005, (chip, layout, kernel["bank_conflicts"])
