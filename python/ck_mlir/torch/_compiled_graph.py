"""A graph once it is compiled. It holds no FX graph, and can be pickled."""

import types
from collections.abc import Mapping
from typing import Any

import ck_mlir
from ck_mlir.torch import _report
from ck_mlir.torch._part import Part

_FORMAT_VERSION = 1


class CompiledGraph:
    def __init__(
        self, source: str, attributes: dict[str, Any], fallbacks: Mapping[str, str]
    ) -> None:
        """`source` is from a `Caller`. `fallbacks` has the reason for each op that PyTorch runs."""
        self._source, self._attributes, self._fallbacks = source, attributes, fallbacks
        self.parts = [each for each in attributes.values() if isinstance(each, Part)]
        scope: dict[str, Any] = {}
        exec(compile(source, "<ck_mlir.torch>", "exec"), scope)
        self._forward = types.MethodType(scope["forward"], types.SimpleNamespace(**attributes))

    def __call__(self, inputs: list[Any]) -> Any:
        if _report.active:
            _report.note_fallbacks(self._fallbacks)
        return self._forward(*inputs)

    def __getstate__(self) -> tuple[Any, ...]:
        return _FORMAT_VERSION, self._source, self._attributes, self._fallbacks

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _FORMAT_VERSION:
            raise ck_mlir.Error(f"the module was saved in format {state[0]}, by a newer ck_mlir")
        CompiledGraph.__init__(self, *state[1:])
