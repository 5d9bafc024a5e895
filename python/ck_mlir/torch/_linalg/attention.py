"""Writes `ck.attention` and `ck.attention_backward`."""

from collections.abc import Callable, Sequence

import torch

from ck_mlir.torch._linalg import indices, views
from ck_mlir.torch._linalg.body import Body
from ck_mlir.torch._linalg.function import Function
from ck_mlir.torch._linalg.types import (
    Scalar,
    Shape,
    Size,
    Tensor,
    Type,
    Unsupported,
    is_static,
    quotient,
)

#: From a region, the indices of a score and the product of its query and key, to the score.
Score = Callable[[Body, Shape, Scalar], Scalar]


class _Region(Body):
    """What it reads is an *extra* of the op, with one dimension for each loop that it needs."""

    def _loop_text(self, position: int) -> str:
        return f"ck.index {position}"

    def _load(self, tensor: Tensor, index: Shape) -> Scalar:
        symbols = {symbol for at in index if not is_static(at) for symbol in at.free_symbols}
        if any(isinstance(symbol, indices.Variable) for symbol in symbols):
            raise Unsupported("it reads a tensor at an index that depends on a score")
        used = tuple(each for each in self.loops if each in symbols)

        def renamed(at: Shape) -> list[Size]:
            names = dict(zip(used, at, strict=True))
            return [i if is_static(i) else i.xreplace(names) for i in index]

        extra = views.view(tensor, [self.sizes[each] for each in used], renamed)
        return self._operand(extra, used)

    def extract(self, tensor: Tensor, index: Sequence[Size]) -> Scalar:
        return self._load(tensor, tuple(index))


class Attention:
    """Q is (..., heads, queries, head). K and V may have fewer heads, which runs of Q's share."""

    def __init__(self, function: Function, q: Tensor, k: Tensor, v: Tensor, score: Score) -> None:
        self._function, self._given = function, (q, k, v)
        self._rows = q.shape[:-1]
        is_grouped = q.shape[:-2] != k.shape[:-2]
        if is_grouped:
            self._rows = (*k.shape[:-2], quotient(q.shape[-3], k.shape[-3]), q.shape[-2])
        self._q = self._by_rows(q, q.shape[-1])

        region = _Region(function, (*self._rows, k.shape[-2], q.shape[-1], v.shape[-1]))
        *rows, key, head, value_head = region.loops
        shared, at = rows[: len(k.shape) - 2], (*rows, key)
        if is_grouped:
            at = (*rows[:-3], rows[-3] * self._rows[-2] + rows[-2], rows[-1], key)
        product = Scalar("%product", torch.float32)
        result = region.convert(score(region, at, product), torch.float32)
        extras = [tensor for tensor, _ in region.operands]
        self._operands = [self._q, k, v, *extras]
        self._extras = f" extras({', '.join(map(function.store, extras))})" if extras else ""
        maps = [(*rows, head), (*shared, key, head), (*shared, key, value_head)]
        maps += [*(index for _, index in region.operands), (*rows, value_head), tuple(rows)]
        self._maps = ", ".join(map(region.map_text, maps))
        self._region = region.region_text(
            [product, *region.operands.values()], "ck.yield", [result]
        )

    def _by_rows(self, x: Tensor, *last: Size) -> Tensor:
        return views.reshaped(self._function, x, (*self._rows, *last))

    def _write(
        self, op: str, clauses: str, more: Sequence[Tensor], results: Sequence[Type]
    ) -> list[Tensor]:
        function = self._function
        names = ", ".join(map(function.store, self._operands[:3]))
        return function.define_several(
            f"{op} {names}{self._extras} {clauses} maps [{self._maps}]\n"
            f"      : ({function.types([*self._operands, *more])}) -> ({function.types(results)})"
            f" {self._region}",
            results,
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output, and each row's log-sum-exp."""
        q, _, v = self._given
        types = [Type((*self._rows, v.shape[-1]), q.dtype), Type(self._rows, torch.float32)]
        output, log_sum_exp = self._write("ck.attention", "safe", [], types)
        return (
            views.reshaped(self._function, output, (*q.shape[:-1], v.shape[-1])),
            views.reshaped(self._function, log_sum_exp, q.shape[:-1]),
        )

    def backward(self, output: Tensor, log_sum_exp: Tensor, gradient: Tensor) -> list[Tensor]:
        """The gradients of Q, K and V."""
        width = output.shape[-1]
        saved = [
            self._by_rows(output, width),
            self._by_rows(log_sum_exp),
            self._by_rows(gradient, width),
        ]
        clauses = "saved({}, {}) gradient({})".format(*map(self._function.store, saved))
        types = [Type(x.shape, x.dtype) for x in self._operands[:3]]
        gradients = self._write("ck.attention_backward", clauses, saved, types)
        return [
            views.reshaped(self._function, each, x.shape)
            for each, x in zip(gradients, self._given, strict=True)
        ]
