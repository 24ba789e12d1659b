"""The paper's independent generator: one variational autoencoder a part."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn

from ..atlas.layout import Layout
from ..networks.part_vae import PartVae, kl_divergence
from ..networks.training import optimise
from ..networks.weights import (
    load_weights,
    repeatable_inference,
    seeded,
    shape_major,
    vertex_major,
    weights_of,
)
from ..runtime.arrays import Array
from ..runtime.progress import Progress
from .parts import PartExamples, PartFrame, Subjects
from .settings import Settings
from .vae_loss import Batches, kl_weight, shape_loss

# The paper's, for the parts in the atlas's order.
LATENT_SIZES = (16, 12, 16, 12, 8)
_INFERENCE_BATCH = 16


class PartVaes(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.sizes = {part: LATENT_SIZES[index % len(LATENT_SIZES)] for index, part in enumerate(layout.rows)}
        self.vaes = {part: PartVae(layout, part, size) for part, size in self.sizes.items()}
        self.registered = nn.ModuleList(self.vaes.values())

    def losses(self, batches: Mapping[str, Batches], size: int, done: float) -> Iterator[Tensor]:
        for part, vae in self.vaes.items():
            offsets, observed = batches[part].draw(size)
            mean, log_variance = vae.encode(offsets)
            decoded = vae.decode(mean + torch.randn_like(mean) * (log_variance / 2).exp())
            divergence = kl_divergence(mean, log_variance).mean()
            yield shape_loss(vae.pyramid, decoded, offsets, observed) + kl_weight(done) * divergence


class IndependentGenerator:
    """A code holds, part by part, coordinates along the principal axes of the subjects' latent vectors."""

    assembled: ClassVar[bool] = False

    def __init__(self, layout: Layout, networks: PartVaes, centre: Array, axes: Array, seen: Array) -> None:
        self.layout, self._networks, self._centre, self._axes, self._seen = (
            layout,
            networks,
            centre,
            axes,
            seen,
        )
        self._frames = {part: PartFrame(layout, part) for part in layout.rows}
        self._continuations = {part: frame.continuation(seen[frame.rows]) for part, frame in self._frames.items()}
        ends = np.cumsum([0, *networks.sizes.values()])
        self._spans = {part: slice(ends[i], ends[i + 1]) for i, part in enumerate(layout.rows)}

    @property
    def size(self) -> int:
        return len(self._centre)

    @classmethod
    def train(cls, subjects: Subjects, settings: Settings, device: str, progress: Progress) -> Self:
        layout = subjects.layout
        examples = {part: PartExamples.of(subjects, part, PartFrame(layout, part)) for part in layout.rows}
        with seeded(settings.seed):
            networks = PartVaes(layout).to(device)
            batches = {part: Batches(shown, device) for part, shown in examples.items()}
            optimise(
                networks,
                lambda done: networks.losses(batches, settings.batch, done),
                settings.steps,
                settings.rate,
                "Training the part networks",
                progress,
            )
        load_weights(networks.cpu(), weights_of(networks))  # round as the file will
        latents = [_latents(networks.vaes[part], shown.offsets) for part, shown in examples.items()]
        centre = np.concatenate([vectors.mean(axis=0) for vectors in latents])
        seen = np.concatenate([shown.observed.any(axis=0) for shown in examples.values()])
        return cls(layout, networks, centre, block_diag(*map(_principal_axes, latents)), seen)

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self:
        with seeded(0):
            networks = PartVaes(layout)
        load_weights(networks, arrays)
        return cls(layout, networks, arrays["centre"], arrays["axes"], arrays["seen"])

    def arrays(self) -> dict[str, Array]:
        return {**weights_of(self._networks), "centre": self._centre, "axes": self._axes, "seen": self._seen}

    def decode(self, codes: Array) -> Array:
        latents = torch.tensor(self._centre + codes @ self._axes, dtype=torch.float32)
        parts = []
        for part, vae in self._networks.vaes.items():
            with repeatable_inference():
                offsets = shape_major(vae.decode(latents[:, self._spans[part]])).copy()
            # Walls that no subject showed were not learnt: they follow the surfaces that were.
            seen = self._seen[self.layout.rows[part]]
            offsets[:, ~seen] = self._continuations[part] @ offsets[:, seen]
            parts.append(offsets)
        return self.layout.points + np.concatenate(parts, axis=1)

    def encode(self, subjects: Subjects) -> Array:
        latents = np.tile(self._centre, (len(subjects), 1))
        for part, vae in self._networks.vaes.items():
            shown = PartExamples.of(subjects, part, self._frames[part])
            if len(shown.offsets):
                latents[subjects.showing(part), self._spans[part]] = _latents(vae, shown.offsets)
        return (latents - self._centre) @ np.linalg.pinv(self._axes, rcond=1e-4)

    def part_modes(self, part: str) -> Array:
        return np.eye(self.size)[self._spans[part]]


def _latents(vae: PartVae, offsets: Array) -> Array:
    with repeatable_inference():
        batches = vertex_major(offsets).split(_INFERENCE_BATCH, dim=1)
        return torch.cat([vae.encode(batch)[0] for batch in batches]).double().numpy()


def _principal_axes(vectors: Array) -> Array:
    """Rows that turn standard normal numbers into the covariance of `vectors`, the longest first."""
    variances, directions = np.linalg.eigh(np.cov(vectors.T))
    return (directions * np.sqrt(variances.clip(min=0))).T[::-1]
