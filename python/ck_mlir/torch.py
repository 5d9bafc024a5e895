"""PyTorch modules through torch-mlir, and the back end of `torch.compile(backend="ck_mlir")`."""

# mypy: disable-error-code="import-untyped,no-untyped-call"

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

try:
    import torch
    from torch_mlir import fx
except ModuleNotFoundError as error:
    error.add_note("ck_mlir.torch needs the extra: pip install 'ck-mlir[torch]'")
    raise
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

import ck_mlir

__all__ = ["CompiledModule", "backend", "compile"]


class _Graph:
    """An FX graph on flat inputs. Its program has only the tensors that it reads or computes."""

    def __init__(
        self, module: torch.fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, Any]
    ) -> None:
        graph = module.graph
        placeholders = graph.find_nodes(op="placeholder")
        outputs: Any = graph.output_node().args[0]
        computed = list(
            dict.fromkeys(n for n in outputs if isinstance(n, Node) and n.op != "placeholder")
        )
        graph.output_node().args = (tuple(computed),)
        _drop_assertions(graph)
        places = {node: place for place, node in enumerate([*placeholders, *computed])}
        self._outputs = [(places.get(n) if isinstance(n, Node) else None, n) for n in outputs]
        self._used = [place for place, node in enumerate(placeholders) if node.users]
        for node in placeholders:
            if not node.users:
                graph.erase_node(node)
        self.mlir = _to_linalg(module) if computed else ""
        self.program = ck_mlir.compile(self.mlir, **_placed(inputs, options)) if computed else None

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        results = (
            self.program(*[inputs[i].contiguous() for i in self._used]) if self.program else ()
        )
        results = results if isinstance(results, tuple) else (results,)
        if not self._used and results:
            device = next((x.device for x in inputs if isinstance(x, torch.Tensor)), None)
            results = tuple(_from_numpy(result).to(device) for result in results)
        values = [*inputs, *results]
        return [constant if place is None else values[place] for place, constant in self._outputs]


def _from_numpy(array: Any) -> torch.Tensor:
    """By its bits, since PyTorch does not take the types of ml_dtypes."""
    bits = torch.from_numpy(array.view(f"u{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def _drop_assertions(graph: torch.fx.Graph) -> None:
    """Of types and devices, which tracing has already checked."""
    target = torch.ops.aten._assert_tensor_metadata.default
    for node in graph.find_nodes(op="call_function", target=target):
        graph.erase_node(node)
    graph.eliminate_dead_code()


def _to_linalg(module: torch.fx.GraphModule) -> str:
    try:
        lowered = fx.stateless_fx_import(module, output_type="linalg-on-tensors")
    except Exception as error:
        raise ck_mlir.CompileError(f"torch-mlir cannot lower this to linalg: {error}") from error
    return str(lowered.operation.get_asm())


def _placed(inputs: Sequence[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, with the GPU that the inputs are on as the default device and target."""
    gpus = [x.device.index for x in inputs if isinstance(x, torch.Tensor) and x.is_cuda]
    if not torch.version.hip or not torch.cuda.is_available():
        return {"target": "gfx942", **options}
    gpu = gpus[0] if gpus else torch.cuda.current_device()
    chip = torch.cuda.get_device_properties(gpu).gcnArchName.partition(":")[0]
    return {"target": chip, **({"device": f"hip:{gpu}"} if gpus else {}), **options}


class CompiledModule:
    """What `compile` gives. It reads the module's own weights at each call, and has no gradient."""

    def __init__(
        self, module: torch.nn.Module, exported: torch.export.ExportedProgram, **options: Any
    ) -> None:
        exported = exported.run_decompositions(get_decomposition_table())
        signature = exported.graph_signature
        self._module, self._constants = module, exported.constants
        self._state = [s for s in signature.input_specs if s.kind != InputKind.USER_INPUT]
        self._specs = exported.call_spec
        args, kwargs = exported.example_inputs
        self._keywords = list(kwargs)
        self._examples = [
            None if isinstance(x, torch.Tensor) else (x,)
            for x in pytree.tree_leaves((args, kwargs))
        ]
        # For each output, the input that it is the new value of.
        names = [s.target or s.arg.name for s in signature.input_specs]
        self._updates = [
            None if s.kind == OutputKind.USER_OUTPUT else names.index(s.target or "")
            for s in signature.output_specs
        ]
        self._graph = _Graph(exported.graph_module, self._inputs(args, kwargs), options)
        #: The linalg that was compiled, and its program. The latter is None if nothing is computed.
        self.mlir, self.program = self._graph.mlir, self._graph.program

    def _inputs(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        ordered = {**{key: kwargs[key] for key in self._keywords if key in kwargs}, **kwargs}
        given, structure = pytree.tree_flatten((tuple(args), ordered))
        if structure != self._specs.in_spec:
            raise TypeError("the arguments are not arranged as in the example that was compiled")
        for value, example in zip(given, self._examples, strict=True):
            if example and (isinstance(value, torch.Tensor) or value != example[0]):
                raise TypeError(f"the module was compiled for the value {example[0]}, not {value}")
        return [self._lookup(spec.target or "") for spec in self._state] + given

    def _lookup(self, name: str) -> Any:
        with contextlib.suppress(AttributeError):
            owner, _, field = name.rpartition(".")
            return getattr(self._module.get_submodule(owner), field)
        return self._constants[name]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs, returned = self._inputs(args, kwargs), []
        for update, value in zip(self._updates, self._graph(inputs), strict=True):
            if update is None:
                returned.append(value)
            else:
                inputs[update].detach().copy_(value)
        return pytree.tree_unflatten(returned, self._specs.out_spec)


def compile(
    module: torch.nn.Module,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> CompiledModule:
    """Takes the arguments of `torch.export.export`, and the options of `ck_mlir.compile`."""
    args = (args,) if isinstance(args, torch.Tensor) else tuple(args)
    with torch.no_grad():
        exported = torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)
    return CompiledModule(module, exported, **options)


def _specialize(
    graph: Callable[..., Any], inputs: Sequence[Any], options: Mapping[str, Any]
) -> _Graph:
    """Traces `graph` again, with its sizes and other numbers fixed to those of `inputs`."""
    # Tracing would take a tensor that is passed twice for one input.
    examples = [x.detach() if isinstance(x, torch.Tensor) else None for x in inputs]

    def fixed(*traced: Any) -> Any:
        return graph(*[x if t is None else t for x, t in zip(inputs, traced, strict=True)])

    trace = make_fx(fixed, get_decomposition_table(), "fake", _allow_non_fake_inputs=True)
    return _Graph(trace(*examples), inputs, options)


def backend(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """Compiles the forward and the backward graph, each for the sizes that it is called with."""

    def compile_graph(graph: torch.fx.GraphModule, _: Sequence[Any]) -> Any:
        known: dict[tuple[Any, ...], _Graph] = {}

        def call(*inputs: Any) -> Any:
            key = tuple(x.shape if isinstance(x, torch.Tensor) else x for x in inputs)
            if key not in known:
                known[key] = _specialize(graph, inputs, options or {})
            return known[key](inputs)

        return make_boxed_func(call)

    compiled: Callable[..., Any] = aot_autograd(fw_compiler=compile_graph)(module, example_inputs)
    return compiled
