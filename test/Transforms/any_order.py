"""Each pass runs alone, on text. Given another level's IR it does no harm, or says why not."""

# RUN: %python %s %root/examples/linear_gelu.mlir gfx950 \
# RUN:   tile=64x64x64,pipeline=async,partition=stream-k
# RUN: %python %s %root/examples/tile_program.mlir gfx1100 prefetch=2

import subprocess
import sys
from pathlib import Path

path, chip, config = sys.argv[1:]
PASSES = [
    f"set-target=target={chip}",
    "normalize",
    "memrefs-to-tensors",
    "form-kernels",
    f"choose=config={config}",
    "tile",
    "partition",
    "distribute",
    "stage",
    "prefetch",
    "allocate-lds",
    "place-barriers",
    "plan-launches",
    "lower-to-lanes",
    "order",
    "lower-to-llvm",
    "emit-binary",
]


def apply(name, source):
    command = ["ck-opt", f"--ck-{name}"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


levels = {"the source": Path(path).read_text()}
for name in PASSES:
    done = apply(name, [*levels.values()][-1])
    assert done.returncode == 0, f"{name}: {done.stderr}"
    levels[f"the result of {name}"] = done.stdout
assert "gpu.binary" in done.stdout

faults = []
for source, level in {source: level for level, source in levels.items()}.items():
    for name in PASSES:
        done = apply(name, source)
        # What a pass leaves must verify, so an error has to be one of the pass's own.
        unverified = ["ck-opt", f"--ck-{name}", "--verify-each=false"]
        if done.returncode == 1:
            again = subprocess.run(
                unverified, input=source.encode(), capture_output=True, check=False
            )
            if again.returncode == 1 and "error: " in done.stderr:
                continue
        if done.returncode:
            faults.append(f"{name} on {level}: status {done.returncode}: {done.stderr[:200]}")
assert not faults, "\n".join(faults)
