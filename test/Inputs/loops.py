"""Finds the main loop in the assembly of anything that has a `source()`."""

import re
import subprocess
import tempfile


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
