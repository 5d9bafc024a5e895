"""What a compiler is asked to compute. All arrays are dense and row-major.

Types are spelt as in MLIR. Sums are kept in f32, or in i32 for i8. A problem's `arrays` are its
arguments in order, then its result. Its `operations` and `compulsory_bytes` give its floor.
"""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"tensor<{'x'.join([*map(str, self.shape), self.dtype])}>"

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * int(re.findall(r"\d+", self.dtype)[0]) // 8


@dataclass(frozen=True)
class Product(ABC):
    m: int
    n: int
    k: int

    @property
    @abstractmethod
    def arrays(self) -> dict[str, Tensor]: ...

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def compulsory_bytes(self) -> int:
        return sum(each.bytes for each in self.arrays.values())


@dataclass(frozen=True)
class Matmul(Product):
    """c[m, n] = a[m, k] b[k, n]. A `t` in `layout` means that a, or b, is stored transposed."""

    dtype: str = "f16"
    result: str = "f16"
    layout: str = "nt"

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k} {self.dtype} {self.layout}"

    @property
    def arrays(self) -> dict[str, Tensor]:
        m, n, k = self.m, self.n, self.k
        return {
            "a": Tensor((k, m) if self.layout[0] == "t" else (m, k), self.dtype),
            "b": Tensor((n, k) if self.layout[1] == "t" else (k, n), self.dtype),
            "c": Tensor((m, n), self.result),
        }


@dataclass(frozen=True)
class Attention:
    """o = softmax(q k^T / sqrt(head_qk)) v, where each head of k and v serves `group` heads of q.

    A causal mask lets the last query see every key, and each one before it see one fewer.
    """

    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    head_qk: int
    head_v: int
    dtype: str = "f16"
    causal: bool = False

    def __post_init__(self) -> None:
        if self.heads % self.kv_heads:
            raise ValueError(f"{self.kv_heads} heads of k and v do not divide {self.heads}")
        if self.causal and self.queries > self.keys:
            raise ValueError("a causal mask needs at least as many keys as queries")

    def __str__(self) -> str:
        head = self.head_qk if self.head_qk == self.head_v else f"{self.head_qk}/{self.head_v}"
        sizes = f"{self.batch}x{self.heads}/{self.kv_heads} {self.queries}x{self.keys} d{head}"
        return f"{sizes} {self.dtype}{' causal' * self.causal}"

    @property
    def group(self) -> int:
        return self.heads // self.kv_heads

    @property
    def arrays(self) -> dict[str, Tensor]:
        per_query = (self.batch, self.kv_heads, self.group, self.queries)
        per_key = (self.batch, self.kv_heads, self.keys)
        return {
            "q": Tensor((*per_query, self.head_qk), self.dtype),
            "k": Tensor((*per_key, self.head_qk), self.dtype),
            "v": Tensor((*per_key, self.head_v), self.dtype),
            "o": Tensor((*per_query, self.head_v), self.dtype),
        }

    @property
    def operations(self) -> int:
        scores = self.queries * self.keys - self.causal * math.comb(self.queries, 2)
        return 2 * self.batch * self.heads * scores * (self.head_qk + self.head_v)

    @property
    def compulsory_bytes(self) -> int:
        return sum(each.bytes for each in self.arrays.values())


#: For each direction, which of a convolution's tensors are its arrays a, b and c.
DIRECTIONS = {
    "forward": ("image", "filter", "output"),
    "data_gradient": ("output", "filter", "image"),
    "weight_gradient": ("image", "output", "filter"),
}
#: For each layout, the dimensions of each tensor. The filter's y and x slide over h and w.
LAYOUTS = {
    "nhwc": {"image": "nhwc", "filter": "yxcf", "output": "nhwf"},
    "nchw": {"image": "nchw", "filter": "fcyx", "output": "nfhw"},
}


