"""Several parts' encoders, or decoders, as one network, for when starting an operation costs more than doing it.

Each part is padded to the largest with vertices that touch nothing, so features are (parts·V, B, C).
"""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from .blocks import EPSILON, Decoder, Encoder
from .chebyshev import ChebyshevConv, ScaledLaplacian, convolve
from .pyramid import Pyramid
from .sparse import LinearMap


def stacked(networks: Sequence[Encoder | Decoder], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Each network's output for its own input."""
    if len(networks) == 1:
        return [networks[0](inputs[0])]
    stack = _stack_of(tuple(networks), inputs[0].device)
    outputs = stack(nn.utils.rnn.pad_sequence(list(inputs), batch_first=True).flatten(0, 1)).chunk(len(networks))
    counts = stack.pyramid.counts[0 if isinstance(stack, Decoder) else -1]
    return [output[:count] for output, count in zip(outputs, counts, strict=True)]


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _stack_of(networks: tuple[Encoder | Decoder, ...], device: torch.device) -> Encoder | Decoder:
    """A network like these, whose layers read all of theirs."""
    stack: Any = copy.deepcopy(networks[0])
    stack.pyramid = Pyramid.padded([network.pyramid for network in networks])
    for level, block in enumerate(stack.blocks):
        laplacian, counts = stack.pyramid.laplacians[level], stack.pyramid.counts[level]
        for name, layer in block.named_children():
            own = [getattr(network.blocks[level], name) for network in networks]
            setattr(block, name, _Convs(own, laplacian) if isinstance(layer, ChebyshevConv) else _Norms(own, counts))
    if isinstance(stack, Decoder):
        stack.head = _Heads([network.head for network in networks])
    return stack.to(device)


class _Layers(nn.Module):
    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        self.layers = layers

    def each(self, parameter: str) -> Tensor:
        return torch.stack([getattr(layer, parameter) for layer in self.layers])


class _Convs(_Layers):
    def __init__(self, layers: Sequence[ChebyshevConv], laplacian: ScaledLaplacian) -> None:
        super().__init__(layers)
        self.laplacian = laplacian

    def forward(self, features: Tensor, up: LinearMap | None = None) -> Tensor:
        return convolve(features, self.each("weight"), self.layers[0].to_powers, self.laplacian, up)


class _Norms(_Layers):
    """PyTorch's fused kernel would count the padding."""

    shares: Tensor  # (parts, 1, V): what each vertex adds to its part's mean

    def __init__(self, layers: Sequence[nn.Module], counts: Sequence[int]) -> None:
        super().__init__(layers)
        sizes = torch.tensor(counts)[:, None, None]
        self.register_buffer("shares", (torch.arange(max(counts)) < sizes) / sizes)

    def forward(self, features: Tensor, *, elu: bool = False) -> Tensor:
        shape = len(self.layers), -1, *features.shape[1:]
        flat = features.view(shape).flatten(2)
        centred = flat - self.shares @ flat
        scale = (self.shares @ centred.square() + EPSILON).rsqrt().view(shape) * self.each("weight")[:, None, None]
        result = torch.addcmul(self.each("bias")[:, None, None], centred.view(shape), scale).view_as(features)
        return nn.functional.elu(result) if elu else result


class _Heads(_Layers):
    def forward(self, features: Tensor) -> Tensor:
        rows = features.view(len(self.layers), -1, features.shape[2])
        return torch.baddbmm(self.each("bias")[:, None], rows, self.each("weight").mT).view(*features.shape[:2], -1)
