"""The paper's residual blocks (Figure 2), and the encoder and decoder made of them. Features are (V, B, C)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .chebyshev import ChebyshevConv, ScaledLaplacian
from .pyramid import Pyramid

CHANNELS = (16, 32, 32, 64, 64)
_LOG2_E = math.log2(math.e)


class InstanceNorm(nn.Module):
    """Normalises each channel of each shape over its vertices."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        # With vertices first, this is a batch norm over B·C channels, for which PyTorch has a fused kernel.
        weight, bias = (values.expand(features.shape[1:]).flatten() for values in (self.weight, self.bias))
        return nn.functional.batch_norm(features.flatten(1), None, None, weight, bias, True).view(features.shape)


class _Elu(torch.autograd.Function):
    """ELU through `exp2`, which is several times as fast on the CPU as the `expm1` in PyTorch's own."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        slope = values.clamp(max=0).mul_(_LOG2_E).exp2_()
        ctx.save_for_backward(slope)
        return values.clamp(min=0).add_(slope).sub_(1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0] * ctx.saved_tensors[0]


class ResidualBlock(nn.Module):
    def __init__(self, laplacian: ScaledLaplacian, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = (
            ChebyshevConv(laplacian, inputs, outputs),
            ChebyshevConv(laplacian, outputs, outputs),
        )
        self.first_norm, self.second_norm, self.residual_norm = (InstanceNorm(outputs) for _ in range(3))

    def forward(self, features: Tensor) -> Tensor:
        hidden = _Elu.apply(self.first_norm(self.first(features)))
        return _Elu.apply(self.second_norm(self.second(hidden))) + self.residual_norm(hidden)


def _blocks(pyramid: Pyramid, inputs: Sequence[int]) -> nn.ModuleList:
    laplacians: Iterable[Any] = pyramid.laplacians
    return nn.ModuleList(map(ResidualBlock, laplacians, inputs, CHANNELS))


class Encoder(nn.Module):
    """A block, then pooling, at each level."""

    def __init__(self, pyramid: Pyramid, inputs: int) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.blocks = _blocks(pyramid, (inputs, *CHANNELS))
        self.size = pyramid.sizes[-1] * CHANNELS[-1]

    def forward(self, features: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The coarsest features, and each level's before pooling."""
        levels = []
        for block, pool in zip(self.blocks, self.pyramid.down, strict=True):
            levels.append(block(features))
            features = pool(levels[-1])
        return features, levels

    def summary(self, features: Tensor) -> Tensor:
        """(B, size)."""
        return self(features)[0].transpose(0, 1).flatten(1)


class Decoder(nn.Module):
    """Unpooling, then a block, at each level; then three numbers a vertex, which start near zero."""

    def __init__(self, pyramid: Pyramid, *, skips: bool = False) -> None:
        super().__init__()
        self.pyramid = pyramid
        inputs = [above + skips * own for own, above in zip(CHANNELS, (*CHANNELS[1:], CHANNELS[-1]), strict=True)]
        self.blocks = _blocks(pyramid, inputs)
        self.head = nn.Linear(CHANNELS[0], 3)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor, skips: Sequence[Tensor] = ()) -> Tensor:
        for level in reversed(range(len(CHANNELS))):
            features = self.pyramid.up[level](features)
            features = self.blocks[level](torch.cat([features, skips[level]], dim=2) if skips else features)
        return self.head(features)
