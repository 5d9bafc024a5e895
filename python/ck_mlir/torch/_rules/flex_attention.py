"""FlexAttention. Its score and mask functions become the region of `ck.attention`."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch._higher_order_ops.flex_attention import flex_attention, flex_attention_backward
from torch.fx import Graph, Node

from ck_mlir.torch._linalg import views
from ck_mlir.torch._linalg.attention import Attention, Score
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import Scalar, Shape, Tensor, Type, Unsupported
from ck_mlir.torch._nested import leaves
from ck_mlir.torch._rules.elementwise import elementwise
from ck_mlir.torch._rules.table import rule

if TYPE_CHECKING:
    from ck_mlir.torch._recipes import Recipe


@dataclasses.dataclass(eq=False)
class Subgraph:
    """A function of tensors without dimensions. A node without a recipe is an input or a size."""

    graph: Graph
    recipes: Mapping[Node, Recipe]


class _Modifier:
    """A score or mask function. It takes any score, four indices, and what it captured."""

    def __init__(
        self, function: Function, code: Subgraph, captured: Sequence[Any], shape: Shape
    ) -> None:
        self._function, self._code, self._shape = function, code, shape
        inputs = code.graph.find_nodes(op="placeholder")
        count = len(inputs) - len(captured)
        self._score = inputs[0] if count > len(shape) else None
        self._indices = inputs[count - len(shape) : count]
        self._captured = dict(zip(inputs[count:], captured, strict=True))
        #: The inputs that each node depends on.
        self._sources: dict[Node, set[Node]] = {}
        for node in code.graph.nodes:
            self._sources[node] = {node}.union(*(self._sources[n] for n in node.all_input_nodes))

    def _evaluate(self, node: Node, at: Shape, score: Scalar | None, known: dict[Node, Any]) -> Any:
        if node in known:
            return known[node]
        like: Any = node.meta.get("val")
        if node in self._captured:
            value = self._captured[node]
        elif score and node is self._score:
            value = views.generated(Type((), like.dtype), lambda b, _: b.convert(score, like.dtype))
        elif (
            score
            and self._score not in self._sources[node]
            and like.dim() == 0
            and node.op != "placeholder"
        ):
            whole = self._for_every_score(node)
            value = views.view(whole, (), lambda _: views.broadcast_index(whole, at, self._shape))
        elif node in self._indices:
            index = at[self._indices.index(node)]
            value = views.generated(
                Type((), like.dtype), lambda b, _: b.position(index, like.dtype)
            )
        elif node.target is operator.getitem:
            value = self._evaluate(node.all_input_nodes[0], at, score, known)[node.args[1]]
        else:
            read = [each for each in leaves([node.args, node.kwargs]) if isinstance(each, Node)]
            tensors = [
                self._evaluate(each, at, score, known)
                for each in read
                if isinstance(each.meta.get("val"), torch.Tensor)
            ]
            value = self._code.recipes[node].apply(self._function, tensors, stores=False)
        known[node] = value
        return value

    def _for_every_score(self, node: Node) -> Tensor:
        """What does not depend on the score is a tensor, which may read at any indices."""
        pairs = zip(self._indices, self._shape, strict=True)
        shape = tuple(size if index in self._sources[node] else 1 for index, size in pairs)

        def element(body: Body, at: Shape) -> Scalar:
            return body.read(self._evaluate(node, at, None, {}), ())

        return self._function.settle(Tensor(shape, node.meta["val"].dtype, element))

    def __call__(self, region: Body, at: Shape, score: Scalar) -> Scalar:
        (result,) = leaves(self._code.graph.output_node().args[0])
        return region.read(self._evaluate(result, at, score, {}), ())


def _score(
    function: Function,
    q: Tensor,
    k: Tensor,
    score_code: Subgraph,
    block_mask: Sequence[Any],
    scale: float,
    score_captures: Sequence[Any],
    mask_captures: Sequence[Any],
) -> Score:
    """As in eager, the mask function alone decides, and its lists of blocks are not read."""
    shape = (*q.shape[:-1], k.shape[-2])
    modify = _Modifier(function, score_code, score_captures, shape)
    shows = _Modifier(function, block_mask[-1], mask_captures, shape)

    def score(region: Body, at: Shape, product: Scalar) -> Scalar:
        scaled = region.apply("mul", product, scale)
        modified = region.convert(modify(region, at, scaled), torch.float32)
        return region.select(
            region.convert(shows(region, at, scaled), torch.bool), modified, -math.inf
        )

    return score


def _times(x: Tensor, factor: float) -> Tensor:
    return elementwise(Type(x.shape, x.dtype), lambda body, y: body.apply("mul", y, factor), x)


@rule(flex_attention)
def _forward(
    function: Function,
    results: Sequence[Type],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    score_code: Subgraph,
    block_mask: Sequence[Any],
    scale: float,
    options: Mapping[str, Any],
    score_captures: Sequence[Any] = (),
    mask_captures: Sequence[Any] = (),
) -> list[Tensor]:
    """Its log-sum-exp is to the base two."""
    if options.get("OUTPUT_MAX"):
        raise Unsupported("it gives the rows' maxima")
    k, v = (views.broadcast(function, x, (q.shape[0], *x.shape[1:])) for x in (k, v))
    score = _score(function, q, k, score_code, block_mask, scale, score_captures, mask_captures)
    output, log_sum_exp = Attention(function, q, k, v, score).forward()
    return [output, _times(log_sum_exp, 1 / math.log(2)), function.empty(results[2])]


@rule(flex_attention_backward)
def _backward(
    function: Function,
    results: Sequence[Any],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    output: Tensor,
    log_sum_exp: Tensor,
    gradient: Tensor | None,
    of_log_sum_exp: Tensor | None,
    score_code: Subgraph,
    _derivative: Any,
    block_mask: Sequence[Any],
    scale: float,
    _options: Mapping[str, Any],
    score_captures: Sequence[Any] = (),
    mask_captures: Sequence[Any] = (),
) -> list[Any]:
    if (
        not gradient
        or any(results[3])
        or k.shape[0] != q.shape[0]
        or not _is_zero(function, of_log_sum_exp)
    ):
        raise Unsupported("it needs a gradient besides those of Q, K and V from the output's")
    score = _score(function, q, k, score_code, block_mask, scale, score_captures, mask_captures)
    attention = Attention(function, q, k, v, score)
    return [*attention.backward(output, _times(log_sum_exp, math.log(2)), gradient), results[3]]


def _is_zero(function: Function, x: Tensor | None) -> bool:
    if not x or not x.is_view or x.base:
        return not x
    body = Body(function, x.shape)
    return bool(body.read(x, body.loops).known == 0)
