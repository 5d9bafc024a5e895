# RUN: env PYTHONPATH=%root/python %python -B %s %root/examples/matmul.mlir
"""The Python example gives NumPy's product, and passes on the cause of an error."""

import sys
from pathlib import Path

import numpy as np
from from_numpy import run

source = Path(sys.argv[1])
rng = np.random.default_rng(0)
a, b = (rng.integers(-2, 3, (rows, 384)).astype(np.float16) for rows in (512, 640))
np.testing.assert_array_equal(run(source, "gfx1201", a, b), a.astype("f") @ b.astype("f").T)

with np.testing.assert_raises_regex(RuntimeError, "640x384"):
    run(source, "gfx1201", a, a)
