"""The programs that the benchmark times compute the product, those of two kernels included."""

# REQUIRES: peers
# RUN: env PYTHONPATH=%root/bench:%root/test/Peers/Inputs TRITON_CACHE_DIR=%t %python %s

import tempfile

import numpy as np
from check_peers import TYPES, launch, pose

from peers import with_iree, with_triton
from peers.problems import Matmul
from peers.with_triton import Tuning


def check(problem, program, launches):
    assert len(program.kernels) == launches
    arrays, _, dtype, expected, allowed = pose(problem)
    arrays["c"] = np.full(expected.shape, 77, TYPES[dtype])
    for name, size in program.temporaries.items():
        arrays[name] = np.full(size // 4, np.nan, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for kernel in program.kernels:
            output = [each for each in kernel.arguments if isinstance(each, str)][-1]
            arrays[output] = launch(kernel, arrays, output, folder)
    assert np.all(np.abs(arrays["c"].astype(np.float64) - expected) <= allowed), problem


# 15 tiles do not divide among 8 chiplets. Of 7 parts of k, two are empty and one is short.
for chip, layout, splits in [("gfx942", "nt", 1), ("gfx942", "nt", 7), ("gfx1201", "tn", 3)]:
    problem = Matmul(70, 150, 300, layout=layout)
    program = with_triton.matmul_program(problem, chip, Tuning(32, 32, 32, chiplets=8), splits)
    check(problem, program, launches=min(splits, 2))

problem = Matmul(64, 64, 32768, "bf16", "bf16", "tn")
options = ["--iree-dispatch-creation-enable-split-reduction"]
check(problem, with_iree.compile_program(problem, "gfx942", options), launches=2)
