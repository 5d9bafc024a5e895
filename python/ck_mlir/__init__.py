"""Compiles MLIR's linalg for AMD GPUs, and calls it on NumPy arrays or DLPack tensors."""

import atexit

from ck_mlir._native import ArgumentError, CompileError, Error, Tensor, query_checks, synchronize
from ck_mlir._program import Function, Program, compile, load

__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "Function",
    "Program",
    "Tensor",
    "compile",
    "load",
    "query_checks",
    "synchronize",
]

# A failure in the last call may have had no later call or wait to report it.
atexit.register(query_checks)
