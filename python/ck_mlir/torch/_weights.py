"""The parameters, buffers and constants of an exported module, as they are at each call."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch


class Weights:
    """A large model has hundreds, so each is one look-up in a dictionary that was found before."""

    def __init__(
        self, module: torch.nn.Module, names: Sequence[str], constants: Mapping[str, Any]
    ) -> None:
        self._module, self._names, self._constants = module, names, constants
        self._find()

    def _find(self) -> None:
        self._tables: list[Mapping[str, Any]] = []
        self._keys: list[str] = []
        # The way to each owner, so that a module which has been replaced is noticed.
        steps: dict[tuple[int, str], tuple[Any, str, Any]] = {}
        for name in self._names:
            *path, key = name.split(".")
            owner: Any = self._module
            for step in path:
                children = getattr(owner, "_modules", {})
                owner = children.get(step)
                if owner is not None:
                    steps[id(children), step] = children, step, owner
            tables = (
                (vars(owner).get(kind, {}) for kind in ("_parameters", "_buffers"))
                if owner is not None
                else ()
            )
            table = next((each for each in tables if key in each), None)
            if table is None and owner is not None and key in vars(owner):
                table = vars(owner)
            self._tables.append(self._constants if table is None else table)
            self._keys.append(name if table is None else key)
        self._parents = [children for children, _, _ in steps.values()]
        self._steps = [step for _, step, _ in steps.values()]
        self._children = [child for _, _, child in steps.values()]

    def current(self) -> list[Any]:
        if list(map(dict.get, self._parents, self._steps)) != self._children:
            self._find()
        return list(map(operator.getitem, self._tables, self._keys))

    def __reduce__(self) -> tuple[Any, ...]:
        """The module's class need not be importable where the copy is loaded."""
        tensors = dict(zip(self._names, self.current(), strict=True))
        return Weights, (torch.nn.Module(), self._names, tensors)
