"""Writes the Python function that runs a graph: our programs, and PyTorch's ops between them."""

# mypy: disable-error-code="no-untyped-call"

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import sympy
import torch
from torch._prims_common import make_contiguous_strides_for
from torch.fx import Graph, GraphModule, Node, Proxy
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.graph_module import _format_import_block
from torch.fx.node import map_arg
from torch.fx.proxy import GraphAppendingTracer
from torch.package.importer import sys_importer
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from ck_mlir.torch import _part
from ck_mlir.torch._linalg.function import Supplied, Unpacked
from ck_mlir.torch._linalg.types import as_size, is_static, is_unsigned
from ck_mlir.torch._lowering import Lowered, Placed
from ck_mlir.torch._partition import is_size, is_update, value_of
from ck_mlir.torch._recipes import attribute_of, type_of

aten = torch.ops.aten


class Caller:
    def __init__(self, module: GraphModule, device: torch.device, symbols: ShapeEnv) -> None:
        self.symbols = symbols
        self._module, self._device = module, device
        self._graph = Graph()
        self._tracer = GraphAppendingTracer(self._graph)
        self._values: dict[Node, Any] = {}
        #: How to get each symbolic number that an input or an op of PyTorch's has.
        self._numbers: dict[Any, Callable[[], Node]] = {}
        self._evaluated: dict[Any, Any] = {}
        self.attributes: dict[str, Any] = {}
        for position, node in enumerate(module.graph.find_nodes(op="placeholder")):
            self._define(node, self._graph.placeholder(f"input_{position}"))

    def _define(self, node: Node, own: Node) -> None:
        self._values[node] = own
        self._learn_numbers(value_of(node), lambda: own)

    def _learn_numbers(self, value: Any, get: Callable[[], Node]) -> None:
        def ask(method: str, *arguments: int) -> Node:
            return self._graph.call_method(method, (get(), *arguments))

        def item(position: int) -> Node:
            return self._graph.call_function(operator.getitem, (get(), position))

        if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
            self._numbers.setdefault(as_size(value), get)
        elif isinstance(value, list | tuple):
            for position, part in enumerate(value):
                self._learn_numbers(part, partial(item, position))
        elif isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for method, numbers in ("size", value.shape), ("stride", value.stride()):
                for dim, number in enumerate(numbers):
                    self._learn_numbers(number, partial(ask, method, dim))
            self._learn_numbers(value.storage_offset(), partial(ask, "storage_offset"))

    def _symbol(self, symbol: Any) -> Proxy:
        if symbol in self._numbers:
            return Proxy(self._numbers[symbol](), self._tracer)
        # An exported size may be a multiple of a symbol, plus a constant.
        known = next(
            each
            for each in self._numbers
            if not is_static(each)
            and each.free_symbols == {symbol}
            and each.diff(symbol).is_Integer
        )
        own: Any = Proxy(self._numbers[known](), self._tracer)
        result: Proxy = (own - int(known.subs(symbol, 0))) // int(known.diff(symbol))
        return result

    def number(self, value: Any) -> Any:
        value = as_size(value)
        if not isinstance(value, sympy.Basic):
            return value
        if value not in self._evaluated:
            if value in self._numbers:
                result = self._numbers[value]()
            else:
                symbols = {
                    symbol: self._symbol(symbol) for symbol in sorted(value.free_symbols, key=str)
                }
                result = sympy_interp(PythonReferenceAnalysis, symbols, value)
            self._evaluated[value] = result.node if isinstance(result, Proxy) else result
        return self._evaluated[value]

    def _attribute(self, value: Any) -> Node:
        name = f"attribute_{len(self.attributes)}"
        self.attributes[name] = value
        return self._graph.create_node("get_attr", name)

    def value(self, node: Node) -> Any:
        """Views and sizes are made where they are first needed."""
        if node in self._values:
            return self._values[node]
        if node.op == "get_attr":
            self._values[node] = self._attribute(attribute_of(node))
        elif is_size(node):
            self._values[node] = self.number(value_of(node))
        elif is_update(node):
            self._values[node] = self.value(node.all_input_nodes[0])
        else:
            self.run_in_pytorch(node)
        return self._values[node]

    def run_in_pytorch(self, node: Node) -> None:
        # An exported module is called with any strides, which a view might not take.
        is_reshape = node.target in (aten.view.default, aten._unsafe_view.default)
        target = aten.reshape.default if is_reshape else node.target
        arguments, options = map_arg((node.args, node.kwargs), self.value)
        self._define(node, self._graph.call_function(target, arguments, options))  # type: ignore[arg-type]

    def require(self, condition: Any, names: Mapping[Any, str]) -> None:
        """Of the symbols in `names`. A condition on any other is asserted by the graph itself."""
        condition = self.symbols.replace(condition)
        if condition.free_symbols and condition.free_symbols <= names.keys():
            named = condition.xreplace({s: sympy.Symbol(name) for s, name in names.items()})
            message = f"the module was compiled for inputs with {named}"
            self._graph.call_function(_part.require, (self.number(condition), message))

    def require_shape(self, node: Node, name: str) -> None:
        given = self._graph.call_method("size", (self._values[node],))
        sizes = tuple(map(self.number, value_of(node).shape))
        self._graph.call_function(_part.require_shape, (given, sizes, name))

    def _argument(self, source: Any) -> Any:
        call = self._graph.call_function
        options: dict[str, Any] = {"device": self._device}
        if source is Supplied.SEED:
            return call(aten.randint.default, (1 << 62, []), options)
        if source is Supplied.DEVICE:
            return call(aten.empty.memory_format, ([],), {**options, "dtype": torch.int8})
        if isinstance(source, Unpacked):
            return call(_part.as_nibbles, (self._argument(source.words),))
        if not isinstance(source, Placed):
            return self.number(source)
        tensor = self.value(source.node)
        if value_of(source.node).device != self._device:
            tensor = self._graph.call_method("to", (tensor, self._device))
        for dim in source.layout.repeated:
            tensor = self._graph.call_method("narrow", (tensor, dim, 0, 1))
        if source.layout.is_permuted:
            tensor = self._graph.call_method("permute", (tensor, source.layout.order))
        return tensor

    def _result(self, result: Placed, tensor: Node) -> Node:
        like = value_of(result.node)
        if is_unsigned(like.dtype) and like.dtype != torch.bool:
            tensor = self._graph.call_method("view", (tensor, like.dtype))
        shape = type_of(like).shape
        is_plain = not all(map(is_static, shape)) or like.stride() == make_contiguous_strides_for(
            shape
        )
        if result.layout.is_permuted or not is_plain:
            # Autograd would not let the user change a view in place.
            sizes, strides = (list(map(self.number, each)) for each in (like.shape, like.stride()))
            tensor = self._graph.call_method("as_strided_", (tensor, sizes, strides))
        return tensor

    def run_part(self, part: _part.Part, lowered: Lowered) -> None:
        arguments = tuple(map(self._argument, lowered.arguments))
        called = self._graph.call_method("call", (self._attribute(part), *arguments))
        for position, result in enumerate(lowered.results):
            tensor = called
            if len(lowered.results) > 1:
                tensor = self._graph.call_function(operator.getitem, (called, position))
            self._values[result.node] = self._result(result, tensor)

    def make_empty(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            like = value_of(node)
            layout = tuple(list(map(self.number, each)) for each in (like.shape, like.stride()))
            options = {"dtype": like.dtype, "device": like.device}
            self._values[node] = self._graph.call_function(
                aten.empty_strided.default, layout, options
            )

    def finish(self) -> str:
        """The source of a module with `forward(self, *inputs)`. `self` has the attributes."""
        self._graph.output(map_arg(self._module.graph.output_node().args[0], self.value))
        code = self._graph.python_code("self")
        return f"{_format_import_block(code.globals, sys_importer)}\n{code.src}"
