"""The options that a graph is compiled with, and their defaults."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch

import ck_mlir


@dataclasses.dataclass(frozen=True)
class Options:
    #: Those of `ck_mlir.compile`.
    given: Mapping[str, Any]
    is_backward: bool = False

    def check(self) -> None:
        """A bad option is an error even for a graph that has nothing to compile."""
        ck_mlir.compile("func.func @check() { return }", **self.for_device(torch.device("cpu")))

    def for_device(self, device: torch.device) -> dict[str, Any]:
        options = {**_defaults(device), **self.given}
        config = options.get("config", "")
        if not str(options["target"]).startswith("gfx90a") or "subnormals" in config:
            return options
        # Only the graph knows whether a product is a gradient.
        treatment = "keep" if self.is_backward else "flush"
        if isinstance(config, str):
            return {**options, "config": f"subnormals={treatment},{config}".rstrip(",")}
        return {**options, "config": {"subnormals": treatment, **config}}


def _defaults(device: torch.device) -> dict[str, Any]:
    """The GPU that the tensors are on, or else PyTorch's current one, or else the simulator."""
    if not torch.version.hip or not torch.cuda.is_available():
        return {"target": "gfx942"}
    is_gpu = device.type == "cuda"
    gpu = device.index if is_gpu else torch.cuda.current_device()
    chip = torch.cuda.get_device_properties(gpu).gcnArchName.partition(":")[0]
    return {"target": chip, **({"device": f"hip:{gpu}"} if is_gpu else {})}
