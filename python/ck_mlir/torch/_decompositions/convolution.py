"""A convolution's gradients, as convolutions."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ck_mlir.torch._decompositions.table import aten, decomposition


def _for_each_dimension(x: Tensor, *lists: Sequence[int]) -> list[list[int]]:
    """PyTorch takes one number for all of an image's dimensions."""
    return [list(each) * ((x.dim() - 2) // len(each)) for each in lists]


@decomposition(aten.convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    convolve: Callable[..., Tensor] = aten.convolution
    stride, padding, dilation = _for_each_dimension(x, stride, padding, dilation)
    if transposed:
        (output_padding,) = _for_each_dimension(x, output_padding)
    return convolve(x, weight, bias, stride, padding, dilation, transposed, output_padding, groups)


@decomposition(aten.convolution_backward.default)
def convolution_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_sizes: Sequence[int] | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    _output_padding: Sequence[int],
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    rank = x.dim() - 2
    stride, padding, dilation = _for_each_dimension(x, stride, padding, dilation)
    convolve: Callable[..., Tensor] = aten.convolution
    zeros = [0] * rank
    image, result = (gradient, x) if transposed else (x, gradient)
    # The pixels of the image, and of its padding at the end, that some window covers.
    reach = [
        (outputs - 1) * s + (taps - 1) * d + 1 - p
        for outputs, taps, s, d, p in zip(
            result.shape[2:], weight.shape[2:], stride, dilation, padding, strict=True
        )
    ]
    sides = [(p, end - size) for p, end, size in zip(padding, reach, image.shape[2:], strict=True)]

    def covered() -> Tensor:
        widths = [max(width, 0) for pair in sides[::-1] for width in pair]
        padded = torch.nn.functional.pad(image, widths)
        for dim, (p, end) in enumerate(zip(padding, reach, strict=True), 2):
            padded = padded.narrow(dim, 0, p + end)
        return padded

    def of_input() -> Tensor:
        if transposed:
            return convolve(covered(), weight, None, stride, zeros, dilation, False, zeros, groups)
        # Padding that is wider than a window is cut off afterwards.
        most = [(taps - 1) * d for taps, d in zip(weight.shape[2:], dilation, strict=True)]
        inner = list(map(min, padding, most))
        unused = [max(p - high, 0) for p, (_, high) in zip(inner, sides, strict=True)]
        whole = convolve(gradient, weight, None, stride, inner, dilation, True, unused, groups)
        for dim, (p, used) in enumerate(zip(padding, inner, strict=True), 2):
            whole = whole.narrow(dim, p - used, x.size(dim))
        return whole

    def of_weight() -> Tensor:
        by_channel = torch.unflatten(covered(), 1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        filters = result.transpose(0, 1)
        taps = convolve(by_channel, filters, None, dilation, zeros, stride, False, zeros, groups)
        return taps.transpose(0, 1)

    def of_bias() -> Tensor:
        return gradient.sum([0, *range(2, 2 + rank)])

    makers = of_input, of_weight, of_bias
    return tuple(
        make() if is_wanted else None for make, is_wanted in zip(makers, wanted, strict=True)
    )
