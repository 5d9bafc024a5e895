"""The installed package on the stand-in for HIP, with other libraries' tensors on the device."""

import ctypes
import sys
from ctypes import POINTER, PYFUNCTYPE, c_int32, c_int64, c_uint64, c_void_p, py_object
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal, assert_raises_regex

import ck_mlir

program = ck_mlir.compile(Path("examples/c/scaled_product.mlir"), target="gfx1201,gfx942")
assert (program.device, program.plan["target"]) == ("hip:1", "gfx942")
A, B = np.arange(12, dtype="f").reshape(4, 3), np.arange(6, dtype="f").reshape(3, 2)
a, b = program.to_device(A), program.to_device(B)


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("dtype", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    ]


class Managed(ctypes.Structure):
    _fields_ = [("header", c_uint64 * 4), ("tensor", DLTensor)]


get_pointer = PYFUNCTYPE(c_void_p, py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = PYFUNCTYPE(py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Plain:
    """A tensor with DLPack's Python methods alone."""

    def __init__(self, ours):
        self.ours, self.capsule = ours, ours.__dlpack__(max_version=(1, 0))
        self.managed = Managed.from_address(get_pointer(self.capsule, b"dltensor_versioned"))

    def __dlpack__(self, **options):
        return self.ours.__dlpack__(**options)


made = []


@PYFUNCTYPE(c_int32, POINTER(DLTensor), POINTER(c_void_p), c_void_p, c_void_p)
def allocate(like, out, *_):
    made.append(Streamed(program.to_device(np.zeros(like[0].shape[: like[0].rank], "f"))))
    out[0] = ctypes.addressof(made[-1].managed)
    return 0


@PYFUNCTYPE(c_int32, c_void_p, POINTER(c_void_p))
def to_object(_, out):
    ctypes.pythonapi.Py_IncRef(py_object(made[-1]))
    out[0] = id(made[-1])
    return 0


@PYFUNCTYPE(c_int32, py_object, POINTER(DLTensor))
def view(tensor, out):
    out[0] = tensor.managed.tensor
    return 0


@PYFUNCTYPE(c_int32, c_int32, c_int32, POINTER(c_void_p))
def current_stream(kind, number, out):
    out[0] = 77 if (kind, number) == (10, 1) else 0
    return 0


FUNCTIONS = [ctypes.cast(f, c_void_p) for f in (allocate, None, to_object, view, current_stream)]
TABLE, NAME = (c_void_p * 7)(1, None, *FUNCTIONS), b"dlpack_exchange_api"


class Streamed(Plain):
    """A tensor with DLPack's table of C functions, whose library is on stream 77."""

    __dlpack_c_exchange_api__ = new_capsule(TABLE, NAME, None)


print("ours", file=sys.stderr)
for alpha in (1, 2, 2):
    assert_array_equal(program(a, b, alpha).numpy(), alpha * A @ B)
assert_array_equal(program(A, B, 3), 3 * A @ B)
assert_array_equal(program(Plain(a), Plain(b), 4).numpy(), 4 * A @ B)
assert a.__dlpack_device__() == (10, 1)

print("a library with a stream", file=sys.stderr)
result = program(Streamed(a), b, 5)
assert isinstance(result, Streamed)
assert_array_equal(result.ours.numpy(), 5 * A @ B)

strided, elsewhere = Streamed(program.to_device(A)), Streamed(a)
strided.managed.tensor.strides[0], strided.managed.tensor.strides[1] = 1, 4
with assert_raises_regex(ck_mlir.Error, "has the strides 1x4, but its type needs 3x1"):
    program(strided, b, 1)
elsewhere.managed.tensor.device[1] = 0
with assert_raises_regex(ck_mlir.Error, "is on hip:0, but the program runs on hip:1"):
    program(elsewhere, b, 1)
with assert_raises_regex(ck_mlir.Error, "is for gfx1201,gfx942, not gfx1100"):
    ck_mlir.load(program.code_object, device="hip:0")
print("done", file=sys.stderr)
