"""ResNet-18, GPT-2 and a Llama-style decoder layer, with the published names for their weights.

    python examples/pytorch_models.py resnet18|gpt2 model.safetensors [CHIP]

compiles one with those weights, runs it on a GPU or in the simulator, and compares with PyTorch.
The files are those of timm/resnet18.a1_in1k and openai-community/gpt2 on Hugging Face.
"""

# To PyTorch's own annotations, calling a module gives Any.
# mypy: disable-error-code="import-not-found,no-any-return,no-untyped-call"

import sys

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ResidualBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = (
            nn.Conv2d(before, after, 3, stride, 1, bias=False),
            nn.BatchNorm2d(after),
        )
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shrink = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*shrink) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        shortcut = self.downsample(x)
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))) + shortcut)


class ResNet18(nn.Module):
    def __init__(self, width: int = 64, classes: int = 1000) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(ResidualBlock(n // stride, n, stride), ResidualBlock(n, n, 1))
            for n, stride in ((width, 1), (2 * width, 2), (4 * width, 2), (8 * width, 2))
        )
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(images))), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return F.linear(x.mean((2, 3)), self.fc.weight, self.fc.bias)


class Projection(nn.Module):
    """A linear layer whose weight is stored as GPT-2 stores it: inputs by outputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.randn(outputs) / 10)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


def split_heads(x: Tensor, size: int) -> Tensor:
    return x.unflatten(-1, (-1, size)).transpose(1, 2)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    heads = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=q.shape != k.shape)
    return heads.transpose(1, 2).flatten(2)


class GPT2Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict(
            {"c_attn": Projection(width, 3 * width), "c_proj": Projection(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": Projection(width, 4 * width), "c_proj": Projection(4 * width, width)}
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (split_heads(part, 64) for part in self.attn["c_attn"](self.ln_1(x)).chunk(3, -1))
        x = x + self.attn["c_proj"](causal_attention(q, k, v))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, width: int = 768, layers: int = 12, words: int = 50257) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(words, width), nn.Embedding(1024, width)
        self.h = nn.Sequential(*(GPT2Block(width) for _ in range(layers)))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.wte(tokens) + self.wpe.weight[: tokens.size(1)]
        return F.linear(self.ln_f(self.h(x)), self.wte.weight)


class LlamaLayer(nn.Module):
    """RMS norms, rotary positions, grouped-query attention and a gated MLP."""

    def __init__(self, width: int = 4096, hidden: int = 14336, head: int = 128) -> None:
        super().__init__()
        self.head = head
        self.before_attention, self.before_mlp = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.q, self.k, self.v, self.o, self.gate, self.up = (
            nn.Linear(width, outputs, bias=False)
            for outputs in (width, width // 4, width // 4, width, hidden, hidden)
        )
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        def rotate(heads: Tensor) -> Tensor:
            low, high = heads.chunk(2, -1)
            return heads * cos + torch.cat((-high, low), -1) * sin

        normal = self.before_attention(x)
        q, k, v = (split_heads(project(normal), self.head) for project in (self.q, self.k, self.v))
        x = x + self.o(causal_attention(rotate(q), rotate(k), v))
        normal = self.before_mlp(x)
        return x + self.down(F.silu(self.gate(normal)) * self.up(normal))


def main(name: str, weights: str, chip: str = "gfx942") -> None:
    from safetensors.torch import load_file

    import ck_mlir.torch

    model, example = {
        "resnet18": lambda: (ResNet18(), torch.randn(1, 3, 224, 224)),
        "gpt2": lambda: (GPT2(), torch.tensor([[464, 3139, 286, 4881, 318]])),
    }[name]()
    published = load_file(weights)
    model.load_state_dict({key: published[key] for key in model.state_dict()})
    compiled = ck_mlir.torch.compile(model.eval(), (example,), target=chip)
    ours, theirs = compiled(example), model(example)
    print("largest score:", ours.argmax(-1).tolist(), "and in PyTorch", theirs.argmax(-1).tolist())
    print("largest difference:", (ours - theirs).abs().max().item())


if __name__ == "__main__":
    main(*sys.argv[1:])
