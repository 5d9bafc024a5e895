"""The parameters, buffers and constants of an exported module, as they are at each call."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch


class Weights:
    """A large model has hundreds, so each is one look-up in a dictionary that was found before."""

    def __init__(
        self, module: torch.nn.Module, names: Sequence[str], exported: Mapping[str, Any]
    ) -> None:
        """`exported` is for those that the module lacks: constants, and the parts of a subclass."""
        self._module, self._names = module, names
        self._others = {name: exported[name] for name in names if not self._place_of(name, {})}
        self._find()

    def _place_of(self, name: str, steps: dict[Any, Any]) -> tuple[Mapping[str, Any], str] | None:
        """Adds the way to the tensor's owner to `steps`."""
        *path, key = name.split(".")
        owner: Any = self._module
        for step in path:
            children = owner._modules
            owner = children.get(step)
            if owner is None:
                return None
            steps[id(children), step] = children, step, owner
        tables = owner._parameters, owner._buffers, vars(owner)
        return next(((table, key) for table in tables if key in table), None)

    def _find(self) -> None:
        steps: dict[Any, Any] = {}
        places = [self._place_of(name, steps) or (self._others, name) for name in self._names]
        self._tables = [table for table, _ in places]
        self._keys = [key for _, key in places]
        # With these, a submodule that has been replaced is noticed.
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
