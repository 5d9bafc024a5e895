"""The ops of one stage of a graph, as one function in linalg."""

import dataclasses
import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from ck_mlir.torch._layouts import Layout, is_dense
from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import Tensor, Unsupported, is_static
from ck_mlir.torch._nested import leaves
from ck_mlir.torch._origin import Origin
from ck_mlir.torch._partition import Partition, is_update, tensors_of, value_of
from ck_mlir.torch._recipes import type_of

_LARGEST_SIZE = (1 << 31) - 1


class Refused(Exception):
    """A node turns out to be one that we cannot compile."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node


@dataclasses.dataclass(frozen=True)
class Placed:
    """A tensor of the graph, and how it lies in memory."""

    node: Node
    layout: Layout


@dataclasses.dataclass
class Lowered:
    mlir: str
    #: For each argument: a `Placed`, a `Supplied`, or an expression of PyTorch's symbols.
    arguments: list[Any]
    results: list[Placed]
    #: The results that have no elements, which the function does not give.
    empty_results: list[Node]
    has_effect: bool
    #: By the line of `mlir`.
    origins: Mapping[int, Any]


class Lowering:
    def __init__(self, partition: Partition, nodes: Sequence[Node], symbols: ShapeEnv) -> None:
        self._partition, self._nodes, self._symbols = partition, nodes, symbols
        self._own = set(nodes)
        self._function = Function(symbols)
        self._values: dict[Node, Any] = {}
        self._arguments: dict[Node, tuple[Tensor, Layout]] = {}

    def run(self) -> Lowered:
        function = self._function
        updates = [node for node in self._nodes if is_update(node)]
        written = {node.all_input_nodes[0] for node in updates}
        # The arguments come first, so that all sizes can be read from them.
        for node in self._inputs():
            self._add_argument(node, is_written=node in written)
        self._state_bounds()
        for node in self._nodes:
            self._lower(node)
        for node in updates:
            argument, layout = self._arguments.get(node.all_input_nodes[0], (None, None))
            if argument and layout:
                function.origin = Origin(node)
                function.overwrite(argument, layout.in_memory(self._values[node]))
        results, tensors, empty = [], [], []
        for node in self._outputs():
            value = value_of(node)
            if 0 in type_of(value).shape:
                empty.append(node)
                continue
            if not is_dense(value):
                raise Refused(self._producer(node), "its result has gaps between its elements")
            function.origin = Origin(self._producer(node))
            results.append(Placed(node, Layout.of_result(value)))
            tensors.append(results[-1].layout.in_memory(self._value(node)))
            function.store(tensors[-1])
        mlir, origins = function.finish(tensors)
        has_effect = bool(results) or any(is_update(n) or not tensors_of(n) for n in self._nodes)
        return Lowered(mlir, function.sources, results, empty, has_effect, origins)

    @staticmethod
    def _producer(node: Node) -> Node:
        return node.all_input_nodes[0] if node.target is operator.getitem else node

    def _inputs(self) -> Collection[Node]:
        """The tensors in memory that the ops read, be it through views."""
        inputs: dict[Node, None] = {}
        for reader in self._nodes:
            for node in reader.all_input_nodes:
                while self._partition.is_remade(node):
                    node = node.all_input_nodes[0]
                if tensors_of(node) and self._producer(node) not in self._own:
                    inputs[node] = None
        return inputs

    def _outputs(self) -> list[Node]:
        """The results that are read outside the stage. A view's reader needs its base."""

        def escapes(node: Node) -> bool:
            return any(
                escapes(user) if self._partition.is_remade(user) else is_outside(user)
                for user in node.users
            )

        def is_outside(user: Node) -> bool:
            is_run = user in self._partition.recipes or user in self._partition.reasons
            return user.op == "output" or (is_run and user not in self._own)

        outputs = []
        for node in self._nodes:
            is_single = isinstance(value_of(node), torch.Tensor)
            parts = [node] if is_single else list(node.users)
            outputs += [part for part in parts if tensors_of(part) and escapes(part)]
        return [node for node in outputs if not is_update(node)]

    def _add_argument(self, node: Node, *, is_written: bool) -> None:
        of = type_of(value_of(node))
        if 0 in of.shape:
            self._values[node] = views.full(of, 0)
            return
        layout = Layout.of_argument(value_of(node))
        argument = self._function.input(
            Placed(node, layout),
            of._replace(shape=layout.shape),
            layout.strides,
            is_written=is_written,
        )
        self._arguments[node] = argument, layout
        self._values[node] = layout.from_memory(argument, of.shape)

    def _state_bounds(self) -> None:
        """The compiler picks a kernel's variants for the sizes that can occur."""
        sizes = {size for tensor, _ in self._arguments.values() for size in tensor.shape}
        for size in sorted((s for s in sizes if not is_static(s) and s.is_Symbol), key=str):
            most = self._symbols.var_to_range[size].upper
            if most < _LARGEST_SIZE:
                self._function.require("sle", size, int(most), f"a size must be at most {most}")

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            self._lower(node)
        return self._values[node]

    def _lower(self, node: Node) -> None:
        if node.target is operator.getitem:
            self._values[node] = self._value(node.all_input_nodes[0])[node.args[1]]
            return
        read = [each for each in leaves([node.args, node.kwargs]) if isinstance(each, Node)]
        tensors = [self._value(each) for each in read if tensors_of(each)]
        outer, self._function.origin = self._function.origin, Origin(node)
        try:
            self._values[node] = self._partition.recipes[node].apply(self._function, tensors)
        except Unsupported as reason:
            raise Refused(node, str(reason)) from reason
        self._function.origin = outer
