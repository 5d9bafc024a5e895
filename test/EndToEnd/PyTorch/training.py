"""Forward, backward and the optimiser's step all run in our kernels."""

# RUN: %wheel python %s

import copy
from unittest import mock

import numpy as np
import torch
from both_routes import all_ours, close, jit, run, same_gradients
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint


def changing_sizes():
    model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4))
    eager, fast = copy.deepcopy(model), jit(model, dynamic=True)
    with all_ours(compilations=2):
        for rows in (8, 5, 70):
            x = torch.randn(rows, 16)
            for each in (eager, fast):
                each(x).square().sum().backward()
            close(model[0].weight.grad, eager[0].weight.grad, 1e-5)


def convolutions_norms_and_poolings():
    model = nn.Sequential(
        nn.Conv2d(4, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.Conv2d(8, 6, (1, 2), (3, 2), 1, groups=2),
        nn.GroupNorm(2, 6),
        nn.ConvTranspose2d(6, 4, 3, 2, 1, 1),
        nn.Conv2d(4, 4, 3, padding=1, groups=4),
        nn.AvgPool2d(2, 1, 1, count_include_pad=False),
        nn.AdaptiveAvgPool2d(2),
    )
    x = torch.randn(2, 4, 28, 19)
    same_gradients(model, lambda each: each(x).square().mean())


def embeddings_and_losses():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.bags = nn.Embedding(20, 12, padding_idx=3), nn.EmbeddingBag(20, 12)

        def forward(self, tokens):
            scores = self.words(tokens) + self.bags(tokens)[:, None]
            labels = tokens % 12
            smooth = F.cross_entropy(scores.mT, labels, ignore_index=0, label_smoothing=0.1)
            return smooth + F.logsigmoid(scores).mean()

    tokens = torch.randint(20, (3, 15))
    same_gradients(Model(), lambda each: each(tokens))


def dropout():
    x, function = (
        torch.ones(300, 300, requires_grad=True),
        jit(lambda x: [F.dropout(x, 0.25), F.dropout(x, 0.25)]),
    )
    with all_ours():
        torch.manual_seed(1)
        (first, second), (later, _) = function(x), function(x)
        torch.manual_seed(1)
        close(function(x)[0], first)
        close(torch.autograd.grad(first.sum(), x)[0], first.detach())
    close(first.unique(), torch.tensor([0, 4 / 3]))
    kept = torch.stack([first, second, later, first.roll(1, 0), first.roll(1, 1)]).flatten(1) > 0
    close(kept.float().mean(1), torch.full((5,), 0.75), 0.005)
    assert (kept.float().corrcoef() - torch.eye(5)).abs().max() < 0.015


def the_generator_is_threefry():
    """Random123's published answer for 13 rounds, with a key and a counter of zeros."""
    # The first op of a call adds this to the seed.
    seed = torch.tensor(np.uint64(0x9E3779B97F4A7C15).astype(np.int64)).neg()
    function = jit(lambda: torch.randint(1 << 62, (1,)))
    function()
    with mock.patch.object(torch.ops.aten.randint, "default", lambda *_, **__: seed):
        assert function().item() == 0x8BD50731_9D1C5EC6 % (1 << 62)


def a_checkpoint_draws_the_same_mask_again():
    x = torch.ones(40, 40, requires_grad=True)
    y = jit(lambda x: checkpoint(lambda x: F.dropout(x * x, 0.5), x, use_reentrant=False))(x)
    close(torch.autograd.grad(y.sum(), x)[0], 2 * y.detach())


def optimisers():
    for kind, options in (
        (torch.optim.AdamW, {"foreach": True}),
        (torch.optim.SGD, {"momentum": 0.9}),
    ):
        models = [nn.Linear(24, 8)]
        models.append(copy.deepcopy(models[0]))
        ours, eager = (kind(model.parameters(), lr=0.01, **options) for model in models)
        x, step = torch.randn(4, 24), jit(ours.step)
        with all_ours() as report:
            for model, advance in [(models[0], step), (models[1], eager.step)] * 3:
                model.zero_grad()
                model(x).sin().sum().backward()
                advance()
        assert report.compilations > 0
        close(models[0].weight, models[1].weight, 1e-5)


def gfx90a_keeps_small_gradients():
    x, weight = (torch.randn(64, 64).half().requires_grad_() for _ in range(2))
    gradient = (2e-5 * torch.rand(64, 64)).half()
    exact = gradient.float() @ weight.float().T, x.float().T @ gradient.float()
    for config, expected in (("", exact), ({"subnormals": "flush"}, [0 * x.float()] * 2)):
        y = jit(lambda a, b: a @ b, options={"target": "gfx90a", "config": config})(x, weight)
        close(y, x @ weight, 2e-3)
        found = torch.autograd.grad(y, (x, weight), gradient)
        torch.testing.assert_close([each.float() for each in found], expected, atol=3e-6, rtol=0)


run(
    changing_sizes,
    convolutions_norms_and_poolings,
    embeddings_and_losses,
    dropout,
    the_generator_is_threefry,
    a_checkpoint_draws_the_same_mask_again,
    optimisers,
    gfx90a_keeps_small_gradients,
)
