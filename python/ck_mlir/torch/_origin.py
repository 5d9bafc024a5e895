"""Where in the user's model an op of a graph came from."""

import dataclasses
import functools
import os
import re

import torch
from torch.fx import Node

_FRAME = re.compile(r'File "(.*)", line (\d+), in ')
_TORCH = os.path.dirname(torch.__file__) + os.sep
#: How Dynamo spells the way to a submodule.
_STEP = re.compile(r"\._modules\['(.*?)'\]|\[(\d+)\]")
_ROOT = re.compile(r"^[LG]\['.*?'\]\.?")


@dataclasses.dataclass(frozen=True)
class Source:
    #: Such as "aten.mm.default".
    op: str
    #: The path of the innermost module, such as "layers.0.mlp.up_proj". It may be empty.
    module: str
    #: The innermost line outside PyTorch itself. They are "" and 0 if it is not known.
    file: str
    line: int


def op_name(node: Node) -> str:
    target = node.target
    if isinstance(target, torch._ops.OperatorBase):
        return str(target)
    return str(getattr(target, "__name__", target))


class Origin:
    """Most ops are never asked for their source, so it is parsed on demand."""

    def __init__(self, node: Node) -> None:
        self.node, self.op = node, op_name(node)

    @functools.cached_property
    def source(self) -> Source:
        meta = self.node.meta
        frames = _FRAME.findall(meta.get("stack_trace") or "")
        file, line = next((f for f in frames[::-1] if not f[0].startswith(_TORCH)), ("", 0))
        modules = meta.get("nn_module_stack") or meta.get("fwd_nn_module_stack") or {}
        path = list(modules.values())[-1][0] if modules else ""
        path = _STEP.sub(lambda step: f".{step[1] or step[2]}", path)
        return Source(self.op, _ROOT.sub("", path), file, int(line))

    def place(self) -> str:
        """For messages. It is the same for all the layers of a model."""
        if not self.source.file:
            return self.op
        return f"{self.op} at {os.path.basename(self.source.file)}:{self.source.line}"
