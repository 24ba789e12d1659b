"""The graph-convolutional variational autoencoder of one part."""

import torch
from torch import Tensor, nn

from ..atlas.layout import Layout
from ..geometry.similarity import radius_of
from .blocks import CHANNELS, Decoder, Encoder
from .pyramid import Pyramid

UNIT = 0.07  # networks measure offsets in this share of the atlas's radius, about their usual size


class PartEncoder(nn.Module):
    """From a part's (V, B, 3) offsets off the atlas, in millimetres, to (B, size) features.

    Instance normalisation cannot tell offsets from twice those offsets, which would hide how large a
    part is. The atlas's own coordinates ride along as three more channels, and give them a scale.
    """

    reference: Tensor

    def __init__(self, layout: Layout, part: str) -> None:
        super().__init__()
        self.pyramid = Pyramid([layout.hierarchies[part]], layout.atlas.mesh.points)
        self.encoder = Encoder(self.pyramid, 6)
        self.size, self.unit_mm = self.encoder.size, UNIT * layout.atlas.radius_mm
        points = layout.points[layout.rows[part]]
        reference = 3 * (points - points.mean(axis=0)) / radius_of(points)
        self.register_buffer("reference", torch.tensor(reference[:, None], dtype=torch.float32), persistent=False)

    def forward(self, offsets: Tensor) -> Tensor:
        return self.encoder.summary(torch.cat([offsets / self.unit_mm, self.reference.expand_as(offsets)], dim=2))


class PartVae(nn.Module):
    def __init__(self, layout: Layout, part: str, latent_size: int) -> None:
        super().__init__()
        self.encoder = PartEncoder(layout, part)
        self.pyramid = self.encoder.pyramid
        self.posterior = nn.Linear(self.encoder.size, 2 * latent_size)
        self.expand = nn.Linear(latent_size, self.encoder.size)
        self.decoder = Decoder(self.pyramid)
        nn.init.constant_(self.posterior.bias[latent_size:], -6)  # start as a plain autoencoder
        nn.init.normal_(self.expand.bias, std=2)  # a fixed pattern, against which the code's size shows

    def encode(self, offsets: Tensor) -> Tensor:
        """(2, B, latent): the posterior's mean and log variance."""
        mean, log_variance = self.posterior(self.encoder(offsets)).chunk(2, dim=1)
        return torch.stack([mean, log_variance.clamp(-12, 4)])

    def decode(self, codes: Tensor) -> Tensor:
        """(B, latent) to (V, B, 3) offsets in millimetres."""
        features = self.expand(codes).unflatten(1, (-1, CHANNELS[-1])).transpose(0, 1)
        return self.decoder(features) * self.encoder.unit_mm


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From the standard normal, for each shape."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
