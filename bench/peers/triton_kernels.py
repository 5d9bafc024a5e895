"""Matmul in Triton. Triton reads `tl.constexpr` off the annotations and ignores the rest."""

# mypy: disable-error-code="import-untyped,import-not-found", allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    share: tl.tensor,
    transposed_a: tl.constexpr,
    transposed_b: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    band: tl.constexpr,
    chiplets: tl.constexpr,
    split: tl.constexpr,
    ragged_k: tl.constexpr,
    accumulator: tl.constexpr,
    precision: tl.constexpr,
) -> None:
    # The hardware deals workgroups to chiplets in turn. Give each chiplet a run of neighbours.
    index = tl.program_id(0)
    if chiplets > 1:
        chiplet, count = index % chiplets, tl.num_programs(0)
        index = index // chiplets + count // chiplets * chiplet
        index += tl.minimum(chiplet, count % chiplets)

    # When split, a workgroup sums `share` of k, and c holds a matrix for each part.
    length = k
    if split:
        tiles = tl.cdiv(m, tile_m) * tl.cdiv(n, tile_n)
        part, index = index // tiles, index % tiles
        length = tl.minimum(share, k - part * share)
        a += part * share * (m if transposed_a else 1)
        b += part * share * (1 if transposed_b else n)
        c += part * m * n

    # Workgroups go down a band of tile rows before moving right, so that neighbours share operands.
    per_band = band * tl.cdiv(n, tile_n)
    top = index // per_band * band
    height = tl.minimum(tl.cdiv(m, tile_m) - top, band)
    place = index % per_band
    tl.assume(height > 0)
    tl.assume(n > 0)
    tl.assume(m > 0)
    tl.assume(k > 0)
    tl.assume(length > 0)
    tl.assume(index >= 0)
    rows = (top + place % height) * tile_m + tl.arange(0, tile_m)
    columns = place // height * tile_n + tl.arange(0, tile_n)
    steps = tl.arange(0, tile_k)

    # An edge tile wraps round instead of being masked; its surplus results are not stored.
    i, j = (rows % m)[:, None], (columns % n)[None, :]
    left = a + (steps[None, :] * m + i if transposed_a else i * k + steps[None, :])
    right = b + (j * k + steps[:, None] if transposed_b else steps[:, None] * n + j)
    total = tl.zeros((tile_m, tile_n), accumulator)
    for start in range(0, length, tile_k):
        if ragged_k:
            x = tl.load(left, mask=steps[None, :] < length - start, other=0.0)
            y = tl.load(right, mask=steps[:, None] < length - start, other=0.0)
        else:
            x = tl.load(left)
            y = tl.load(right)
        total = tl.dot(x, y, total, input_precision=precision, out_dtype=accumulator)
        left += tile_k * m if transposed_a else tile_k
        right += tile_k if transposed_b else tile_k * n

    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), mask=inside)


@triton.jit
def add_parts(
    parts: tl.tensor,
    c: tl.tensor,
    size: tl.tensor,
    count: tl.tensor,
    padded_count: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    places = tl.program_id(0) * tile + tl.arange(0, tile)
    part = tl.arange(0, padded_count)[:, None]
    inside = (part < count) & (places[None, :] < size)
    total = tl.sum(tl.load(parts + part * size + places[None, :], mask=inside, other=0.0), 0)
    tl.store(c + places, total.to(c.dtype.element_ty), mask=places < size)
