#!/usr/bin/env python3
"""Measures the host's share of a call from Python, under a HIP whose launches do nothing.

With the package installed, after scripts/test has built that HIP:

    HIP_SHIM=idle LD_LIBRARY_PATH=build/test/hip-shim:.rocm/lib \\
        ck-sim --target gfx942 -- python bench/call_overhead.py
"""

import ctypes
import itertools
import os
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import ck_mlir
import ck_mlir.torch
from harness.llama import Llama

ROOT = Path(__file__).parents[1]


Calls = dict[str, Callable[[], object]]
CAPSULE_NAME = b"dlpack_exchange_api"


def microseconds(call: Callable[[], object]) -> float:
    count = 1 + int(0.02 / min(timeit.repeat(call, number=1, repeat=3)))
    return min(timeit.repeat(call, number=count, repeat=20)) / count * 1e6


def treat_tensors_as_on_gpu() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, library = ROOT / "bench/harness/tensors_as_on_gpu.c", f"{folder}/library.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        wrap = ctypes.CDLL(library).wrap
    get, new = ctypes.pythonapi.PyCapsule_GetPointer, ctypes.pythonapi.PyCapsule_New
    get.restype, wrap.restype, new.restype = ctypes.c_void_p, ctypes.c_void_p, ctypes.py_object
    table = get(ctypes.py_object(torch.Tensor.__dlpack_c_exchange_api__), CAPSULE_NAME)
    wrapped = ctypes.c_void_p(wrap(ctypes.c_void_p(table)))
    torch.Tensor.__dlpack_c_exchange_api__ = new(wrapped, CAPSULE_NAME, None)


def calls_of_llama() -> Calls:
    """Its weights are never touched, so they take addresses but no memory."""
    treat_tensors_as_on_gpu()
    model = Llama().to_empty(device="cpu")
    tokens = torch.zeros(1, 8, dtype=torch.long)
    static, dynamic = (
        ck_mlir.torch.compile(model, (tokens,), dynamic_shapes=shapes, device="hip")
        for shapes in (None, [{1: torch.export.Dim.DYNAMIC}])
    )
    many = torch.zeros(1, 1 << 16, dtype=torch.long)
    lengths = itertools.count(9)
    return {
        "Llama-3-8B from PyTorch, static sizes": lambda: static(tokens),
        "Llama-3-8B from PyTorch, dynamic sizes seen before": lambda: dynamic(tokens),
        "Llama-3-8B from PyTorch, a new length": lambda: dynamic(many[:, : next(lengths)]),
    }


def calls_of_one_product() -> Calls:
    static, dynamic = (
        ck_mlir.compile(ROOT / "examples" / name, target="gfx942", device="hip")
        for name in ("matmul.mlir", "c/scaled_product.mlir")
    )
    a, b = (static.to_device(np.zeros((rows, 384), np.float16)) for rows in (512, 640))
    x, y = (dynamic.to_device(np.zeros(shape, np.float32)) for shape in ((100, 512), (512, 2)))
    fresh = itertools.count()
    return {
        "One product, static sizes": lambda: static(a, b),
        "One product, dynamic sizes seen before": lambda: dynamic(x, y, 1),
        "One product, dynamic sizes bound anew": lambda: dynamic(x, y, next(fresh)),
    }


def main() -> None:
    if os.environ.get("HIP_SHIM") != "idle":
        raise SystemExit(__doc__)
    for name, call in {**calls_of_one_product(), **calls_of_llama()}.items():
        print(f"{name}: {microseconds(call):.1f} us")


if __name__ == "__main__":
    main()
