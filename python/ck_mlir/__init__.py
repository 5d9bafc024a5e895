"""Compiles MLIR's linalg for AMD GPUs, and calls it on NumPy arrays or DLPack tensors."""

from ck_mlir._native import CompileError, Error, Tensor
from ck_mlir._program import Function, Program, compile, load

__all__ = ["CompileError", "Error", "Function", "Program", "Tensor", "compile", "load"]
