"""Products with scales for groups of k, in Triton."""

# mypy: disable-error-code="import-untyped,import-not-found", allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def scaled_matmul(
    a: tl.tensor,
    b: tl.tensor,
    s: tl.tensor,
    t: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    share: tl.tensor,
    scheme: tl.constexpr,
    group: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    """`tile_k` divides k. The grid's last axis splits k, and c holds a matrix for each part."""
    tl.assume(m > 0)
    tl.assume(n > 0)
    tl.assume(k > 0)
    # The first axis goes down a band of tile rows, so that neighbours share operands.
    band = tl.program_id(1) // tl.cdiv(n, tile_n) * tl.num_programs(0)
    rows = (band + tl.program_id(0)) * tile_m + tl.arange(0, tile_m)
    columns = tl.program_id(1) % tl.cdiv(n, tile_n) * tile_n + tl.arange(0, tile_n)
    i, j, groups = (rows % m)[:, None], (columns % n)[:, None], k // group
    steps, pairs = tl.arange(0, tile_k)[None, :], tl.arange(0, tile_k // 2)[None, :]

    total = tl.zeros((tile_m, tile_n), tl.float32)
    first = tl.program_id(2) * share
    for start in range(first, tl.minimum(k, first + share), tile_k):
        if scheme == "mx":
            blocks = start // group + tl.arange(0, tile_k // group)[None, :]
            x = tl.load(a + (i * (k // 2) + start // 2 + pairs))
            y = tl.load(b + (j * (k // 2) + start // 2 + pairs))
            x_scale, y_scale = (
                tl.load(s + (i * groups + blocks)),
                tl.load(t + (j * groups + blocks)),
            )
            total = tl.dot_scaled(x, x_scale, "e2m1", tl.trans(y), y_scale, "e2m1", total)
        elif scheme == "blocks":
            x, y = tl.load(a + (i * k + start + steps)), tl.load(b + (j * k + start + steps))
            x_scale = tl.load(s + (i * groups + start // group))
            y_scale = tl.load(t + (j // group * groups + start // group))
            total += tl.dot(x, tl.trans(y)) * x_scale * tl.trans(y_scale)
        else:
            x = tl.load(a + (i * k + start + steps))
            packed = tl.load(b + (j * (k // 2) + start // 2 + pairs))
            zero = tl.load(s + (j * groups + start // group))
            scale = tl.load(t + (j * groups + start // group))
            y = (tl.interleave(packed & 15, packed >> 4).to(x.dtype) - zero) * scale
            total = tl.dot(x, tl.trans(y), total)

    places = c + tl.program_id(2) * m * n + (rows[:, None] * n + columns[None, :])
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(places, total.to(c.dtype.element_ty), mask=inside)
