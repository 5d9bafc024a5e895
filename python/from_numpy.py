#!/usr/bin/env python3
"""Runs a linalg function on NumPy arrays through ck-run, which must be on the path."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def run(source: Path, target: str, *arguments: NDArray[Any]) -> NDArray[Any]:
    """The function in `source` must have one result. An error carries ck-run's message."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.npy")
        command = ["ck-run", f"--target={target}", f"--output={result}"]
        for index, argument in enumerate(arguments):
            path = Path(folder, f"{index}.npy")
            np.save(path, argument)
            command.append(f"--input={path}")
        done = subprocess.run([*command, source.resolve()], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr.strip())
        return np.asarray(np.load(result))


if __name__ == "__main__":
    a, b = np.ones((512, 384), np.float16), np.ones((640, 384), np.float16)
    print(run(Path(__file__).parents[1] / "examples/matmul.mlir", "gfx942", a, b))
