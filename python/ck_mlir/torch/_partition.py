"""Which ops of a graph we compile, and how they are divided among programs."""

import dataclasses
import operator
from typing import Any

import torch
import torch._inductor.config
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from ck_mlir.torch._linalg.types import Unsupported
from ck_mlir.torch._nested import leaves
from ck_mlir.torch._recipes import Recipe, Recipes
from ck_mlir.torch._rules import RULES

aten = torch.ops.aten

#: Tracing has already checked these.
_NO_EFFECT = aten._assert_tensor_metadata.default, aten.sym_constrain_range_for_size.default
#: Views, though their schemas do not say so.
_UNSAFE_VIEWS = (
    aten._unsafe_view.default,
    aten.unsafe_split.Tensor,
    aten.unsafe_split_with_sizes.default,
)
_ASSERTIONS = aten._assert_scalar.default, aten.sym_constrain_range.default


def value_of(node: Node) -> Any:
    return node.meta.get("val")


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [value for value in leaves(value_of(node)) if isinstance(value, torch.Tensor)]


def is_view(node: Node) -> bool:
    """Whether the result shares the memory of the first argument. A part of a result counts."""
    is_alias = getattr(node.target, "is_view", False) or node.target in _UNSAFE_VIEWS
    return is_alias or node.target is operator.getitem


def is_update(node: Node) -> bool:
    """A functional graph ends by copying to the inputs that it changes."""
    return node.target is aten.copy_.default and node.all_input_nodes[0].op == "placeholder"


def is_size(node: Node) -> bool:
    """Whether the node is a number that follows from symbols which exist already."""
    is_number = isinstance(
        value_of(node), int | float | torch.SymInt | torch.SymFloat | torch.SymBool
    )
    reads_data = node.target in (aten._local_scalar_dense.default, aten.item.default)
    is_pure = node.target is not operator.getitem and not node.meta.get("unbacked_bindings")
    return node.op == "call_function" and is_number and is_pure and not reads_data


def computes(node: Node) -> bool:
    """Whether it is a fallback if PyTorch runs the node."""
    moves = node.target is aten._to_copy.default and (
        tensors_of(node)[0].dtype == tensors_of(node.all_input_nodes[0])[0].dtype
    )
    has_results = bool(tensors_of(node)) or isinstance(node.target, torch._ops.HigherOrderOperator)
    return has_results and not is_view(node) and not moves


@dataclasses.dataclass
class Stage:
    """PyTorch runs `theirs`, and then one program runs `ours`."""

    theirs: list[Node] = dataclasses.field(default_factory=list)
    ours: list[Node] = dataclasses.field(default_factory=list)


class Partition:
    """Views and sizes are in no stage: each reader makes them anew from their sources."""

    def __init__(self, graph: Graph, recipes: Recipes, device: torch.device) -> None:
        self._graph, self._device = graph, device
        self.recipes: dict[Node, Recipe] = {}
        #: Why each of the other nodes is left to PyTorch.
        self.reasons: dict[Node, str] = {}
        for node in graph.nodes:
            if node.op != "call_function" or node.target in (operator.getitem, *_NO_EFFECT):
                continue
            if is_size(node):
                continue
            try:
                self.recipes[node] = self._recipe(node, recipes)
            except Unsupported as reason:
                self.reasons[node] = str(reason)

    def _recipe(self, node: Node, recipes: Recipes) -> Recipe:
        op = aten.copy.default if is_update(node) else node.target
        is_plain = isinstance(op, torch._ops.OpOverload) and not op._schema.is_mutable
        if not (is_plain or op in RULES) or node.meta.get("unbacked_bindings") or op in _ASSERTIONS:
            raise Unsupported(f"there is no rule for {op}")
        if (
            torch.Tag.nondeterministic_seeded in getattr(op, "tags", ())
            and torch._inductor.config.fallback_random
        ):
            raise Unsupported("torch._inductor.config.fallback_random is set")
        read = [x for source in node.all_input_nodes for x in tensors_of(source)]
        # PyTorch lets a scalar on the CPU go with tensors on a GPU.
        placed = [*tensors_of(node), *(x for x in read if x.dim() > 0 or not tensors_of(node))]
        if any(x.device != self._device for x in placed) and not is_view(node):
            raise Unsupported(f"it has a tensor that is not on {self._device}")
        return recipes.of_node(node, op)

    def refuse(self, node: Node, reason: str) -> None:
        """Leaves to PyTorch this node, and all that are like it."""
        recipe = self.recipes[node]
        for other in [each for each, own in self.recipes.items() if own is recipe]:
            del self.recipes[other]
            self.reasons[other] = reason

    def is_remade(self, node: Node) -> bool:
        """Whether the node is a view that its readers make for themselves."""
        if node.target is operator.getitem:
            return self.is_remade(node.all_input_nodes[0])
        return is_view(node) and node in self.recipes

    def stages(self) -> list[Stage]:
        """PyTorch's ops run as early as they can, and ours keep their order."""
        stages = [Stage()]
        # The first stage in which PyTorch can read each node.
        ready: dict[Node, int] = {}
        last_effect = 0
        for node in self._graph.nodes:
            start = max((ready[source] for source in node.all_input_nodes), default=0)
            if is_size(node) and not free_unbacked_symbols(value_of(node)):
                start = 0
            if node in self.reasons:
                if node.is_impure():
                    is_writer = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
                    start = last_effect = len(stages) if is_writer else max(start, last_effect)
                if start == len(stages):
                    stages.append(Stage())
                stages[start].theirs.append(node)
            elif node in self.recipes and not self.is_remade(node):
                stages[-1].ours.append(node)
                start = len(stages)
            ready[node] = start
        return stages
