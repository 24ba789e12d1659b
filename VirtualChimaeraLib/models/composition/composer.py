"""Training and running the composition networks."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ...anatomy.layout import Layout
from ...runtime.arrays import Array
from ..interface import Generator
from ..networks.device import choose_device
from ..networks.generators import training_of
from ..networks.side_by_side import repeatable_inference
from ..networks.weights import load_weights, seeded, shape_major, vertex_major, weights_of
from ..parts import PartExamples, PartFrame, TrainingShapes
from ..settings import Run, Schedule
from .closing import closer_of
from .networks import NonRigidNetwork, SimilarityNetwork

_EXAMPLES, _PUBLISHED_EXAMPLES = 256, 1600  # generated, of each part; their combinations never repeat


class Composer(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.similarity, self.non_rigid = SimilarityNetwork(layout), NonRigidNetwork(layout)

    @classmethod
    def trained(cls, generator: Generator, subjects: TrainingShapes, run: Run) -> "Composer":
        """Pre-train on parts of different subjects, then fine-tune on generated parts."""
        layout, settings, device = subjects.layout, run.settings, choose_device(run.device)[0]
        frames = {part: PartFrame(layout, part) for part in layout.rows}
        real = [
            vertex_major(f.points + PartExamples.of(subjects, part, f).offsets, device) for part, f in frames.items()
        ]
        count = _PUBLISHED_EXAMPLES if settings.published else _EXAMPLES
        codes = np.random.default_rng(settings.seed).standard_normal(
            (min(count, 4 * settings.non_rigid.steps), generator.size)
        )
        drawn = vertex_major(generator.decode(codes), device)
        generated = [drawn[rows] for rows in layout.rows.values()]
        slopes = torch.tensor(closer_of(layout).volume_slopes(), dtype=torch.float32, device=device)
        with seeded(settings.seed):
            composer = cls(layout).to(device)

        def train(network: nn.Module, loss: Callable[[Tensor], Tensor], schedule: Schedule, title: str) -> None:
            def of_batch(done: float, batch: int) -> Tensor:
                pools = real if done < schedule.pretraining else generated
                return loss(torch.cat([p[:, torch.randint(p.shape[1], (batch,), device=device)] for p in pools]))

            training_of(run, schedule, title, type(network)).run(network, of_batch)

        def non_rigid_loss(parts: Tensor) -> Tensor:
            with torch.no_grad():
                aligned = composer.similarity(parts)[0]
            return composer.non_rigid.loss(aligned, slopes)

        train(composer.similarity, composer.similarity.loss, settings.similarity, "Training the alignment")
        train(composer.non_rigid, non_rigid_loss, settings.non_rigid, "Training the seams")
        return cls.from_arrays(layout, composer.arrays())

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> "Composer":
        with seeded(0):
            composer = cls(layout)
        load_weights(composer, arrays)
        return composer

    def arrays(self) -> dict[str, Array]:
        return weights_of(self)

    def compose(self, parts: Array) -> Array:
        """(N, 3) separate parts to parts that nearly meet."""
        return self.stages(parts[None])[1][0]

    def stages(self, parts: Array) -> tuple[Array, Array]:
        """(B, N, 3) parts after the similarity network, and after the non-rigid network too."""
        with repeatable_inference(len(parts)):
            aligned = self.similarity(vertex_major(parts))[0]
            return shape_major(aligned), shape_major(aligned + self.non_rigid(aligned))
