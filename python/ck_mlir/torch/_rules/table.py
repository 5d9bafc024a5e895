"""The table of rules.

A rule takes the function that is being written, the type of the op's result or a sequence of them,
and then the op's own arguments. In those, tensors are ours and symbolic numbers are SymPy's.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

aten = torch.ops.aten
prims = torch.ops.prims

Rule = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[Any, Rule] = {}


def functional_overloads(op: Any) -> list[Any]:
    """`op`, or if it is a packet, those of its overloads that change no argument."""
    if not isinstance(op, torch._ops.OpOverloadPacket):
        return [op]
    overloads = [getattr(op, name) for name in op.overloads()]  # type: ignore[no-untyped-call]
    return [overload for overload in overloads if not overload._schema.is_mutable]


def registrar(table: dict[Any, Rule]) -> Callable[..., Callable[[_Rule], _Rule]]:
    def decorator(*ops: Any) -> Callable[[_Rule], _Rule]:
        def register(function: _Rule) -> _Rule:
            for op in ops:
                table.update(dict.fromkeys(functional_overloads(op), function))
            return function

        return register

    return decorator


def rule(*ops: Any) -> Callable[[_Rule], _Rule]:
    return registrar(RULES)(*ops)
