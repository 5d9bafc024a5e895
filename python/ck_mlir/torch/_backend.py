"""The back end of `torch.compile`."""

# mypy: disable-error-code="import-untyped,no-untyped-call"

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch._inductor
from functorch.compile import min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from ck_mlir.torch import _attention_ops
from ck_mlir.torch._graph import compile_graph
from ck_mlir.torch._options import Options


def _compile(options: Options, module: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
    graph = compile_graph(module, options)

    def call(inputs: list[Any]) -> Any:
        results = graph(inputs)
        inputs.clear()
        return results

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """Compiles the forward and the backward graph. `mode` and `name` change nothing."""
    if mode:
        torch._inductor.list_mode_options(mode)
    forward, backward = Options(options or {}), Options(options or {}, is_backward=True)
    forward.check()
    compiler = aot_autograd(
        fw_compiler=partial(_compile, forward),
        bw_compiler=partial(_compile, backward),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )
    with _attention_ops.kept_whole():
        compiled: Callable[..., Any] = compiler(module, example_inputs)
    return compiled
