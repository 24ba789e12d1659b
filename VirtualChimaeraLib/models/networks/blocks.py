"""The paper's residual blocks (Figure 2), and the encoder and decoder made of them. Features are (V, B, C)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .chebyshev import ChebyshevConv, ScaledLaplacian
from .pyramid import Pyramid
from .sparse import LinearMap

CHANNELS = (16, 32, 32, 64, 64)
_LOG2_E, EPSILON = math.log2(math.e), 1e-5


class InstanceNorm(nn.Module):
    """Normalises each channel of each shape over its vertices."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor, *, elu: bool = False) -> Tensor:
        return _Normalised.apply(features, self.weight, self.bias, elu)


class _Normalised(torch.autograd.Function):
    """With vertices first, an instance norm is a batch norm over B·C channels, for which PyTorch has a fused kernel.

    The ELU after it works in place, through `exp2`, which is several times as fast as the `expm1` in PyTorch's own.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, elu: bool) -> Tensor:
        flat = features.flatten(1)
        weight, bias = (values.expand(features.shape[1:]).flatten() for values in (weight, bias))
        result, mean, scale = torch.native_batch_norm(flat, weight, bias, None, None, True, 0.0, EPSILON)
        if elu:
            result.clamp_(min=result.clamp(max=0).mul_(_LOG2_E).exp2_().sub_(1))
        ctx.save_for_backward(flat, weight, mean, scale, result if elu else None)
        return result.view_as(features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        flat, weight, mean, scale, activated = ctx.saved_tensors
        gradient, shape = gradients[0].flatten(1), gradients[0].shape
        if activated is not None:
            gradient = torch.ops.aten.elu_backward.default(gradient, 1, 1, 1, True, activated)
        by_features, by_weight, by_bias = torch.ops.aten.native_batch_norm_backward.default(
            gradient, flat, weight, None, None, mean, scale, True, EPSILON, [True] * 3
        )
        return by_features.view(shape), by_weight.view(shape[1:]).sum(dim=0), by_bias.view(shape[1:]).sum(dim=0), None


class ResidualBlock(nn.Module):
    def __init__(self, laplacian: ScaledLaplacian, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = (
            ChebyshevConv(laplacian, inputs, outputs),
            ChebyshevConv(laplacian, outputs, outputs),
        )
        self.first_norm, self.second_norm, self.residual_norm = (InstanceNorm(outputs) for _ in range(3))

    def forward(self, features: Tensor, up: LinearMap | None = None) -> Tensor:
        """Of `features`, or of `up(features)`."""
        hidden = self.first_norm(self.first(features, up), elu=True)
        return self.second_norm(self.second(hidden), elu=True) + self.residual_norm(hidden)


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

    def forward(self, features: Tensor) -> Tensor:
        return self.with_levels(features)[0]

    def with_levels(self, features: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The coarsest features, and each level's before pooling."""
        levels = []
        for block, pool in zip(self.blocks, self.pyramid.down, strict=True):
            levels.append(block(features))
            features = pool(levels[-1])
        return features, levels


class Decoder(nn.Module):
    """Unpooling, then a block, at each level; then three numbers a vertex, which start near zero."""

    def __init__(self, pyramid: Pyramid, *, skips: bool = False) -> None:
        super().__init__()
        self.pyramid = pyramid
        inputs = [above + skips * own for own, above in zip(CHANNELS, (*CHANNELS[1:], CHANNELS[-1]), strict=True)]
        self.blocks = _blocks(pyramid, inputs)
        self.head: Any = nn.Linear(CHANNELS[0], 3)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor, skips: Sequence[Tensor] = ()) -> Tensor:
        for level in reversed(range(len(CHANNELS))):
            block, up = self.blocks[level], self.pyramid.up[level]
            features = block(torch.cat([up(features), skips[level]], dim=2)) if skips else block(features, up)
        return self.head(features)
