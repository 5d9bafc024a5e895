"""A kernel does not wait for each load before it issues the next."""

# REQUIRES: compiler
# RUN: %python %s

import re
import subprocess

ROWS = "affine_map<(i, j) -> (i, j)>"

# Its coordinates and the test for its ragged end are no reads, and take no part of the window.
RAGGED_ROW = f"""
func.func @main(%x: tensor<64x50257xf16>) -> tensor<64xf32> {{
  %zero = arith.constant dense<0.0> : tensor<64xf32>
  %y = linalg.generic {{indexing_maps = [{ROWS}, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}}
      ins(%x : tensor<64x50257xf16>) outs(%zero : tensor<64xf32>) {{
  ^bb0(%a: f16, %sum: f32):
    %wide = arith.extf %a : f16 to f32
    %next = arith.addf %wide, %sum : f32
    linalg.yield %next : f32
  }} -> tensor<64xf32>
  return %y : tensor<64xf32>
}}"""

GATHER = f"""
func.func @main(%x: tensor<4096x64xf32>, %at: tensor<4096x1024xi32>) -> tensor<4096x1024xf32> {{
  %empty = tensor.empty() : tensor<4096x1024xf32>
  %y = linalg.generic {{indexing_maps = [{ROWS}, {ROWS}],
      iterator_types = ["parallel", "parallel"]}}
      ins(%at : tensor<4096x1024xi32>) outs(%empty : tensor<4096x1024xf32>) {{
  ^bb0(%a: i32, %out: f32):
    %i = linalg.index 0 : index
    %j = arith.index_cast %a : i32 to index
    %element = tensor.extract %x[%i, %j] : tensor<4096x64xf32>
    linalg.yield %element : f32
  }} -> tensor<4096x1024xf32>
  return %y : tensor<4096x1024xf32>
}}"""

for source in (RAGGED_ROW, GATHER):
    command = ["ck-compile", "-", "--target", "gfx942", "--emit", "asm"]
    assembly = subprocess.check_output(command, input=source, text=True)
    events = re.findall(r"(?:buffer|global)_(l)oad|s_waitcnt vmcnt\((0)\)", assembly)
    order = "".join(load + wait for load, wait in events)
    assert order.count("l") >= 7 and order.count("l0") <= 2, assembly
