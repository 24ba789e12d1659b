"""The graph-convolutional variational autoencoder of one part."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...anatomy.layout import Layout
from ...geometry.similarity import radius_of
from .blocks import CHANNELS, Decoder, Encoder
from .pyramid import Pyramid
from .stack import stacked

UNIT = 0.07  # networks measure offsets in this share of the atlas's radius, about their usual size


class PartEncoder(nn.Module):
    """What `summarise` needs to turn a part's (V, B, 3) offsets off the atlas, in millimetres, into features.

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


def summarise(encoders: Sequence[PartEncoder], offsets: Sequence[Tensor]) -> list[Tensor]:
    """Each part's (B, size) features."""
    inputs = [
        torch.cat([own / encoder.unit_mm, encoder.reference.expand_as(own)], dim=2)
        for encoder, own in zip(encoders, offsets, strict=True)
    ]
    return [own.transpose(0, 1).flatten(1) for own in stacked([encoder.encoder for encoder in encoders], inputs)]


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


def encode(vaes: Sequence[PartVae], offsets: Sequence[Tensor]) -> list[Tensor]:
    """Each part's (2, B, latent): the posterior's mean and log variance."""
    summaries = summarise([vae.encoder for vae in vaes], offsets)
    halves = (vae.posterior(own).chunk(2, dim=1) for vae, own in zip(vaes, summaries, strict=True))
    return [torch.stack([mean, log_variance.clamp(-12, 4)]) for mean, log_variance in halves]


def decode(vaes: Sequence[PartVae], codes: Sequence[Tensor]) -> list[Tensor]:
    """From each part's (B, latent) to its (V, B, 3) offsets in millimetres."""
    inputs = [
        vae.expand(own).unflatten(1, (-1, CHANNELS[-1])).transpose(0, 1) for vae, own in zip(vaes, codes, strict=True)
    ]
    return [own * vaes[0].encoder.unit_mm for own in stacked([vae.decoder for vae in vaes], inputs)]


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From the standard normal, for each shape."""
    return (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
