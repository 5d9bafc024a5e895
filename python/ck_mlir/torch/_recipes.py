"""An op of a graph as a list of primitives.

The op's decompositions run on fake tensors, and the primitives that they reach are recorded. That
is done once for all calls of an op on equal types, as in a model's layers.
"""

# mypy: disable-error-code="no-untyped-call"

import dataclasses
import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch._refs.nn.functional
import torch._refs.special
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import TorchDispatchMode

from ck_mlir.torch._decompositions import DECOMPOSITIONS
from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import ELEMENTS, Tensor, Type, Unsupported, as_size
from ck_mlir.torch._nested import leaves, nested_map
from ck_mlir.torch._rules import RULES, movement
from ck_mlir.torch._rules.flex_attention import Subgraph

#: Some of PyTorch's decompositions lead to each other.
_DEEPEST = 24
_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


def attribute_of(node: Node) -> Any:
    return operator.attrgetter(str(node.target))(node.graph.owning_module)


def type_of(tensor: torch.Tensor) -> Type:
    return Type(tuple(map(as_size, tensor.shape)), tensor.dtype)


def check_tensor(tensor: torch.Tensor) -> None:
    if tensor.dtype not in ELEMENTS:
        raise Unsupported(f"it has a tensor of {tensor.dtype}")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg():
        raise Unsupported("it has a tensor that is not a plain strided one")


@dataclasses.dataclass(frozen=True)
class _Slot:
    """A tensor of a recipe. Those of the op's arguments come first, in order."""

    number: int


class _Step(NamedTuple):
    rule: Callable[..., Any]
    arguments: list[Any]
    options: dict[str, Any]
    #: A fake tensor, or a list of them. Each fills the next slot.
    results: Any


@dataclasses.dataclass(eq=False)
class Recipe:
    steps: list[_Step]
    results: Any

    @functools.cached_property
    def _typed_steps(self) -> list[_Step]:
        """Sizes are read only now, as recording a later op may have fixed one."""

        def typed(value: Any) -> Any:
            return type_of(value) if isinstance(value, FakeTensor) else as_size(value)

        return [_Step(step.rule, *nested_map(typed, step[1:])) for step in self.steps]

    @functools.cached_property
    def _shared(self) -> set[int]:
        """The slots that more than one op would otherwise compute."""
        read = leaves([[step[1:3] for step in self.steps], self.results])
        uses = Counter(value.number for value in read if isinstance(value, _Slot))
        return {number for number, count in uses.items() if count > 1}

    def apply(self, function: Function, tensors: list[Tensor], *, stores: bool = True) -> Any:
        """Unless it `stores`, elementwise results are left for their readers to compute."""
        slots = list(tensors)

        def filled(value: Any) -> Any:
            return slots[value.number] if isinstance(value, _Slot) else value

        for rule, arguments, options, types in self._typed_steps:
            results: Any
            if isinstance(types, Type) and 0 in types.shape:
                results = views.full(types, 0)
            elif isinstance(types, list) and all(
                isinstance(t, Type) and 0 in t.shape for t in types
            ):
                results = [views.full(each, 0) for each in types]
            else:
                given = nested_map(filled, arguments)
                results = rule(function, types, *given, **nested_map(filled, options))
            for result, of in zip(leaves(results), leaves(types), strict=True):
                if result is None:
                    continue
                if result.shape != of.shape:
                    # The sizes are equal, but are written differently.
                    result = views.view(result, of.shape, lambda at: at)
                if stores and len(slots) in self._shared:
                    function.settle(result)
                slots.append(result)
        results = nested_map(filled, self.results)
        for result in leaves(results):
            if stores and isinstance(result, Tensor):
                function.settle(result)
        return results


