"""A module that is exported and compiled ahead of time."""

# mypy: disable-error-code="no-untyped-call"

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo

import ck_mlir
from ck_mlir.torch._caller import Caller
from ck_mlir.torch._graph import compile_graph
from ck_mlir.torch._linalg.types import as_size
from ck_mlir.torch._options import Options
from ck_mlir.torch._partition import value_of
from ck_mlir.torch._weights import Weights


class CompiledModule:
    """What `compile` gives. It reads the module's own weights at each call, and has no gradient.

    It can be pickled, as by `torch.save`. The copy has the code objects, and weights of its own.
    """

    def __init__(self, module: torch.nn.Module, exported: ExportedProgram, **options: Any) -> None:
        specs = exported.graph_signature.input_specs
        state = [spec.target or "" for spec in specs if spec.kind != InputKind.USER_INPUT]
        self._weights = Weights(module, state, {**exported.state_dict, **exported.constants})
        self._given, self._returned = exported.call_spec
        args, kwargs = exported.example_inputs
        self._keywords = list(kwargs)
        placeholders = exported.graph.find_nodes(op="placeholder")[len(state) :]
        #: The arguments that are neither tensors nor symbols, by their positions.
        self._fixed = {
            position: example
            for position, example in enumerate(pytree.tree_leaves((args, kwargs)))
            if not isinstance(value_of(placeholders[position]), torch.Tensor | torch.SymInt)
        }
        self._updated = _update_in_place(exported)
        checks = partial(_check_inputs, exported, placeholders)
        self._graph = compile_graph(exported.graph_module, Options(options), checks)

    @property
    def programs(self) -> list[ck_mlir.Program]:
        """In the order in which they run. An op that PyTorch runs lies between two of them."""
        return [part.program for part in self._graph.parts]

    @property
    def program(self) -> ck_mlir.Program | None:
        """The only program, or None if nothing is computed."""
        if len(self.programs) > 1:
            raise ck_mlir.Error("the module has several programs, as PyTorch runs some of its ops")
        return next(iter(self.programs), None)

    @property
    def mlir(self) -> str:
        """The linalg of each program, as `--split-input-file` divides it."""
        return "\n// -----\n\n".join(part.mlir for part in self._graph.parts)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        ordered = {**{key: kwargs[key] for key in self._keywords if key in kwargs}, **kwargs}
        given, structure = pytree.tree_flatten((args, ordered))
        if structure != self._given:
            raise TypeError("the arguments are not arranged as in the example that was compiled")
        for position, example in self._fixed.items():
            value = given[position]
            if isinstance(value, torch.Tensor) or value != example:
                raise TypeError(f"the module was compiled for the value {example}, not {value}")
        inputs = self._weights.current() + given
        with torch.no_grad():
            results = self._graph(inputs)
        if self._updated:
            torch.autograd.graph.increment_version([inputs[each] for each in self._updated])
        return pytree.tree_unflatten(results, self._returned)


def _update_in_place(exported: ExportedProgram) -> list[int]:
    """Turns the outputs that are new values of inputs into copies. Gives the inputs' positions."""
    graph, signature = exported.graph, exported.graph_signature
    names = [spec.target or spec.arg.name for spec in signature.input_specs]
    placeholders, output = graph.find_nodes(op="placeholder"), graph.output_node()
    updated, returned = [], []
    for spec, value in zip(signature.output_specs, output.args[0], strict=True):
        if spec.kind in (OutputKind.USER_OUTPUT, OutputKind.TOKEN):
            returned.append(value)
            continue
        updated.append(names.index(spec.target or ""))
        with graph.inserting_before(output):
            copy = graph.call_function(
                torch.ops.aten.copy_.default, (placeholders[updated[-1]], value)
            )
        copy.meta = {**value.meta, "val": value_of(placeholders[updated[-1]])}
    output.args = (tuple(returned),)
    return updated


def _check_inputs(
    exported: ExportedProgram, inputs: Sequence[torch.fx.Node], caller: Caller
) -> None:
    """Refuses the sizes that the graph is not right for."""
    names: dict[Any, str] = {}
    for node in inputs:
        value = value_of(node)
        if isinstance(value, torch.SymInt):
            names[as_size(value)] = node.name
        for dim, size in enumerate(map(as_size, getattr(value, "shape", ()))):
            for symbol in getattr(size, "free_symbols", ()):
                names.setdefault(
                    symbol, f"{node.name}.size({dim})" if size == symbol else str(symbol)
                )
        if isinstance(value, torch.Tensor):
            caller.require_shape(node, node.name)
    for size, bounds in exported.range_constraints.items():
        # Tracing assumes a size of at least two, but its graph serves the smaller ones too.
        if bounds.lower > 2:
            caller.require(sympy.Ge(size, bounds.lower, evaluate=False), names)
        if bounds.upper != int_oo:
            caller.require(sympy.Le(size, bounds.upper, evaluate=False), names)
    for guard in caller.symbols.guards:
        caller.require(guard.expr, names)


def compile(
    module: torch.nn.Module,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> CompiledModule:
    """Takes the arguments of `torch.export.export`, and the options of `ck_mlir.compile`."""
    Options(options).check()
    args = (args,) if isinstance(args, torch.Tensor) else tuple(args)
    with torch.no_grad():
        exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)
        exported = exported.run_decompositions({})
    return CompiledModule(module, exported, **options)
