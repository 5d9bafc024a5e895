"""The installed package under HIP, with other libraries' tensors on the device."""

import sys
from pathlib import Path

import hip
import numpy as np
from numpy.testing import assert_array_equal, assert_raises_regex
from tensor_library import State, Tensor

import ck_mlir

program = ck_mlir.compile(Path("examples/c/scaled_product.mlir"), target="gfx1201,gfx942")
assert (program.device, program.plan["target"]) == ("hip:1", "gfx942")
assert program.plan["compute_units"] == 80
assert ck_mlir.load(program.code_object, target="gfx1201", device="sim").plan["compute_units"] == 64
A, B = np.arange(12, dtype="f").reshape(4, 3), np.arange(6, dtype="f").reshape(3, 2)
a, b = program.to_device(A), program.to_device(B)


class Plain:
    """A tensor with DLPack's Python methods alone."""

    def __init__(self, ours):
        self.ours = ours

    def __dlpack__(self, **options):
        return self.ours.__dlpack__(**options)


print("ours", file=sys.stderr)
for alpha in (1, 2, 2):
    assert_array_equal(program(a, b, alpha).numpy(), alpha * A @ B)
assert_array_equal(program(A, B, 3), 3 * A @ B)
assert_array_equal(program(Plain(a), Plain(b), 4).numpy(), 4 * A @ B)
assert a.__dlpack_device__() == (10, 1)

print("a library with a stream", file=sys.stderr)
hip.call("hipSetDevice", 1)
State.gpu, State.stream = 1, hip.new_stream()
result = program(Tensor.of(A), b, 5)
assert isinstance(result, Tensor)
assert_array_equal(result.numpy(), 5 * A @ B)

unpack = ck_mlir.compile(
    """func.func @main(%x: tensor<2x16xi4>) -> tensor<2x16xi32> {
      %wide = arith.extui %x : tensor<2x16xi4> to tensor<2x16xi32>
      return %wide : tensor<2x16xi32>
    }""",
    target="gfx942",
)
words = np.array([[0x76543210, 0x7EDCBA98], [1, 2]], np.int32)
nibbles = (words[..., None] >> np.arange(0, 32, 4) & 15).reshape(2, 16)
for packed in words, words.view(np.int8):
    assert_array_equal(unpack(Tensor.of(packed)).numpy(), nibbles)

strided, elsewhere = Tensor.of(A), Tensor.of(A)
strided.strides[:] = 1, 4
with assert_raises_regex(ck_mlir.Error, "has the strides 1x4, but its type needs 3x1"):
    program(strided, b, 1)
elsewhere.managed.tensor.device[1] = 0
with assert_raises_regex(ck_mlir.Error, "is on hip:0, but the program runs on hip:1"):
    program(elsewhere, b, 1)
with assert_raises_regex(ck_mlir.Error, "is for gfx1201,gfx942, not gfx1100"):
    ck_mlir.load(program.code_object, device="hip:0")
print("done", file=sys.stderr)
