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

_CACHED_STACKS = 4  # A model has three: its encoders, its decoders, and its similarity network's encoders.


def stacked(networks: Sequence[Encoder | Decoder], inputs: Sequence[Tensor]) -> list[Tensor]:
    """Each network's output for its own input."""
    if len(networks) == 1:
        return [networks[0](inputs[0])]

    stack = _stack_of(tuple(networks), inputs[0].device)
    padded_inputs = nn.utils.rnn.pad_sequence(list(inputs), batch_first=True)
    joined_output = stack(padded_inputs.flatten(0, 1))
    padded_outputs = joined_output.chunk(len(networks))

    output_level = 0 if isinstance(stack, Decoder) else -1
    counts = stack.pyramid.counts[output_level]
    return [output[:count] for output, count in zip(padded_outputs, counts, strict=True)]


@lru_cache(maxsize=_CACHED_STACKS)
@torch.inference_mode(False)  # A stack that was first made for inference may be trained later.
def _stack_of(networks: tuple[Encoder | Decoder, ...], device: torch.device) -> Encoder | Decoder:
    """A network like these, each of whose layers reads the parameters of the same layer in all of them."""
    stack: Any = copy.deepcopy(networks[0])
    stack.pyramid = Pyramid.padded([network.pyramid for network in networks])
    for level, block in enumerate(stack.blocks):
        for name, layer in block.named_children():
            layers = [getattr(network.blocks[level], name) for network in networks]
            if isinstance(layer, ChebyshevConv):
                setattr(block, name, _StackedConvs(layers, stack.pyramid.laplacians[level]))
            else:
                setattr(block, name, _StackedNorms(layers, stack.pyramid.counts[level]))
    if isinstance(stack, Decoder):
        stack.head = _StackedHeads([network.head for network in networks])
    return stack.to(device)


class _StackedLayers(nn.Module):
    """The same layer of every part. The parameters stay with the parts' own networks, and are stacked at each call."""

    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        self.layers = layers

    def weights(self) -> Tensor:
        return torch.stack([layer.weight for layer in self.layers])

    def biases(self) -> Tensor:
        return torch.stack([layer.bias for layer in self.layers])


class _StackedConvs(_StackedLayers):
    def __init__(self, layers: Sequence[ChebyshevConv], laplacian: ScaledLaplacian) -> None:
        super().__init__(layers)
        self.laplacian = laplacian

    def forward(self, features: Tensor, up: LinearMap | None = None) -> Tensor:
        return convolve(features, self.weights(), self.layers[0].to_powers, self.laplacian, up)


class _StackedNorms(_StackedLayers):
    """Instance normalisation, written out because PyTorch's fused kernel would count the padding."""

    shares: Tensor  # (parts, 1, V) what each vertex adds to its part's mean

    def __init__(self, layers: Sequence[nn.Module], counts: Sequence[int]) -> None:
        super().__init__(layers)
        sizes = torch.tensor(counts)[:, None, None]
        is_vertex = torch.arange(max(counts)) < sizes
        self.register_buffer("shares", is_vertex / sizes)

    def forward(self, features: Tensor, *, elu: bool = False) -> Tensor:
        _, batch, channels = features.shape
        by_part = (len(self.layers), -1, batch, channels)
        flat = features.view(by_part).flatten(2)
        centred = flat - self.shares @ flat
        variances = self.shares @ centred.square()
        inverse_spreads = (variances + EPSILON).rsqrt().view(by_part)
        scales = inverse_spreads * self.weights()[:, None, None]
        shifts = self.biases()[:, None, None]
        result = torch.addcmul(shifts, centred.view(by_part), scales).view_as(features)
        return nn.functional.elu(result) if elu else result


class _StackedHeads(_StackedLayers):
    def forward(self, features: Tensor) -> Tensor:
        vertices, batch, channels = features.shape
        rows = features.view(len(self.layers), -1, channels)
        outputs = torch.baddbmm(self.biases()[:, None], rows, self.weights().mT)
        return outputs.view(vertices, batch, -1)
