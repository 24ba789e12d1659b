"""The paper's generators: graph autoencoders, and a Gaussian fitted to their subjects' latent vectors."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from ...anatomy.layout import Layout
from ...runtime.arrays import Array, Codes, Matrix, Shapes, Values
from ...runtime.progress import Update
from ..parts import PartExamples, TrainingShapes, frames_of
from ..settings import Run
from .batches import Batches
from .device import choose_device
from .optimising import training_of
from .side_by_side import repeatable_inference
from .vae_networks import DependentVaes, IndependentVaes
from .weights import load_weights, seeded, shape_major, vertex_major, weights_of

_VALIDATION_SHARE = 1 / 8  # of the subjects
_LEAST_TO_VALIDATE = 16  # subjects. With fewer, none can be spared.
_LEAST_SPREAD = 0.03  # of the strongest axis, so that a code can reach every latent vector
_VARIANCE_FLOOR = 1e-12  # It keeps the axes invertible when all subjects are alike.
_REFINEMENTS = 3  # least-squares steps after the encoders
_REFINEMENT_DAMPING = 1e-6  # of the trace of a step's equations
_WIDENINGS = 3  # rounds of matching the subjects' spread
_MOST_WIDENING = 1.5  # times the spread of the subjects' latent vectors
_SIZE_SPREAD_FLOOR_MM = 1e-9  # It avoids dividing by zero for a part that does not vary.


class IndependentGenerator:
    """A code holds coordinates along the principal axes of the training subjects' latent vectors."""

    assembled: ClassVar[bool] = False
    NETWORKS: ClassVar[type[IndependentVaes]] = IndependentVaes

    def __init__(self, layout: Layout, networks: IndependentVaes, arrays: Mapping[str, Array]) -> None:
        self.layout = layout
        self.size = networks.size
        self._networks = networks
        self._centre = arrays["centre"]  # (size,)
        self._axes = arrays["axes"]  # (size, size). A code's latent vector is centre + code @ axes.
        self._seen = arrays["seen"]  # (N,) the rows that any training subject showed
        self._refine = arrays["refine"]  # whether `encode` improves on the encoders
        self._frames = frames_of(layout)
        self._continuations = {}
        for part, frame in self._frames.items():
            self._continuations[part] = frame.continuation(self._seen[frame.rows])

    @classmethod
    def train(cls, subjects: TrainingShapes, run: Run) -> Self:
        device, which_device = choose_device(run.device)
        run.progress(Update(which_device))
        batches = _batches_of(subjects, device)
        networks = cls._trained_networks(subjects, batches, run, device)

        offsets = {part: batches[part].offsets.cpu() for part in batches}
        shown = {part: batches[part].shown.cpu() for part in batches}
        with repeatable_inference(len(subjects)):
            latents = networks.latents(offsets, shown).double().numpy()
        arrays = {
            "centre": np.nanmean(latents, axis=0),
            "axes": _principal_axes(latents, networks.spans),
            "seen": subjects.observed.max(axis=0),
            "refine": np.array(not run.settings.published),
        }
        return cls(subjects.layout, networks, arrays)

    @classmethod
    def _trained_networks(
        cls, subjects: TrainingShapes, batches: Mapping[str, Batches], run: Run, device: torch.device
    ) -> IndependentVaes:
        """The networks on the CPU, with their weights rounded as a model's file will round them."""
        settings = run.settings
        validate = len(subjects) >= _LEAST_TO_VALIDATE and not settings.published
        held_out_share = _VALIDATION_SHARE if validate else 0.0
        held_out = torch.tensor(subjects.held_out(held_out_share, settings.seed), device=device)
        with seeded(settings.seed):
            networks = cls.NETWORKS(subjects.layout).to(device)

        def loss(done: float, batch: int) -> Tensor:
            return networks.loss(batches, usable=~held_out, size=batch, augment=not settings.published, done=done)

        validation = partial(networks.held_out_error, batches, held_out) if held_out.any() else None
        training = training_of(run, settings.generator, "Training the part networks", cls)
        training.run(networks, loss, validation)
        networks.cpu()
        load_weights(networks, weights_of(networks))
        return networks

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self:
        with seeded(0):
            networks = cls.NETWORKS(layout)
        load_weights(networks, arrays)
        return cls(layout, networks, arrays)

    def arrays(self) -> dict[str, Array]:
        population = {"centre": self._centre, "axes": self._axes, "seen": self._seen, "refine": self._refine}
        return weights_of(self._networks) | population

    def match_spread(self, subjects: TrainingShapes) -> None:
        """Widens the latent Gaussian until drawn parts vary in size as much as the subjects' do.

        A decoder that learnt from few subjects pulls unfamiliar codes towards the average.
        """
        codes = _whitened_codes(self.size)
        real_spreads = {}
        for part, frame in self._frames.items():
            examples = PartExamples.of(subjects, part, frame)
            real_spreads[part] = frame.size_spread(examples.offsets)

        first_axes = self._axes
        gains = np.ones(self.size)
        for _ in range(_WIDENINGS):
            gains = gains * self._spread_shortfalls(codes, real_spreads)
            gains = gains.clip(1, _MOST_WIDENING)
            self._axes = first_axes * gains[:, None]
        vars(self).pop("_slopes", None)  # They were cached for the narrower axes.

    def _spread_shortfalls(self, codes: Codes, real_spreads: Mapping[str, float]) -> Values:
        """For each entry of a code, the real spread of size over the drawn one, averaged over the parts it moves."""
        offsets = self.decode(codes) - self.layout.points
        ratios = np.full((len(self._frames), self.size), np.nan)
        for index, (part, frame) in enumerate(self._frames.items()):
            drawn_spread = max(frame.size_spread(offsets[:, frame.rows]), _SIZE_SPREAD_FLOOR_MM)
            ratios[index, self._networks.spans[part]] = real_spreads[part] / drawn_spread
        return np.nanmean(ratios, axis=0)

    def decode(self, codes: Codes) -> Shapes:
        latents = torch.tensor(self._centre + codes @ self._axes, dtype=torch.float32)
        with repeatable_inference(len(codes)):
            decoded_parts = [shape_major(part) for part in self._networks.decode(latents)]
        offsets = np.concatenate(decoded_parts, axis=1)

        # Walls that no subject showed were not learnt, so they follow the surfaces that were.
        for part, rows in self.layout.rows.items():
            seen = self._seen[rows]
            part_offsets = offsets[:, rows]
            part_offsets[:, ~seen] = self._continuations[part] @ part_offsets[:, seen]
        return self.layout.points + offsets

    def encode(self, subjects: TrainingShapes) -> Codes:
        """The encoders' answer. Unless the paper is followed, a few least-squares steps on the decoders refine it."""
        offsets = np.zeros((len(subjects), *self.layout.points.shape), np.float32)
        shown = {}
        for part, frame in self._frames.items():
            showing = subjects.showing(part)
            offsets[showing, frame.rows] = PartExamples.of(subjects, part, frame).offsets
            shown[part] = torch.tensor(showing)

        with repeatable_inference(len(subjects)):
            inputs = {part: vertex_major(offsets[:, rows]) for part, rows in self.layout.rows.items()}
            latents = self._networks.latents(inputs, shown).numpy()
        deviations = np.nan_to_num(latents - self._centre)  # A part that is not shown is taken to be average.
        codes = deviations @ np.linalg.inv(self._axes)
        if self._refine:
            return self._refined(codes, offsets, subjects.observed)
        return codes

    def likely_codes(self, subjects: TrainingShapes) -> Codes:
        return self.encode(subjects)

    def _refined(self, codes: Codes, offsets: Shapes, observed: Array) -> Codes:
        """Gauss-Newton steps z ← z + (J Jᵀ + λI)⁻¹ J (x − decode(z)), over the rows that are (S, N) `observed`.

        J is the decoders' (size, 3N) slope at the average, which serves for every subject and step.
        """
        slopes = self._slopes.reshape(self.size, -1)
        systems = []
        for seen in observed:
            seen_slopes = slopes.compress(seen.repeat(3), axis=1)
            system = seen_slopes @ seen_slopes.T
            damping = _REFINEMENT_DAMPING * system.trace()
            systems.append(system + damping * np.eye(self.size))

        targets = offsets + self.layout.points
        for _ in range(_REFINEMENTS):
            errors = (targets - self.decode(codes)) * observed[..., None]
            pulls = errors.reshape(len(codes), -1) @ slopes.T
            steps = np.linalg.solve(systems, pulls[..., None])
            codes = codes + steps[..., 0]
        return codes

    @cached_property
    def _slopes(self) -> Shapes:
        """(size, N, 3): how the parts move with each entry of the code, about the average."""
        unit_codes = np.eye(self.size)
        return (self.decode(unit_codes) - self.decode(-unit_codes)) / 2

    def part_modes(self, part: str) -> Codes:
        rows = self.layout.rows[part]
        slopes = self._slopes[:, rows].reshape(self.size, -1)
        directions, _, _ = np.linalg.svd(slopes, full_matrices=False)
        return directions.T