@dataclass(frozen=True)
class Convolution:
    """A convolution of an image of `height` by `width`, or one of its gradients.

    The data gradient is given the filter already flipped.
    """

    batch: int
    height: int
    width: int
    channels: int
    filters: int
    window: int = 3
    stride: int = 1
    pad: int = 0
    dtype: str = "f16"
    result: str = "f32"
    layout: str = "nhwc"
    direction: str = "forward"

    def __post_init__(self) -> None:
        for value, known in ((self.layout, LAYOUTS), (self.direction, DIRECTIONS)):
            if value not in known:
                raise ValueError(f"'{value}' is not one of {', '.join(known)}")
        if self.pad >= self.window:
            raise ValueError("the padding must be narrower than the window")

    def __str__(self) -> str:
        image = f"{self.batch}x{self.height}x{self.width}x{self.channels}"
        window = f"{self.window}x{self.window} s{self.stride} p{self.pad}"
        return f"{image} to {self.filters}, {window} {self.dtype} {self.layout}"

    def positions(self, size: int) -> int:
        return (size + 2 * self.pad - self.window) // self.stride + 1

    def tensor(self, role: str, dtype: str) -> Tensor:
        h, w = self.height, self.width
        sizes = {"n": self.batch, "c": self.channels, "f": self.filters, "h": h, "w": w}
        sizes |= {"y": self.window, "x": self.window}
        if role == "output":
            sizes |= {"h": self.positions(h), "w": self.positions(w)}
        return Tensor(tuple(sizes[each] for each in LAYOUTS[self.layout][role]), dtype)

    @property
    def arrays(self) -> dict[str, Tensor]:
        types = (self.dtype, self.dtype, self.result)
        return dict(zip("abc", map(self.tensor, DIRECTIONS[self.direction], types), strict=True))

    @property
    def matmul(self) -> Matmul:
        """The product of the forward direction's size."""
        pixels = self.batch * self.positions(self.height) * self.positions(self.width)
        depth = self.window**2 * self.channels
        return Matmul(pixels, self.filters, depth, self.dtype, self.result, "nn")

    @property
    def operations(self) -> int:
        """The same in every direction: a data gradient's inserted zeros do not count."""
        return self.matmul.operations

    @property
    def compulsory_bytes(self) -> int:
        """Pixels that no window covers need not be read, but their gradient must be written."""

        def covered(size: int) -> int:
            starts = (place * self.stride - self.pad for place in range(self.positions(size)))
            taps = {start + tap for start in starts for tap in range(self.window)}
            return len(taps.intersection(range(size)))

        a, b, c = (each.bytes for each in self.arrays.values())
        if self.direction != "data_gradient":
            a = a // (self.height * self.width) * covered(self.height) * covered(self.width)
        return a + b + c


#: For each scheme, how many k share a scale.
SCHEMES = {"mx": 32, "blocks": 128, "weights": 128}


@dataclass(frozen=True)
class Scaled(Product):
    """c[m, n] = a[m, k] b[n, k], where the operands come with scales for groups of k.

    - mx: both are of `dtype`, and each row has E8M0 scales.
    - blocks: both are of `dtype`, with f32 scales for each row of a and each 128 rows of b.
    - weights: only a is of `dtype`. b is unsigned i4, with scales and zero points for each row.
    """

    dtype: str
    scheme: str
    result: str = "bf16"

    def __post_init__(self) -> None:
        if self.k % self.group or (self.scheme == "blocks" and self.n % self.group):
            raise ValueError(f"the sizes of {self} are not whole groups of {self.group}")

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k} {self.dtype} {self.scheme}"

    @property
    def group(self) -> int:
        return SCHEMES[self.scheme]

    @property
    def arrays(self) -> dict[str, Tensor]:
        m, n, groups = self.m, self.n, self.k // self.group
        stored = "i4" if self.scheme == "weights" else self.dtype
        scale = {"mx": "f8E8M0FNU", "blocks": "f32"}.get(self.scheme, self.dtype)
        rows = (n // self.group, self.group) if self.scheme == "blocks" else (n,)
        return {
            "a": Tensor((m, groups, self.group), self.dtype),
            "b": Tensor((*rows, groups, self.group), stored),
            # The scales of a, or the zero points of b.
            "s": Tensor((n if self.scheme == "weights" else m, groups), scale),
            "t": Tensor((rows[0], groups), scale),
            "c": Tensor((m, *rows), self.result),
        }


@dataclass(frozen=True)
class Grouped(Product):
    """Each run of `rows` of a[m, k] is multiplied by its own b[n, k]."""

    rows: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k} {self.dtype} in {len(self.rows)} groups"

    @property
    def arrays(self) -> dict[str, Tensor]:
        return {
            "a": Tensor((self.m, self.k), self.dtype),
            "b": Tensor((len(self.rows), self.n, self.k), self.dtype),
            "c": Tensor((self.m, self.n), self.dtype),
        }


Problem = Matmul | Convolution | Attention | Scaled | Grouped
