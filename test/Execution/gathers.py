"""A `tensor.extract` may take its indices from data. An index outside the tensor reads zero."""

# REQUIRES: compiler
# RUN: %python %s

import itertools

import numpy as np
from products import CHIPS, count_kernels, run

chips, rng = itertools.cycle(CHIPS), np.random.default_rng(0)


def lookup(indices, body, rows="50", kind="i64"):
    """An array of 7x24 whose element (t, d) the body reads from %table, given %id, ids[t]."""
    return f"""
func.func @main(%ids: tensor<7x{kind}>, %table: tensor<{rows}x24xf16>, %w: tensor<24x16xf16>)
    -> (tensor<7x24xf16>, tensor<7x16xf32>) {{
  %0 = tensor.empty() : tensor<7x24xf16>
  %found = linalg.generic {{indexing_maps = [affine_map<(t, d) -> (t)>,
                                            affine_map<(t, d) -> (t, d)>],
                           iterator_types = ["parallel", "parallel"]}}
      ins(%ids : tensor<7x{kind}>) outs(%0 : tensor<7x24xf16>) {{
  ^bb0(%id: {kind}, %out: f16):
    %t = linalg.index 0 : index
    %d = linalg.index 1 : index
    %row = arith.index_cast %id : {kind} to index
    %zero = arith.constant 0 : index
    %five = arith.constant 5 : index
    {body}
    %r = tensor.extract %table[{indices}] : tensor<{rows}x24xf16>
    linalg.yield %r : f16
  }} -> tensor<7x24xf16>
  %start = arith.constant dense<0.0> : tensor<7x16xf32>
  %product = linalg.matmul ins(%found, %w : tensor<7x24xf16>, tensor<24x16xf16>)
      outs(%start : tensor<7x16xf32>) -> tensor<7x16xf32>
  return %found, %product : tensor<7x24xf16>, tensor<7x16xf32>
}}"""


def check(source, ids, expected, kernels):
    chip = next(chips)
    found, product = run(source, chip, [np.array(ids), table, weights], outputs=2)
    np.testing.assert_array_equal(found, expected, chip)
    np.testing.assert_array_equal(product, expected @ weights, chip)
    assert count_kernels(source, chip) == kernels, source


table, weights = (rng.integers(-8, 9, shape).astype(np.float32) for shape in ((50, 24), (24, 16)))
ids, columns = np.array([3, 49, 0, 3, 17, 20, 1]), np.arange(24)

guard = '%ok = arith.cmpi sge, %row, %zero : index\n    cf.assert %ok, "negative"'
for rows, kind in (("50", "i64"), ("?", "i32")):
    check(lookup("%row, %d", guard, rows, kind), ids, table[ids], 2)

outside = np.array([50, -1, 2**32 + 3, 7, -(2**40), 2**62, 49])
inside = ((outside >= 0) & (outside < 50))[:, None]
check(lookup("%row, %d", ""), outside, np.where(inside, table[outside % 50], 0), 2)

# Indices that have to be computed take a kernel each.
wrap = """%low = arith.cmpi slt, %row, %zero : index
    %size = arith.constant 50 : index
    %back = arith.addi %row, %size : index
    %wrapped = arith.select %low, %back, %row : index"""
check(lookup("%wrapped, %d", wrap), ids - 20, table[ids - 20], 3)
check(
    lookup("%row, %fifth", "%fifth = arith.divui %d, %five : index"),
    ids,
    table[ids][:, columns // 5],
    3,
)
check(lookup("%t, %row", ""), ids % 24, np.repeat(table[np.arange(7), ids % 24][:, None], 24, 1), 2)
