"""What a peer is asked to compute. All arrays are dense and row-major.

Types are spelt as in MLIR. Sums are kept in f32, or in i32 for i8.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Matmul:
    """c[m, n] = a[m, k] b[k, n]. A `t` in `layout` means that a, or b, is stored transposed."""

    m: int
    n: int
    k: int
    dtype: str = "f16"
    result: str = "f16"
    layout: str = "nt"

    @property
    def a_shape(self) -> tuple[int, int]:
        return (self.k, self.m) if self.layout[0] == "t" else (self.m, self.k)

    @property
    def b_shape(self) -> tuple[int, int]:
        return (self.n, self.k) if self.layout[1] == "t" else (self.k, self.n)


@dataclass(frozen=True)
class Attention:
    """o = softmax(q k^T / sqrt(head_size)) v, on arrays of [heads, length, head_size].

    A causal mask lets query i see keys 0 to i.
    """

    heads: int
    queries: int
    keys: int
    head_size: int
    dtype: str = "f16"
    causal: bool = False


@dataclass(frozen=True)
class Convolution:
    """c[n, p, q, f] from the image a[n, h, w, c] and the filter b[r, s, c, f], without padding."""

    batch: int
    height: int
    width: int
    channels: int
    filters: int
    window: int = 3
    stride: int = 1
    dtype: str = "f16"
    result: str = "f32"

    @property
    def a_shape(self) -> tuple[int, ...]:
        return (self.batch, self.height, self.width, self.channels)

    @property
    def b_shape(self) -> tuple[int, ...]:
        return (self.window, self.window, self.channels, self.filters)

    @property
    def c_shape(self) -> tuple[int, ...]:
        rows, columns = ((n - self.window) // self.stride + 1 for n in (self.height, self.width))
        return (self.batch, rows, columns, self.filters)
