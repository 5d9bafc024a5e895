"""Calls on arrays in the host's memory, which are copied to the device and back."""

import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ck_mlir import _native

DTYPES: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(bool),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{
        element: np.dtype(getattr(ml_dtypes, name))
        for element, name in {
            "bf16": "bfloat16",
            "f8E4M3FN": "float8_e4m3fn",
            "f8E4M3FNUZ": "float8_e4m3fnuz",
            "f8E5M2": "float8_e5m2",
            "f8E5M2FNUZ": "float8_e5m2fnuz",
            "f8E8M0FNU": "float8_e8m0fnu",
            "f6E2M3FN": "float6_e2m3fn",
            "f6E3M2FN": "float6_e3m2fn",
            "f4E2M1FN": "float4_e2m1fn",
            "i2": "int2",
            "i4": "int4",
            "ui2": "uint2",
            "ui4": "uint4",
        }.items()
    },
}
_ELEMENTS = {dtype: element for element, dtype in DTYPES.items()}


def view(array: object, *, for_writing: bool = False) -> NDArray[Any]:
    """The same memory, as NumPy sees it."""
    if not isinstance(array, np.ndarray | np.generic):
        element, bits = _native.borrow(array, for_writing)
        return bits.view(DTYPES[element])
    if for_writing and not array.flags.writeable:
        raise TypeError("an array that the function writes is read-only")
    return np.asarray(array)


def to_native(array: NDArray[Any]) -> _native.Array:
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if dtype not in _ELEMENTS:
        raise TypeError(f"arrays of {array.dtype} are not supported")
    data = np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8)
    return _native.Array(_ELEMENTS[dtype], array.shape, data)


def to_numpy(array: _native.Array) -> NDArray[Any]:
    return array.bits().view(DTYPES[array.element])


def _converter(like: object) -> Callable[[_native.Array], Any]:
    """To the library of `like`, if that can take a DLPack tensor, else to NumPy."""
    packages = (kind.__module__.partition(".")[0] for kind in type(like).__mro__)
    libraries = [sys.modules.get(package) for package in packages]
    if hasattr(like, "__array_namespace__"):
        libraries.insert(0, like.__array_namespace__())
    library = next((each for each in libraries if hasattr(each, "from_dlpack")), np)
    if library is np or library is None:
        return to_numpy
    return lambda array: library.from_dlpack(array.dlpack())


def _is_written(parameter: Mapping[str, Any]) -> bool:
    """Of a donated tensor, only the device's copy is overwritten."""
    return bool(parameter["written"] and parameter["kind"] == "memref")


def _refuse_overlaps(
    function: _native.Function, parameters: Sequence[Mapping[str, Any]], views: Mapping[int, Any]
) -> None:
    """The device gets a copy of each array, and so would not see what is written to another."""
    for index, other in itertools.permutations(views, 2):
        if _is_written(parameters[index]) and np.shares_memory(views[index], views[other]):
            raise _native.ArgumentError(
                f"cannot call @{function.name}: argument {index} is written, "
                f"and overlaps argument {other}"
            )


def call(
    function: _native.Function, parameters: Sequence[Mapping[str, Any]], arguments: Sequence[Any]
) -> Any:
    staged, arrays, written, views = list(arguments), [], [], {}
    for index, parameter in enumerate(parameters):
        if parameter["kind"] != "scalar":
            array = views[index] = view(arguments[index], for_writing=_is_written(parameter))
            staged[index] = to_native(array)
            arrays.append(arguments[index])
            if _is_written(parameter):
                written.append(array)
    if written:
        _refuse_overlaps(function, parameters, views)
    outputs = function.call_on_host(staged)
    count = len(outputs) - len(written)
    for array, output in zip(written, outputs[count:], strict=True):
        array[...] = output.bits().view(array.dtype.newbyteorder("="))
    results = tuple(map(_converter(arrays[0] if arrays else None), outputs[:count]))
    return results[0] if count == 1 else results or None
