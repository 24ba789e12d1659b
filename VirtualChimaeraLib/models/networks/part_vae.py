"""The graph-convolutional variational autoencoder of one part.

The functions here take several parts at a time, so that those can run as one stack.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...anatomy.layout import Layout
from ...geometry.similarity import radius_of
from .blocks import CHANNELS, Decoder, Encoder
from .pyramid import Pyramid
from .stack import stacked

UNIT = 0.07  # Networks measure offsets in this share of the atlas's radius, which is about their usual size.
_INPUT_CHANNELS = 6  # a vertex's offset, and its place on the atlas
_REFERENCE_RADIUS = 3  # of the atlas's part as an encoder reads it, in the same units as the offsets
_FIRST_LOG_VARIANCE = -6  # So little noise makes a new network a plain autoencoder.
_LEAST_LOG_VARIANCE = -12
_MOST_LOG_VARIANCE = 4
_PATTERN_SPREAD = 2  # of the fixed pattern that a decoder starts from, against which the code's size shows


class PartEncoder(nn.Module):
    """What `summarise` needs to turn a part's (V, B, 3) offsets off the atlas, in millimetres, into features.

    Instance normalisation cannot tell offsets from twice those offsets, which would hide how large a
    part is. The atlas's own coordinates are therefore three more channels, and give the offsets a scale.
    """

    reference: Tensor  # (V, 1, 3)

    def __init__(self, layout: Layout, part: str) -> None:
        super().__init__()
        self.pyramid = Pyramid([layout.hierarchies[part]], layout.atlas.mesh.points)
        self.encoder = Encoder(self.pyramid, _INPUT_CHANNELS)
        self.size = self.encoder.size
        self.unit_mm = UNIT * layout.atlas.radius_mm

        points = layout.points[layout.rows[part]]
        centred = points - points.mean(axis=0)
        reference = _REFERENCE_RADIUS * centred / radius_of(points)
        self.register_buffer("reference", torch.tensor(reference[:, None], dtype=torch.float32), persistent=False)

    def input_for(self, offsets: Tensor) -> Tensor:
        scaled = offsets / self.unit_mm
        return torch.cat([scaled, self.reference.expand_as(offsets)], dim=2)


def summarise(encoders: Sequence[PartEncoder], offsets: Sequence[Tensor]) -> list[Tensor]:
    """From each part's (V, B, 3) offsets to its (B, size) features."""
    inputs = [encoder.input_for(part_offsets) for encoder, part_offsets in zip(encoders, offsets, strict=True)]
    networks = [encoder.encoder for encoder in encoders]
    coarsest = stacked(networks, inputs)
    return [features.transpose(0, 1).flatten(1) for features in coarsest]


class PartVae(nn.Module):
    """The layers that `encode` and `decode` run."""

    def __init__(self, layout: Layout, part: str, latent_size: int) -> None:
        super().__init__()
        self.encoder = PartEncoder(layout, part)
        self.pyramid = self.encoder.pyramid
        self.posterior = nn.Linear(self.encoder.size, 2 * latent_size)  # the means, then the log variances
        self.expand = nn.Linear(latent_size, self.encoder.size)
        self.decoder = Decoder(self.pyramid)
        nn.init.constant_(self.posterior.bias[latent_size:], _FIRST_LOG_VARIANCE)
        nn.init.normal_(self.expand.bias, std=_PATTERN_SPREAD)


def encode(vaes: Sequence[PartVae], offsets: Sequence[Tensor]) -> list[Tensor]:
    """From each part's (V, B, 3) offsets to its (2, B, latent) posterior: the mean, and the log variance."""
    summaries = summarise([vae.encoder for vae in vaes], offsets)
    posteriors = []
    for vae, summary in zip(vaes, summaries, strict=True):
        mean, log_variance = vae.posterior(summary).chunk(2, dim=1)
        log_variance = log_variance.clamp(_LEAST_LOG_VARIANCE, _MOST_LOG_VARIANCE)
        posteriors.append(torch.stack([mean, log_variance]))
    return posteriors


def decode(vaes: Sequence[PartVae], codes: Sequence[Tensor]) -> list[Tensor]:
    """From each part's (B, latent) codes to its (V, B, 3) offsets in millimetres."""
    inputs = []
    for vae, part_codes in zip(vaes, codes, strict=True):
        coarsest = vae.expand(part_codes).unflatten(1, (-1, CHANNELS[-1]))
        inputs.append(coarsest.transpose(0, 1))
    outputs = stacked([vae.decoder for vae in vaes], inputs)
    unit_mm = vaes[0].encoder.unit_mm
    return [output * unit_mm for output in outputs]


def kl_divergence(posterior: Tensor) -> Tensor:
    """½ Σ (μ² + σ² − log σ² − 1): how far each shape's part of a (2, B, latent) posterior is from N(0, I)."""
    mean, log_variance = posterior
    terms = mean.square() + log_variance.exp() - log_variance - 1
    return terms.sum(dim=1) / 2
