"""The paper's generators: graph autoencoders, and a Gaussian fitted to their subjects' latent vectors."""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch

from ...anatomy.layout import Layout
from ...runtime.arrays import Array
from ...runtime.progress import Update
from ..parts import PartExamples, PartFrame, TrainingShapes
from ..settings import Run, Schedule
from .batches import Batches
from .device import choose_device
from .side_by_side import repeatable_inference
from .training import Training
from .vae_networks import DependentVaes, IndependentVaes
from .weights import load_weights, seeded, shape_major, vertex_major, weights_of

_VALIDATION_SHARE, _LEAST_TO_VALIDATE = 1 / 8, 16
_LEAST_SPREAD = 0.03  # of the strongest axis, so that a code can reach every latent vector
_REFINEMENTS = 3
_WIDENINGS, _MOST_WIDENING = 3, 1.5


def training_of(run: Run, schedule: Schedule, title: str, trained: type) -> Training:
    checkpoint, settings = run.checkpoints and run.checkpoints / f"{trained.__name__}.npz", run.settings
    return Training(
        title,
        schedule.steps,
        schedule.batch,
        schedule.rate,
        not settings.published,
        settings.seed,
        run.progress,
        checkpoint,
    )


class IndependentGenerator:
    """A code holds coordinates along the principal axes of the training subjects' latent vectors."""

    assembled: ClassVar[bool] = False
    NETWORKS: ClassVar[type[IndependentVaes]] = IndependentVaes

    def __init__(self, layout: Layout, networks: IndependentVaes, arrays: Mapping[str, Array]) -> None:
        self.layout, self._networks, self.size = layout, networks, networks.size
        self._centre, self._axes, self._seen, self._refine = (
            arrays[key] for key in ("centre", "axes", "seen", "refine")
        )
        self._frames = {part: PartFrame(layout, part) for part in layout.rows}
        self._continuations = {part: frame.continuation(self._seen[frame.rows]) for part, frame in self._frames.items()}

    @classmethod
    def train(cls, subjects: TrainingShapes, run: Run) -> Self:
        layout, settings, (device, sentence) = subjects.layout, run.settings, choose_device(run.device)
        run.progress(Update(sentence))
        batches = {}
        for part in layout.rows:
            frame = PartFrame(layout, part)
            batches[part] = Batches(PartExamples.of(subjects, part, frame), subjects.showing(part), frame, device)
        validate = len(subjects) >= _LEAST_TO_VALIDATE and not settings.published
        held_out = torch.tensor(subjects.held_out(_VALIDATION_SHARE * validate, settings.seed), device=device)
        with seeded(settings.seed):
            networks, schedule = cls.NETWORKS(layout).to(device), settings.generator
        training_of(run, schedule, "Training the part networks", cls).run(
            networks,
            lambda done, batch: networks.loss(batches, ~held_out, batch, not settings.published, done),
            (lambda: networks.held_out_error(batches, held_out)) if held_out.any() else None,
        )
        load_weights(networks.cpu(), weights_of(networks))  # round as the file will

        offsets, shown = (
            {part: getattr(own, name).cpu() for part, own in batches.items()} for name in ("offsets", "shown")
        )
        with repeatable_inference(len(subjects)):
            latents = networks.latents(offsets, shown).double().numpy()
        arrays = {"seen": subjects.observed.max(axis=0), "refine": np.array(not settings.published)}
        return cls(layout, networks, arrays | _population(latents, networks.spans))

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self:
        with seeded(0):
            networks = cls.NETWORKS(layout)
        load_weights(networks, arrays)
        return cls(layout, networks, arrays)

    def arrays(self) -> dict[str, Array]:
        population = {"centre": self._centre, "axes": self._axes}
        return weights_of(self._networks) | population | {"seen": self._seen, "refine": self._refine}

    def match_spread(self, subjects: TrainingShapes) -> None:
        """Widen the latent Gaussian until drawn parts vary in size as much as the subjects' do.

        A decoder that learnt from few subjects pulls unfamiliar codes towards the average.
        """
        noise = np.random.default_rng(0).standard_normal((2 * self.size, self.size))
        codes = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(len(noise) - 1)  # exactly unit covariance
        real = {
            part: frame.size_spread(PartExamples.of(subjects, part, frame).offsets)
            for part, frame in self._frames.items()
        }
        axes, gains = self._axes, np.ones(self.size)
        for _ in range(_WIDENINGS):
            offsets, wishes = self.decode(codes) - self.layout.points, np.full((len(real), self.size), np.nan)
            for wish, (part, frame) in zip(wishes, self._frames.items(), strict=True):
                wish[self._networks.spans[part]] = real[part] / max(frame.size_spread(offsets[:, frame.rows]), 1e-9)
            gains = (gains * np.nanmean(wishes, axis=0)).clip(1, _MOST_WIDENING)
            self._axes = axes * gains[:, None]
        vars(self).pop("_slopes", None)

    def decode(self, codes: Array) -> Array:
        latents = torch.tensor(self._centre + codes @ self._axes, dtype=torch.float32)
        with repeatable_inference(len(codes)):
            offsets = np.concatenate([shape_major(own) for own in self._networks.decode(latents)], axis=1)
        # Walls that no subject showed were not learnt: they follow the surfaces that were.
        for part, rows in self.layout.rows.items():
            own, seen = offsets[:, rows], self._seen[rows]
            own[:, ~seen] = self._continuations[part] @ own[:, seen]
        return self.layout.points + offsets

    def encode(self, subjects: TrainingShapes) -> Array:
        """The encoders' answer; then, unless the paper is followed, a few least-squares steps on the decoders."""
        offsets = np.zeros((len(subjects), *self.layout.points.shape), np.float32)
        shown = {part: subjects.showing(part) for part in self._frames}
        for part, frame in self._frames.items():
            offsets[shown[part], frame.rows] = PartExamples.of(subjects, part, frame).offsets
        with repeatable_inference(len(subjects)):
            inputs = {part: vertex_major(offsets[:, rows]) for part, rows in self.layout.rows.items()}
            latents = self._networks.latents(inputs, {part: torch.tensor(own) for part, own in shown.items()}).numpy()
        codes = np.nan_to_num(latents - self._centre) @ np.linalg.inv(self._axes)
        return self._refined(codes, offsets, subjects.observed) if self._refine else codes

    def likely_codes(self, subjects: TrainingShapes) -> Array:
        return self.encode(subjects)

    def _refined(self, codes: Array, offsets: Array, observed: Array) -> Array:
        slopes, systems = self._slopes.reshape(self.size, -1), []
        for seen in observed:
            own = slopes.compress(seen.repeat(3), axis=1)
            system = own @ own.T
            systems.append(system + 1e-6 * system.trace() * np.eye(self.size))
        for _ in range(_REFINEMENTS):
            errors = (offsets + self.layout.points - self.decode(codes)) * observed[..., None]
            codes = codes + np.linalg.solve(systems, (errors.reshape(len(codes), -1) @ slopes.T)[..., None])[..., 0]
        return codes

    @cached_property
    def _slopes(self) -> Array:
        """(size, N, 3): how the parts move with each entry of the code, about the average."""
        return (self.decode(np.eye(self.size)) - self.decode(-np.eye(self.size))) / 2

    def part_modes(self, part: str) -> Array:
        slopes = self._slopes[:, self.layout.rows[part]].reshape(self.size, -1)
        return np.linalg.svd(slopes, full_matrices=False)[0].T


class DependentGenerator(IndependentGenerator):
    NETWORKS = DependentVaes


def _population(latents: Array, spans: Mapping[str, slice]) -> dict[str, Array]:
    """The centre, and rows that turn standard normal numbers into the covariance within each span."""
    axes = np.zeros((latents.shape[1],) * 2)
    for span in spans.values():
        own = latents[np.isfinite(latents[:, span.start]), span]
        variances, directions = np.linalg.eigh(np.cov(own.T))
        spreads = np.sqrt(variances.clip(min=_LEAST_SPREAD**2 * variances.max() + 1e-12))
        axes[span, span] = (directions * spreads).T[::-1]
    return {"centre": np.nanmean(latents, axis=0), "axes": axes}
