"""A problem as a function of linalg on tensors, for IREE and for this project's compiler."""

from collections.abc import Sequence

from peers.problems import Convolution, Matmul

FUNCTION = """
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant {zero} : {wide}
  %empty = tensor.empty() : {sum}
  %start = linalg.fill ins(%zero : {wide}) outs(%empty : {sum}) -> {sum}
  %sum = {operation} ins(%a, %b : {a}, {b}) outs(%start : {sum}) -> {sum}
  {finish} : {c}
}}
"""
NARROW = """%narrow = tensor.empty() : {c}
  %c = linalg.copy ins(%sum : {sum}) outs(%narrow : {c}) -> {c}
  return %c"""


def tensor(shape: Sequence[int], dtype: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{dtype}>"


def source(problem: Matmul | Convolution) -> str:
    shape: Sequence[int]
    if isinstance(problem, Matmul):
        shape = (problem.m, problem.n)
        left = "k, m" if problem.layout[0] == "t" else "m, k"
        right = "n, k" if problem.layout[1] == "t" else "k, n"
        maps = ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in (left, right, "m, n"))
        operation = f"linalg.matmul indexing_maps = [{maps}]"
    else:
        shape = problem.c_shape
        strides = f"dense<{problem.stride}> : tensor<2xi64>"
        operation = f"linalg.conv_2d_nhwc_hwcf {{strides = {strides}}}"

    integer = problem.dtype.startswith("i")
    wide = "i32" if integer else "f32"
    total = tensor(shape, wide)
    result = tensor(shape, problem.result)
    return FUNCTION.format(
        a=tensor(problem.a_shape, problem.dtype),
        b=tensor(problem.b_shape, problem.dtype),
        c=result,
        sum=total,
        wide=wide,
        zero="0" if integer else "0.0",
        operation=operation,
        finish="return %sum" if total == result else NARROW.format(sum=total, c=result),
    )
