"""Three whole models, with small random weights, match PyTorch as one program each.

What torch-mlir makes of them is an input too, and matches as well.
"""

# RUN: %wheel env PYTHONPATH=examples python %s

import torch
from pytorch_models import GPT2, LlamaLayer, ResNet18
from torch_mlir import fx

import ck_mlir.torch

torch.manual_seed(0)
resnet = ResNet18(width=8, classes=10)
# Gives the batch norms statistics of their own.
resnet(torch.randn(4, 3, 64, 64))
angles = torch.arange(40)[:, None] * 0.8 ** torch.arange(16).repeat(2)

for model, *inputs in [
    (resnet, torch.randn(2, 3, 64, 64)),
    (GPT2(width=128, layers=2, words=101), torch.randint(101, (2, 37))),
    (
        LlamaLayer(width=256, hidden=200, head=32),
        torch.randn(2, 40, 256),
        angles.cos(),
        angles.sin(),
    ),
]:
    expected = model.eval()(*inputs)
    linalg = str(fx.export_and_import(model, *inputs, output_type="linalg-on-tensors"))
    found = ck_mlir.compile(linalg, target="gfx950", device="sim")(*inputs)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3 * expected.abs().max().item())
    for chip, dtype, share in (("gfx942", torch.float, 1e-5), ("gfx1201", torch.half, 5e-3)):
        given = [x.to(dtype) if x.is_floating_point() else x for x in inputs]
        actual = ck_mlir.torch.compile(model.to(dtype), given, target=chip, device="sim")(*given)
        tolerance = share * expected.abs().max().item()
        torch.testing.assert_close(actual.float(), expected, rtol=0, atol=tolerance)
