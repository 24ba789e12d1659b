"""Training and running the composition networks."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ..atlas.layout import Layout
from ..generators.interface import Generator
from ..generators.parts import PartExamples, PartFrame, Subjects
from ..generators.settings import Settings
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
from .closing import closer_of
from .networks import NonRigidNetwork, SimilarityNetwork

_BATCH = 4
_PRETRAINING = 1 / 3  # of the steps, as the paper's 100 epochs in 300
_SIMILARITY_STEPS, _NON_RIGID_STEPS = 0.5, 0.6  # for each step of the generator
_MOST_EXAMPLES = 256  # of each part; their combinations never repeat


class Composer(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.similarity, self.non_rigid = SimilarityNetwork(layout), NonRigidNetwork(layout)

    @classmethod
    def trained(
        cls, generator: Generator, subjects: Subjects, settings: Settings, device: str, progress: Progress
    ) -> "Composer":
        """Pre-train on parts of different subjects, then fine-tune on generated parts."""
        layout, rng = subjects.layout, np.random.default_rng(settings.seed)
        frames = {part: PartFrame(layout, part) for part in layout.rows}
        real = [
            vertex_major(f.points + PartExamples.of(subjects, part, f).offsets, device) for part, f in frames.items()
        ]
        codes = rng.standard_normal((min(_MOST_EXAMPLES, settings.steps) // 16 + 1, 16, generator.size))
        drawn = vertex_major(np.concatenate([generator.decode(batch) for batch in codes]), device)
        generated = [drawn[rows] for rows in layout.rows.values()]
        slopes = torch.tensor(closer_of(layout).volume_slopes(), dtype=torch.float32, device=device)

        def mixed_parts(done: float) -> Tensor:
            pools = real if done < _PRETRAINING else generated
            return torch.cat([pool[:, torch.randint(pool.shape[1], (_BATCH,), device=device)] for pool in pools])

        def aligned_parts(done: float) -> Tensor:
            with torch.no_grad():
                return composer.similarity(mixed_parts(done))[0]

        def train(network: nn.Module, loss: Callable[[float], Tensor], share: float, title: str) -> None:
            steps = max(round(share * settings.steps), 1)
            optimise(network, lambda done: [loss(done)], steps, settings.rate, title, progress)

        with seeded(settings.seed):
            composer = cls(layout).to(device)
            similarity, non_rigid = composer.similarity, composer.non_rigid
            bend = partial(non_rigid.loss, volume_slopes=slopes)
            train(
                similarity,
                lambda done: similarity.loss(mixed_parts(done)),
                _SIMILARITY_STEPS,
                "Training the alignment",
            )
            train(non_rigid, lambda done: bend(aligned_parts(done)), _NON_RIGID_STEPS, "Training the seams")
        return cls.from_arrays(layout, composer.arrays())

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> "Composer":
        with seeded(0):
            composer = cls(layout)
        load_weights(composer, arrays)
        return composer

    def arrays(self) -> dict[str, Array]:
        return weights_of(self)

    def stages(self, parts: Array) -> tuple[Array, Array]:
        """(B, N, 3) parts after the similarity network, and after the non-rigid network too."""
        with repeatable_inference():
            aligned = self.similarity(vertex_major(parts))[0]
            return shape_major(aligned), shape_major(aligned + self.non_rigid(aligned))
