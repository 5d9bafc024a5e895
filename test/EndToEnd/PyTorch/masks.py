"""Attention that is large enough to skip blocks by a mask in memory gives what the mask says."""

# RUN: %wheel python %s

import torch
from both_routes import close, exported, jit, run
from torch.nn.functional import scaled_dot_product_attention as sdpa

HEADS, QUERIES, KEYS = 32, 500, 530
BOUNDED = "bounds of a mask in memory"


def inputs(queries=QUERIES, keys=KEYS, dtype=torch.half):
    return [torch.randn(1, HEADS, count, 16).to(dtype) for count in (queries, keys, keys)]


def every_kind_of_row(queries=QUERIES, keys=KEYS):
    """Blocks of rows are causal, in a window, hidden, full of holes, or see only the last key."""
    query, key = torch.arange(queries)[:, None], torch.arange(keys)
    mask = (key <= query) & (key >= 3)
    mask[130:260] &= key > query[130:260] - 70
    mask[140], mask[260:400] = False, False
    mask[270, -1] = True
    mask[450:] &= torch.rand(keys) > 0.5
    return mask


def same_as_eager(function, *operands, **options):
    compiled = exported(function, *operands, **options)
    assert BOUNDED in compiled.program.explanation
    widened = (x.float() if x.is_floating_point() else x for x in operands)
    close(compiled(*operands).float(), function(*widened), 8e-3)
    return compiled


def booleans():
    for target in "gfx942", "gfx1201":
        same_as_eager(sdpa, *inputs(), every_kind_of_row(), target=target)
    same_as_eager(lambda q, k, v, m: sdpa(q, k, v, ~m), *inputs(), ~every_kind_of_row())


def biases():
    mask = every_kind_of_row()
    bias = torch.zeros(mask.shape)
    bias[10:20], bias[200, 190] = torch.randn(10, KEYS), -2
    # A row that is all the least number is not hidden: it attends to every key alike.
    for hidden in -torch.inf, torch.finfo(torch.bfloat16).min:
        operands = *inputs(dtype=torch.bfloat16), bias.where(mask, hidden).bfloat16()
        same_as_eager(sdpa, *operands, target="gfx950")


def any_sizes():
    length = torch.export.Dim.DYNAMIC
    shapes = [({2: length},) * 3 + ({0: length, 1: length},)]
    compiled = same_as_eager(sdpa, *inputs(), every_kind_of_row(), dynamic_shapes=shapes)
    operands = *inputs(7, 33), torch.rand(7, 33) > 0.7
    close(compiled(*operands), sdpa(*operands), 4e-3)


def gradients():
    operands, mask = inputs(), every_kind_of_row()

    def of(function, dtype):
        leaves = [x.detach().to(dtype).requires_grad_() for x in operands]
        return torch.autograd.grad(function(*leaves, mask).float().sin().sum(), leaves)

    for ours, expected in zip(of(jit(sdpa), torch.half), of(sdpa, torch.float), strict=True):
        close(ours.float(), expected, 4e-3)


run(booleans, biases, any_sizes, gradients)
