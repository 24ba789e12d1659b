"""The paper's residual blocks (Figure 2), and the encoder and decoder made of them. Features are (V, B, C)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .chebyshev import ChebyshevConv, ScaledLaplacian
from .pyramid import Pyramid
from .sparse import LinearMap

CHANNELS = (16, 32, 32, 64, 64)  # that the block of each level gives, finest first
EPSILON = 1e-5  # It is added to a variance before dividing by its root.
_HEAD_SPREAD = 0.02  # of the last layer's first weights, so that a new decoder gives offsets near zero
_LOG2_E = math.log2(math.e)


class InstanceNorm(nn.Module):
    """Normalises each channel of each shape over its vertices: y = weight · (x − mean) / √(variance + ε) + bias."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor, *, elu: bool = False) -> Tensor:
        return _Normalised.apply(features, self.weight, self.bias, elu)


class _Normalised(torch.autograd.Function):
    """With vertices first, an instance norm is a batch norm over B·C channels, for which PyTorch has a fused kernel."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, elu: bool) -> Tensor:
        flat = features.flatten(1)
        flat_weight = weight.expand(features.shape[1:]).flatten()
        flat_bias = bias.expand(features.shape[1:]).flatten()
        result, mean, inverse_spread = torch.native_batch_norm(
            flat, flat_weight, flat_bias, running_mean=None, running_var=None, training=True, momentum=0.0, eps=EPSILON
        )
        activated = _elu_in_place(result) if elu else None
        ctx.save_for_backward(flat, flat_weight, mean, inverse_spread, activated)
        return result.view_as(features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        flat, flat_weight, mean, inverse_spread, activated = ctx.saved_tensors
        vertices, batch, channels = gradients[0].shape
        by_output = gradients[0].flatten(1)
        if activated is not None:
            by_output = torch.ops.aten.elu_backward.default(
                by_output, alpha=1, scale=1, input_scale=1, is_result=True, self_or_result=activated
            )
        by_flat, by_flat_weight, by_flat_bias = torch.ops.aten.native_batch_norm_backward.default(
            by_output,
            flat,
            flat_weight,
            running_mean=None,
            running_var=None,
            save_mean=mean,
            save_invstd=inverse_spread,
            train=True,
            eps=EPSILON,
            output_mask=[True, True, True],
        )
        by_features = by_flat.view(vertices, batch, channels)
        by_weight = by_flat_weight.view(batch, channels).sum(dim=0)
        by_bias = by_flat_bias.view(batch, channels).sum(dim=0)
        return by_features, by_weight, by_bias, None


def _elu_in_place(values: Tensor) -> Tensor:
    """max(x, exp(min(x, 0)) − 1), through `exp2`, which is several times as fast as the `expm1` in PyTorch's ELU."""
    exponents = values.clamp(max=0).mul_(_LOG2_E)
    negative_branch = exponents.exp2_().sub_(1)
    return values.clamp_(min=negative_branch)


class ResidualBlock(nn.Module):
    """Two convolutions, with a shortcut around the second."""

    def __init__(self, laplacian: ScaledLaplacian, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = ChebyshevConv(laplacian, inputs, outputs)
        self.second = ChebyshevConv(laplacian, outputs, outputs)
        self.first_norm = InstanceNorm(outputs)
        self.second_norm = InstanceNorm(outputs)
        self.residual_norm = InstanceNorm(outputs)

    def forward(self, features: Tensor, up: LinearMap | None = None) -> Tensor:
        """With `up`, the block acts on `up(features)`."""
        hidden = self.first_norm(self.first(features, up), elu=True)
        refined = self.second_norm(self.second(hidden), elu=True)
        return refined + self.residual_norm(hidden)


def _blocks(pyramid: Pyramid, input_channels: Sequence[int]) -> nn.ModuleList:
    """One block for each level, finest first."""
    laplacians: Iterable[Any] = pyramid.laplacians
    blocks = nn.ModuleList()
    for laplacian, inputs, outputs in zip(laplacians, input_channels, CHANNELS, strict=True):
        blocks.append(ResidualBlock(laplacian, inputs, outputs))
    return blocks


class Encoder(nn.Module):
    """Applies a block and then pools, at each level."""

    def __init__(self, pyramid: Pyramid, inputs: int) -> None:
        super().__init__()
        self.pyramid = pyramid
        self.blocks = _blocks(pyramid, (inputs, *CHANNELS[:-1]))
        self.size = pyramid.sizes[-1] * CHANNELS[-1]  # the numbers that it gives for one shape

    def forward(self, features: Tensor) -> Tensor:
        coarsest, _ = self.with_levels(features)
        return coarsest

    def with_levels(self, features: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The coarsest features, and each level's before pooling."""
        levels = []
        for block, pool in zip(self.blocks, self.pyramid.down, strict=True):
            convolved = block(features)
            levels.append(convolved)
            features = pool(convolved)
        return features, levels


class Decoder(nn.Module):
    """Unpools and then applies a block, at each level, and ends with three numbers for each vertex."""

    def __init__(self, pyramid: Pyramid, *, skips: bool = False) -> None:
        """With `skips`, each block also reads an encoder's features of its level, as in a U-Net."""
        super().__init__()
        self.pyramid = pyramid
        input_channels = [*CHANNELS[1:], CHANNELS[-1]]  # Each block reads what the coarser one gave.
        if skips:
            for level, skipped_channels in enumerate(CHANNELS):
                input_channels[level] += skipped_channels
        self.blocks = _blocks(pyramid, input_channels)
        self.head: Any = nn.Linear(CHANNELS[0], 3)
        nn.init.normal_(self.head.weight, std=_HEAD_SPREAD)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor, skips: Sequence[Tensor] = ()) -> Tensor:
        for level in reversed(range(len(CHANNELS))):
            block = self.blocks[level]
            up = self.pyramid.up[level]
            if skips:
                joined = torch.cat([up(features), skips[level]], dim=2)
                features = block(joined)
            else:
                features = block(features, up)
        return self.head(features)
