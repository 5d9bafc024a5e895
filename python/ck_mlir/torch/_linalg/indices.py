"""Arithmetic on sizes and indices, which are SymPy expressions."""

import functools
from collections.abc import Callable
from typing import Any

import sympy

from ck_mlir.torch._linalg.types import Size, Unsupported, as_size, is_static

#: By the name of the expression's class.
_OPS = {
    "Add": "addi",
    "Mul": "muli",
    "Max": "maxsi",
    "Min": "minsi",
    "FloorDiv": "floordivsi",
    "CleanDiv": "floordivsi",
    "Mod": "remsi",
}


class Loop(sympy.Symbol):  # type: ignore[misc]
    """A loop of a body. Its name is that of its dimension in an affine map."""


class Variable(sympy.Dummy):  # type: ignore[misc]
    """An index that a body computes from data."""


@functools.cache
def loop(position: int) -> Loop:
    return Loop(f"d{position}", integer=True, nonnegative=True)


def varies(index: Size) -> bool:
    """Whether `index` differs from one element to the next."""
    return isinstance(index, sympy.Basic) and any(
        isinstance(symbol, Loop | Variable) for symbol in index.free_symbols
    )


def as_linear(index: Size) -> tuple[Size, dict[Loop, Size]] | None:
    """An offset, and a factor for each loop."""
    if not varies(index):
        return index, {}
    if isinstance(index, Loop):
        return 0, {index: 1}
    loops = sorted((s for s in index.free_symbols if isinstance(s, Loop)), key=str)
    offset, factors = 0, dict.fromkeys(loops, 0)
    for term in sympy.Add.make_args(sympy.expand_mul(index, deep=False)):
        factor, rest = term.as_independent(*loops, as_Add=False)
        if varies(factor) or (rest != 1 and rest not in factors):
            return None
        if rest == 1:
            offset += factor
        else:
            factors[rest] += factor
    return as_size(offset), {each: as_size(factor) for each, factor in factors.items()}


def write_index(index: Any, operand: Callable[[Size], str], emit: Callable[[str], str]) -> str:
    """Writes the outermost operation of `index`, and gives its name."""
    if is_static(index):
        return emit(f"arith.constant {index} : index")
    kind = type(index).__name__
    if kind == "PythonMod":
        dividend, divisor = map(operand, index.args)
        quotient = emit(f"arith.floordivsi {dividend}, {divisor} : index")
        return emit(
            f"arith.subi {dividend}, {emit(f'arith.muli {quotient}, {divisor} : index')} : index"
        )
    if kind == "Pow" and index.exp.is_Integer and index.exp > 0:
        kind, operands = "Mul", [index.base] * int(index.exp)
    else:
        operands = index.args
    if kind not in _OPS:
        raise Unsupported(f"its index {index} is not integer arithmetic")
    return functools.reduce(
        lambda a, b: emit(f"arith.{_OPS[kind]} {a}, {b} : index"), map(operand, operands)
    )


def is_arithmetic(index: Any) -> bool:
    """Whether `write_index` can write all of `index`."""
    if is_static(index) or index.is_Integer:
        return True
    if index.is_Symbol:
        return bool(index.is_integer)
    if index.is_Pow:
        return bool(index.exp.is_Integer and index.exp > 0 and is_arithmetic(index.base))
    return type(index).__name__ in (*_OPS, "PythonMod") and all(map(is_arithmetic, index.args))