def _constant_step(data: torch.Tensor) -> _Step:
    return _Step(lambda function, _: movement.constant(function, data), [], {}, type_of(data))


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self._tensors = list(inputs)
        self._slots = {id(tensor): _Slot(number) for number, tensor in enumerate(inputs)}
        self._aliased = set(self._slots)
        self._active: list[Any] = []

    def slot_of(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in self._slots:
            self._add_constant(value)
        return self._slots[id(value)]

    def _add_constant(self, tensor: torch.Tensor) -> None:
        data = tensor.constant if isinstance(tensor, FakeTensor) else tensor
        if data is None:
            raise Unsupported("its decomposition has a tensor of unknown origin")
        self.steps.append(_constant_step(data))
        self._add(tensor)

    def _add(self, tensor: torch.Tensor) -> None:
        check_tensor(tensor)
        self._slots[id(tensor)] = _Slot(len(self._tensors))
        self._tensors.append(tensor)

    def __torch_dispatch__(
        self,
        op: Any,
        _: Any,
        arguments: Sequence[Any] = (),
        options: Mapping[str, Any] | None = None,
    ) -> Any:
        return self.record(op, arguments, options or {})

    def record(self, op: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
        if op is torch.ops.prim.device.default:
            return op(*arguments)
        if op._schema.is_mutable and op.overloadpacket.__name__.endswith("_"):
            return self._record_update(op, arguments, options)
        if op in DECOMPOSITIONS and DECOMPOSITIONS[op] not in self._active:
            results = self._decompose(DECOMPOSITIONS[op], arguments, options)
            if results is not NotImplemented:
                return results
        if op in RULES:
            return self._record_primitive(op, arguments, options)
        if op in decomposition_table and len(self._active) < _DEEPEST:
            results = self._decompose(decomposition_table[op], arguments, options)
            if results is not NotImplemented:
                return results
        if op._can_decompose() and len(self._active) < _DEEPEST:
            with self:
                return op.decompose(*arguments, **options)
        raise Unsupported(f"there is no rule for {op}")

    def _decompose(
        self, function: Any, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        self._active.append(function)
        try:
            with self:
                return function(*arguments, **options)
        finally:
            self._active.pop()

    def _record_primitive(
        self, op: Any, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        if any(isinstance(value, complex) for value in leaves([arguments, options])):
            raise Unsupported("it has a complex number")
        given = nested_map(self.slot_of, [arguments, options])
        results = op(*arguments, **options)
        self.steps.append(_Step(RULES[op], given[0], given[1], results))
        for result in leaves(results):
            if result is not None:
                self._add(result)
        if op.is_view:
            self._aliased.update(map(id, leaves([arguments[0], results])))
        return results

    def _record_update(self, op: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
        """A decomposition may change a tensor of its own that has no views."""
        packet = getattr(torch.ops.aten, op.overloadpacket.__name__.removesuffix("_"), None)
        pure = getattr(packet, op._overloadname, op)
        if pure._schema.is_mutable or id(arguments[0]) in self._aliased:
            raise Unsupported(f"there is no rule for {op}")
        with self:
            updated = pure(*arguments, **options).to(arguments[0].dtype)
        self._slots[id(arguments[0])] = self.slot_of(updated)
        return arguments[0]


def _signature(value: Any) -> Hashable:
    if isinstance(value, torch.Tensor):
        return type_of(value), value.device
    if isinstance(value, list | tuple):
        return tuple(map(_signature, value))
    if isinstance(value, dict):
        return tuple((key, _signature(item)) for key, item in value.items())
    if isinstance(value, _SYMBOLIC):
        return type(value).__name__, as_size(value)
    # 1, 1.0 and True are equal, and so are the two zeros.
    return repr(value) if isinstance(value, int | float) else value


class Recipes:
    def __init__(self, fake_mode: FakeTensorMode) -> None:
        self._fake_mode = fake_mode
        self._known: dict[Hashable, Recipe | Unsupported] = {}

    def of(self, op: Any, arguments: Any, options: Any, results: Any) -> Recipe:
        """All tensors are fake. It raises `Unsupported` if the op has no recipe."""
        for value in leaves([arguments, options, results]):
            if isinstance(value, torch.Tensor):
                check_tensor(value)
        if isinstance(op, HigherOrderOperator):
            return self._with_subgraphs(op, arguments, results)
        key = op, _signature(arguments), _signature(options)
        if key not in self._known:
            try:
                self._known[key] = self._record(op, arguments, options, results)
            except Unsupported as reason:
                self._known[key] = reason
            except (
                Exception
            ) as error:  # PyTorch's own kernel may take what its decomposition does not.
                self._known[key] = Unsupported(f"its decomposition fails: {error}")
        found = self._known[key]
        if isinstance(found, Unsupported):
            raise found
        return found

    def of_node(self, node: Node, op: Any = None) -> Recipe:
        """`op` takes the place of the node's own."""

        def value_of(source: Node) -> Any:
            held = attribute_of(source) if source.op == "get_attr" else None
            return held if isinstance(held, GraphModule) else source.meta.get("val")

        arguments, options = map_arg((node.args, node.kwargs), value_of)
        return self.of(op or node.target, arguments, options, node.meta.get("val"))

    def _with_subgraphs(self, op: Any, arguments: Any, results: Any) -> Recipe:
        if op not in RULES:
            raise Unsupported(f"there is no rule for {op}")
        numbers = itertools.count()

        def numbered(value: Any) -> Any:
            return _Slot(next(numbers)) if isinstance(value, torch.Tensor) else value

        def converted(value: Any) -> Any:
            return self._subgraph(value) if isinstance(value, GraphModule) else numbered(value)

        step = _Step(RULES[op], nested_map(converted, arguments), {}, results)
        return Recipe([step], nested_map(numbered, results))

    def _subgraph(self, module: GraphModule) -> Subgraph | None:
        """None for the derivative of a score function, which the compiler works out itself."""
        graph = module.graph
        if len(list(leaves(graph.output_node().args[0]))) > 1:
            return None
        recipes = {
            node: self.of_node(node)
            for node in graph.nodes
            if isinstance(node.target, OpOverload)
            and isinstance(node.meta["val"], torch.Tensor | list | tuple)
        }
        for node in graph.find_nodes(op="get_attr"):
            recipes[node] = Recipe([_constant_step(attribute_of(node))], _Slot(0))
        return Subgraph(graph, recipes)

    def _record(self, op: Any, arguments: Any, options: Any, expected: Any) -> Recipe:
        def fresh(x: Any) -> Any:
            if not isinstance(x, torch.Tensor):
                return x
            return torch.empty(x.shape, dtype=x.dtype, device=x.device)

        def conformed(result: Any, like: Any) -> Any:
            if isinstance(like, list | tuple):
                return [conformed(*pair) for pair in zip(result, like, strict=True)]
            if like is None:
                return None
            if result is None or result.shape != like.shape:
                raise Unsupported("its decomposition gives a result of another shape")
            return result.to(like.dtype)

        with (
            self._fake_mode,
            enable_python_dispatcher(),
            torch.no_grad(),
            torch._C._DisableAutocast(),
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None),
        ):
            arguments, options = nested_map(fresh, [arguments, options])
            tensors = [x for x in leaves([arguments, options]) if isinstance(x, torch.Tensor)]
            recorder = _Recorder(tensors)
            results = recorder.record(op, arguments, options)
            with recorder:
                results = conformed(results, expected)
        return Recipe(recorder.steps, nested_map(recorder.slot_of, results))
