"""Compiled programs and their functions."""

import dataclasses
import functools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ck_mlir import _native
from ck_mlir._files import write_whole
from ck_mlir._source import Config, Request, Source

# `_host` is imported where it is needed, so that the tools start without NumPy.


class Function:
    """One function of a program."""

    def __init__(
        self, loaded: _native.Loaded, code_object: bytes, name: str, parameters: str
    ) -> None:
        self._code_object, self._parameters = code_object, parameters
        self._native = _native.Function(loaded, name)
        self._call_on_device = self._native.call_on_device
        self.name = self._native.name
        functions = json.loads(loaded.plan)["functions"]
        self.plan: Mapping[str, Any] = next(f for f in functions if f["name"] == self.name)

    def __call__(self, *arguments: Any) -> Any:
        """Gives the result, a tuple of several, or None. They are where the arguments are."""
        results = self._call_on_device(arguments)
        if results is not NotImplemented:
            return results
        from ck_mlir import _host

        return _host.call(self._native, self.plan["arguments"], arguments)

    def profile(self, *shapes: Sequence[int], scalars: Sequence[float] = ()) -> dict[str, Any]:
        """As `ck-run --profile=json`, given the shape of each argument that has a dynamic size.

        `scalars` are the values of the scalar arguments, which are otherwise random.
        """
        texts = ["x".join(map(str, shape)) for shape in shapes]
        dynamic = [p for p in self.plan["arguments"] if str in map(type, p["shape"])]
        if len(texts) != len(dynamic):
            raise TypeError(
                f"expected one shape for each of the {len(dynamic)} arguments with a dynamic size"
            )
        count = sum(p["kind"] == "scalar" for p in self.plan["arguments"])
        if scalars and len(scalars) != count:
            raise TypeError(f"expected one value for each of the {count} scalar arguments")
        report = self._native.profile(self._code_object, texts, list(scalars), self._parameters)
        return dict(json.loads(report))


class Program:
    """What `compile` and `load` give. Calling it calls its only function, or `main`."""

    def __init__(
        self,
        code_object: bytes,
        device: str | None,
        target: str = "",
        request: Request | None = None,
    ) -> None:
        self.code_object = code_object
        self._loaded = _native.Loaded(code_object, device or "", target)
        self._request = request
        self._functions: dict[str, Function] = {}
        #: "sim", or such as "hip:0".
        self.device = self._loaded.device
        #: The launch plan, for the device's chip.
        self.plan: Mapping[str, Any] = json.loads(self._loaded.plan)

    def __repr__(self) -> str:
        names = ", ".join(f"@{function['name']}" for function in self.plan["functions"])
        return f"<ck_mlir.Program {names} for {self.plan['target']} on {self.device}>"

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            parameters = self._request.parameters if self._request else ""
            function = Function(self._loaded, self.code_object, name, parameters)
            self._functions[name] = self._functions.setdefault(function.name, function)
        return self._functions[name]

    def __call__(self, *arguments: Any) -> Any:
        return self[""](*arguments)

    def profile(self, *shapes: Sequence[int], scalars: Sequence[float] = ()) -> dict[str, Any]:
        return self[""].profile(*shapes, scalars=scalars)

    @functools.cached_property
    def assembly(self) -> str:
        return self._for_this_chip().compile(_native.Emit.ASSEMBLY, cache=False).decode()

    @functools.cached_property
    def explanation(self) -> str:
        """What was fused, what was chosen, and why."""
        return self._for_this_chip().explain()

    def _for_this_chip(self) -> Request:
        if not self._request:
            raise _native.Error("a program that was loaded has no source")
        return dataclasses.replace(self._request, target=self.plan["target"])

    def to_device(self, array: object, element: str | None = None) -> _native.Tensor:
        """Copies an array to the device, converting it if `element` is given, such as "bf16"."""
        from ck_mlir import _host

        native = _host.to_native(_host.view(array))
        return self._loaded.upload(native, element or native.element)

    def synchronize(self) -> None:
        """Waits for all that has been launched on the device, and raises if a check has failed."""
        self._loaded.synchronize()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what `load`, `ck-run` and the C API read."""
        write_whole(path, self.code_object, self._request.files if self._request else ())


def compile(
    source: Source,
    *,
    target: str,
    config: Config = "",
    configs: str | os.PathLike[str] = "",
    compute_units: int = 0,
    parameters: str | os.PathLike[str] = "",
    device: str | None = None,
    cache: bool = True,
) -> Program:
    """Compiles MLIR text, bytecode or a `Path`, with the options of `ck-compile`.

    `device` is "hip", "hip:N" or "sim". By default it is a GPU of a target chip if there is one,
    else the simulator. Code for a GPU is planned for its compute units.
    """
    request = Request.of(source, target, config, compute_units, configs)
    request = dataclasses.replace(
        request,
        parameters=os.path.abspath(parameters) if parameters else "",
        gpu=_native.find_gpu(device or "", target),
    )
    code_object = request.compile(_native.Emit.CODE_OBJECT, cache=cache)
    return Program(code_object, device, request=request)


def load(
    file: bytes | str | os.PathLike[str], *, target: str = "", device: str | None = None
) -> Program:
    """Opens a code object or a bundle, of which `target` may name the member to use."""
    return Program(file if isinstance(file, bytes) else Path(file).read_bytes(), device, target)
