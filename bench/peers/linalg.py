"""A problem as a function of linalg on tensors, in the forms that front ends emit."""

import math
from itertools import accumulate

from peers.function import Function, Value, indexing_maps, operands, sum_type
from peers.problems import (
    DIRECTIONS,
    LAYOUTS,
    Attention,
    Convolution,
    Grouped,
    Matmul,
    Problem,
    Scaled,
    Tensor,
)

MINUS_INFINITY = "0xFF800000"


def named_product(function: Function, op: str, ins: list[Value]) -> Value:
    start = function.filled(function.result.type.shape, sum_type(ins[0].type.dtype))
    return function.structured(op, ins, start)


def matmul(function: Function, problem: Matmul) -> Value:
    left = "km" if problem.layout[0] == "t" else "mk"
    right = "nk" if problem.layout[1] == "t" else "kn"
    op = f"linalg.matmul {indexing_maps('mnk', [left, right, 'mn'])}"
    return named_product(function, op, function.arguments)


def grouped(function: Function, problem: Grouped) -> Value:
    """The ends are constants, since timing sees no argument's values. They are still loaded."""
    shape = (len(problem.rows), problem.m, problem.n)
    a, b = function.arguments
    every = function.contract("gmnk", ["mk", "gnk", "gmn"], a, b, shape)
    kind, result = Tensor(shape[:1], "i32"), Tensor(shape[1:], every.type.dtype)
    ends = function.emit(f"arith.constant dense<{list(accumulate(problem.rows))}> : {kind}")
    pick = f"ck.pick_rows {every.name} by {ends} : {every.type}, {kind} -> {result}"
    return Value(function.emit(pick), result)


def convolution(function: Function, problem: Convolution) -> Value:
    a, b = function.arguments
    left, right, result = (LAYOUTS[problem.layout][each] for each in DIRECTIONS[problem.direction])
    shape, last_tap = function.result.type.shape, problem.window - 1
    loops = "".join(dict.fromkeys(result + left + right))

    def spatial(along: int, across: int) -> list[int]:
        return [along if c in "hw" else across for c in left]

    def sliding(stride: int) -> list[str]:
        taps = {"h": "y", "w": "x"}
        return [f"{c} * {stride} + {taps[c]}" if c in taps else c for c in left]

    if problem.direction == "data_gradient":
        # The filter slides over the output's gradient, spread out with zeros.
        border = spatial(last_tap - problem.pad, 0)
        if problem.stride == 1:
            a = function.pad(a, border)
        else:
            sizes = {"h": problem.height + last_tap, "w": problem.width + last_tap}
            spread = [sizes.get(c, n) for c, n in zip(left, a.type.shape, strict=True)]
            zeros = function.filled(spread, problem.dtype)
            a = function.insert(a, zeros, border, spatial(problem.stride, 1))
        return function.contract(loops, [sliding(1), right, result], a, b, shape)

    a = function.pad(a, spatial(problem.pad, 0))
    if problem.direction == "weight_gradient":
        return function.contract(loops, [sliding(problem.stride), right, result], a, b, shape)
    name = "nhwc_hwcf" if problem.layout == "nhwc" else "nchw_fchw"
    strides = f"strides = dense<{problem.stride}> : tensor<2xi64>"
    return named_product(function, f"linalg.conv_2d_{name} {{{strides}}}", [a, b])


def scaled(function: Function, problem: Scaled) -> Value:
    a, b, s, t = function.arguments
    shape, dtype = function.result.type.shape, problem.dtype
    if problem.scheme == "mx":
        body = [
            f"%w{i} = arith.scaling_extf %x{i}, %x{i + 2} : {dtype}, f8E8M0FNU to f32"
            for i in (0, 1)
        ]
        body += ["%product = arith.mulf %w0, %w1 : f32", "%r = arith.addf %out, %product : f32"]
        accesses = ["mgk", "ngk", "mg", "ng", "mn"]
        return function.generic(
            "mngk", accesses, [a, b, s, t], function.filled(shape, "f32"), *body
        )
    if problem.scheme == "weights":
        body = [
            "%whole = arith.extui %x0 : i4 to i32",
            f"%real = arith.uitofp %whole : i32 to {dtype}",
        ]
        body += [
            f"%less = arith.subf %real, %x1 : {dtype}",
            f"%r = arith.mulf %less, %x2 : {dtype}",
        ]
        out = function.empty(b.type.shape, dtype)
        b = function.generic("ngk", ["ngk", "ng", "ng", "ngk"], [b, s, t], out, *body)
        return function.contract("mngk", ["mgk", "ngk", "mn"], a, b, shape)

    def dequantised(values: Value, scales: Value, loops: str) -> Value:
        body = f"%wide = arith.extf %x0 : {dtype} to f32", "%r = arith.mulf %wide, %x1 : f32"
        out = function.empty(values.type.shape, "f32")
        return function.generic(loops, [loops, loops[0] + "g", loops], [values, scales], out, *body)

    a, b = dequantised(a, s, "mgk"), dequantised(b, t, "jngk")
    return function.contract("mjngk", ["mgk", "jngk", "mjn"], a, b, shape)


