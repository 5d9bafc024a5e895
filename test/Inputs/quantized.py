"""The small types, and their values."""

import ml_dtypes
import numpy as np

SMALL_FLOATS = [
    *("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ"),
    *("f6E2M3FN", "f6E3M2FN", "f4E2M1FN", "f8E8M0FNU"),
]
INTEGERS = ["i8", "i4", "i2"]


def bits_of(name):
    return 16 if name == "bf16" else int(name[1:].split("E")[0])


def values_of(name):
    """Every one, as f32 or i32."""
    count = 2 ** bits_of(name)
    if name in INTEGERS:
        return np.arange(-count // 2, count // 2, dtype=np.int32)
    dtype = getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}")
    return np.arange(count, dtype=np.uint8).view(dtype).astype(np.float32)


def convert(source, result, unsigned=False):
    """The name of the op."""
    sign = "u" if unsigned else "s"
    if source[0] == "i":
        return f"arith.ext{sign}i" if result[0] == "i" else f"arith.{sign}itofp"
    return "arith.extf" if bits_of(result) > bits_of(source) else "arith.truncf"
