"""Training and running the composition networks."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...anatomy.layout import Layout
from ...runtime.arrays import Array, Points, Shapes
from ..interface import Generator
from ..networks.device import choose_device
from ..networks.optimising import training_of
from ..networks.side_by_side import repeatable_inference
from ..networks.weights import load_weights, seeded, shape_major, vertex_major, weights_of
from ..parts import PartExamples, TrainingShapes, frames_of
from ..settings import PAPER_GENERATED_EXAMPLES, Run, Schedule, Settings
from .closing import closer_of
from .networks import NonRigidNetwork, SimilarityNetwork

_GENERATED_EXAMPLES = 256  # of each part. So few are enough, because their combinations never repeat.
_MOST_EXAMPLES_PER_STEP = 4  # A very short training would not use more.


class _Examples(NamedTuple):
    """The (V, examples, 3) positions of each part, from which batches are combined."""

    real: list[Tensor]
    generated: list[Tensor]


class Composer(nn.Module):
    """Brings separate parts together: one network aligns them, and another bends them until their seams meet."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.similarity = SimilarityNetwork(layout)
        self.non_rigid = NonRigidNetwork(layout)

    @classmethod
    def trained(cls, generator: Generator, subjects: TrainingShapes, run: Run) -> "Composer":
        """Each network first learns from parts of different subjects, and then from generated parts."""
        layout = subjects.layout
        settings = run.settings
        device, _ = choose_device(run.device)
        examples = _Examples(
            real=_real_parts(subjects, device),
            generated=_generated_parts(generator, layout, settings, device),
        )
        volume_slopes = torch.tensor(closer_of(layout).volume_slopes(), dtype=torch.float32, device=device)
        with seeded(settings.seed):
            composer = cls(layout).to(device)

        def train(network: nn.Module, loss: Callable[[Tensor], Tensor], schedule: Schedule, title: str) -> None:
            def batch_loss(done: float, batch: int) -> Tensor:
                parts = examples.real if done < schedule.pretraining else examples.generated
                return loss(_random_combinations(parts, batch))

            training = training_of(run, schedule, title, type(network))
            training.run(network, batch_loss)

        def non_rigid_loss(parts: Tensor) -> Tensor:
            with torch.no_grad():
                aligned, _ = composer.similarity(parts)
            return composer.non_rigid.loss(aligned, volume_slopes)

        train(composer.similarity, composer.similarity.loss, settings.similarity, "Training the alignment")
        train(composer.non_rigid, non_rigid_loss, settings.non_rigid, "Training the seams")
        return cls.from_arrays(layout, composer.arrays())  # This is on the CPU, and rounded as a model's file is.

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> "Composer":
        with seeded(0):
            composer = cls(layout)
        load_weights(composer, arrays)
        return composer

    def arrays(self) -> dict[str, Array]:
        return weights_of(self)

    def compose(self, parts: Points) -> Points:
        """From (N, 3) separate parts to parts that nearly meet."""
        _, bent = self.stages(parts[None])
        return bent[0]

    def stages(self, parts: Shapes) -> tuple[Shapes, Shapes]:
        """The (B, N, 3) parts after the similarity network, and after the non-rigid network too."""
        with repeatable_inference(len(parts)):
            aligned, _ = self.similarity(vertex_major(parts))
            bent = aligned + self.non_rigid(aligned)
            return shape_major(aligned), shape_major(bent)


def _real_parts(subjects: TrainingShapes, device: torch.device) -> list[Tensor]:
    parts = []
    for part, frame in frames_of(subjects.layout).items():
        offsets = PartExamples.of(subjects, part, frame).offsets
        parts.append(vertex_major(frame.points + offsets, device))
    return parts


def _generated_parts(generator: Generator, layout: Layout, settings: Settings, device: torch.device) -> list[Tensor]:
    wanted = PAPER_GENERATED_EXAMPLES if settings.published else _GENERATED_EXAMPLES
    count = min(wanted, _MOST_EXAMPLES_PER_STEP * settings.non_rigid.steps)
    codes = np.random.default_rng(settings.seed).standard_normal((count, generator.size))
    shapes = vertex_major(generator.decode(codes), device)
    return [shapes[rows] for rows in layout.rows.values()]


def _random_combinations(parts: list[Tensor], count: int) -> Tensor:
    """(N, count, 3) shapes, each of whose parts is a random one of that part's examples."""
    chosen_parts = []
    for examples in parts:
        chosen = torch.randint(examples.shape[1], (count,), device=examples.device)
        chosen_parts.append(examples[:, chosen])
    return torch.cat(chosen_parts)