class DependentGenerator(IndependentGenerator):
    """The same, with one latent vector that all parts share."""

    NETWORKS = DependentVaes


def _batches_of(subjects: TrainingShapes, device: torch.device) -> dict[str, Batches]:
    batches = {}
    for part, frame in frames_of(subjects.layout).items():
        examples = PartExamples.of(subjects, part, frame)
        batches[part] = Batches(examples, subjects.showing(part), frame, device)
    return batches


def _whitened_codes(size: int) -> Codes:
    """Fixed random codes whose mean is exactly zero, and whose covariance is exactly the identity."""
    count = 2 * size
    noise = np.random.default_rng(0).standard_normal((count, size))
    orthonormal, _ = np.linalg.qr(noise - noise.mean(axis=0))
    return orthonormal * np.sqrt(count - 1)


def _principal_axes(latents: Codes, spans: Mapping[str, slice]) -> Matrix:
    """Rows that turn standard normal numbers into the covariance within each span, the strongest first."""
    size = latents.shape[1]
    axes = np.zeros((size, size))
    for span in spans.values():
        is_encoded = np.isfinite(latents[:, span.start])
        covariance = np.cov(latents[is_encoded, span].T)
        variances, directions = np.linalg.eigh(covariance)
        least_variance = _LEAST_SPREAD**2 * variances.max() + _VARIANCE_FLOOR
        spreads = np.sqrt(variances.clip(min=least_variance))
        axes[span, span] = (directions * spreads).T[::-1]
    return axes
