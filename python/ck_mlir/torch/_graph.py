"""Compiles a functional graph of ATen's ops."""

# mypy: disable-error-code="no-untyped-call"

import re
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import ck_mlir
from ck_mlir.torch import _report
from ck_mlir.torch._caller import Caller
from ck_mlir.torch._compiled_graph import CompiledGraph
from ck_mlir.torch._lowering import Lowered, Lowering, Refused
from ck_mlir.torch._options import Options
from ck_mlir.torch._origin import op_name
from ck_mlir.torch._part import Part
from ck_mlir.torch._partition import Partition, computes, tensors_of
from ck_mlir.torch._recipes import Recipes

_DIAGNOSTIC = re.compile(r"<source>:(\d+):\d+: error: (.*)")


def compile_graph(
    module: GraphModule, options: Options, check_inputs: Callable[[Caller], None] | None = None
) -> CompiledGraph:
    started = time.perf_counter()
    tensors = [tensor for node in module.graph.nodes for tensor in tensors_of(node)]
    devices = (tensor.device for tensor in tensors if tensor.device.type != "cpu")
    device = next(devices, torch.device("cpu"))
    fake_mode: Any = detect_fake_mode(tensors[:1]) or FakeTensorMode()
    symbols = fake_mode.shape_env or ShapeEnv()
    partition = Partition(module.graph, Recipes(fake_mode), device)

    with unset_fake_temporarily():
        while True:
            try:
                stages = partition.stages()
                lowered = [Lowering(partition, stage.ours, symbols).run() for stage in stages]
                parts = [_compile(each, options.for_device(device)) for each in lowered]
                break
            except Refused as refusal:
                partition.refuse(refusal.node, str(refusal))
        caller = Caller(module, device, symbols)
        if check_inputs:
            check_inputs(caller)
        for stage, part, function in zip(stages, parts, lowered, strict=True):
            for node in stage.theirs:
                caller.run_in_pytorch(node)
            if part:
                caller.run_part(part, function)
            caller.make_empty(function.empty_results)
        source = caller.finish()

    reasons = {op_name(node): why for node, why in partition.reasons.items() if computes(node)}
    for name, reason in reasons.items():
        warnings.warn(f"ck_mlir leaves {name} to PyTorch: {reason}", stacklevel=1)
    _report.note_compilation(time.perf_counter() - started)
    return CompiledGraph(source, caller.attributes, reasons)


def _compile(lowered: Lowered, options: Mapping[str, Any]) -> Part | None:
    if not lowered.has_effect:
        return None
    try:
        program = ck_mlir.compile(lowered.mlir, **options)
    except ck_mlir.CompileError as error:
        raise _refusal(lowered, error) from error
    lines = {launch["line"] for launch in program.plan["functions"][0]["launches"]}
    sources = {line: lowered.origins[line].source for line in lines if line in lowered.origins}
    return Part(lowered.mlir, program, sources)


def _refusal(lowered: Lowered, error: ck_mlir.CompileError) -> Exception:
    """An error that is not about an op, such as one about the options, is the user's to see."""
    found = _DIAGNOSTIC.search(str(error))
    if not found or int(found[1]) not in lowered.origins:
        return error
    return Refused(lowered.origins[int(found[1])].node, found[2])