def visible(problem: Attention, rank: int) -> list[str]:
    """Defines %visible, where the last two of `rank` loops are the query and the key."""
    return [
        f"%query = linalg.index {rank - 2} : index",
        f"%key = linalg.index {rank - 1} : index",
        f"%lead = arith.constant {problem.keys - problem.queries} : index",
        "%last = arith.addi %query, %lead : index",
        "%visible = arith.cmpi sle, %key, %last : index",
    ]


def attention(function: Function, problem: Attention) -> Value:
    q, k, v = function.arguments
    row, score = "bhgm", "bhgmn"
    rows = q.type.shape[:-1]

    def on_scores(ins: list[Value], *body: str) -> Value:
        """An operand after the first has a value per row."""
        accesses = [score, *[row] * (len(ins) - 1), score]
        return function.generic(
            score, accesses, ins, function.empty(ins[0].type.shape, "f32"), *body
        )

    def reduce(scores: Value, op: str, start: str | None = None) -> Value:
        out = function.filled(rows, "f32", start)
        return function.generic(score, [score, row], [scores], out, f"%r = {op} %x0, %out : f32")

    scores = function.contract("bhgmnd", ["bhgmd", "bhnd", score], q, k, (*rows, problem.keys))
    scale = function.constant("f32", f"{problem.head_qk**-0.5:.9e}")
    scores = on_scores([scores], f"%r = arith.mulf %x0, {scale} : f32")
    if problem.causal:
        hidden = function.constant("f32", MINUS_INFINITY)
        select = f"%r = arith.select %visible, %x0, {hidden} : f32"
        scores = on_scores([scores], *visible(problem, len(score)), select)
    peak = reduce(scores, "arith.maximumf", MINUS_INFINITY)
    weights = on_scores([scores, peak], "%r = arith.subf %x0, %x1 : f32")
    weights = on_scores([weights], "%r = math.exp %x0 : f32")
    weights = on_scores([weights, reduce(weights, "arith.addf")], "%r = arith.divf %x0, %x1 : f32")
    weights = function.narrow(weights, problem.dtype)
    shape = function.result.type.shape
    return function.contract("bhgmen", [score, "bhne", "bhgme"], weights, v, shape)


def iree_attention(function: Function, problem: Attention) -> Value:
    accesses, masks = ["bhgmd", "bhnd", "bhne", ""], []
    if problem.causal:
        out = function.empty((problem.queries, problem.keys), "i1")
        body = [line.replace("%visible", "%r") for line in visible(problem, 2)]
        accesses, masks = [*accesses, "mn"], [function.generic("mn", ["mn"], [], out, *body)]
    scale = function.constant(problem.dtype, f"{problem.head_qk**-0.5:.9e}")
    names = [*(each.name for each in function.arguments), scale, *(each.name for each in masks)]
    types = [*(each.type for each in function.arguments), problem.dtype, *(m.type for m in masks)]
    out = function.empty(function.result.type.shape, problem.dtype)
    op = (
        f"iree_linalg_ext.attention <{indexing_maps('bhgmedn', [*accesses, 'bhgme'])}> "
        f"ins({', '.join(names)} : {', '.join(map(str, types))}) outs({operands([out])}) "
        f"{{\n  ^bb0(%score: f32):\n    iree_linalg_ext.yield %score : f32\n  }} -> {out.type}"
    )
    return Value(function.emit(op), out.type)


def through_bytes(problem: Scaled) -> Function:
    """IREE's functions take no arguments of the MX types."""
    *inputs, (name, result) = problem.arrays.items()
    as_bytes = {
        n: Tensor((*t.shape[:-1], t.bytes // math.prod(t.shape[:-1])), "i8") for n, t in inputs
    }
    function = Function({**as_bytes, name: result})
    function.arguments = [
        Value(function.emit(f"iree_tensor_ext.bitcast {operands([value])} -> {kind}"), kind)
        for value, (_, kind) in zip(function.arguments, inputs, strict=True)
    ]
    return function


def source(problem: Problem, for_iree: bool = False) -> str:
    """IREE gets the same text as this project's compiler, but for attention and MX types."""
    function = Function(problem.arrays)
    if for_iree and isinstance(problem, Scaled) and problem.scheme == "mx":
        function = through_bytes(problem)
    if isinstance(problem, Matmul):
        return function.finish(matmul(function, problem))
    if isinstance(problem, Scaled):
        return function.finish(scaled(function, problem))
    if isinstance(problem, Grouped):
        return function.finish(grouped(function, problem))
    if isinstance(problem, Convolution):
        return function.finish(convolution(function, problem))
    return function.finish((iree_attention if for_iree else attention)(function, problem))
