"""One trained generator, measured on subjects that it has not seen. All figures are of final, valid shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.measurements import ruler_of
from ..anatomy.untangle import untangler_of
from ..geometry.similarity import Similarity, rigid_distance
from ..models.composition.seams import rigidly_aligned, seam_hausdorff_mm
from ..models.interface import Generator
from ..models.parts import TrainingShapes
from ..runtime.arrays import Array
from ..runtime.progress import Meter, Progress, silent
from ..sampling.drawing import Drawer
from ..sampling.shapes import ShapeMaker
from .scores import f1_scores

SAMPLINGS = ("population", "uniform")
WHOLE = "whole"
_SPECIFICITY_STRIDE = 8  # a mean over every eighth vertex is as good, and there are many pairs


@dataclass(frozen=True, eq=False)
class RealShape:
    """An unseen subject on the whole atlas."""

    id: str
    points: Array
    observed: Array

    def regions(self, atlas: Atlas) -> dict[str, Array]:
        """The observed vertices of each part that it shows, and of the whole if it shows all."""
        shown = atlas.parts_shown(self.observed)
        regions = {part: atlas.part_vertices[part][self.observed[atlas.part_vertices[part]]] for part in shown}
        return regions | ({WHOLE: np.flatnonzero(self.observed)} if len(shown) == len(atlas.part_vertices) else {})


def generalisation(
    maker: ShapeMaker[Generator], truths: Sequence[RealShape], progress: Progress = silent, *, f1: bool = True
) -> dict[str, dict[str, list[float]]]:
    """region -> subject -> distance in mm, and the F1 scores if asked. Each region is rigidly aligned on its own."""
    layout = maker.generator.layout
    codes = maker.generator.encode(TrainingShapes.of(layout, ((truth.points, truth.observed) for truth in truths)))
    errors: dict[str, dict[str, list[float]]] = {}
    for truth, code in Meter("Reconstructing subjects", len(truths), progress).over(zip(truths, codes, strict=True)):
        shape = untangler_of(layout.atlas)(maker.welded(code))
        shape = layout.atlas.mesh.points if shape is None else shape  # a failure counts, as the atlas's error
        for region, vertices in truth.regions(layout.atlas).items():
            true = truth.points[vertices]
            aligned = Similarity.between(shape[vertices], true, rigid=True)(shape[vertices])
            errors.setdefault(region, {})[truth.id] = [
                float(np.linalg.norm(aligned - true, axis=1).mean()),
                *(f1_scores(aligned, true) if f1 else ()),
            ]
    return errors


def sampled(maker: ShapeMaker, truths: Sequence[RealShape], count: int, seed: int) -> dict[str, dict[str, Any]]:
    """For each way of sampling: each shape's measurements, its distance to the nearest unseen subject, and redraws."""
    atlas, results = maker.generator.layout.atlas, {}
    volumes = list(atlas.anatomy.volume_names.values())
    for sampling in SAMPLINGS:
        members = [Drawer(maker).draw(seed, index, sampling) for index in range(count)]
        shapes, nearest = np.array([member.points for member in members]), dict[str, Array]()
        for truth in truths:
            for region, vertices in truth.regions(atlas).items():
                probes = vertices[::_SPECIFICITY_STRIDE]
                nearest[region] = np.minimum(
                    nearest.get(region, np.inf), rigid_distance(shapes[:, probes], truth.points[probes])
                )
        results[sampling] = {
            "specificity_mm": {region: distances.tolist() for region, distances in nearest.items()},
            "measurements": [ruler_of(atlas).measure(shape, volumes) for shape in shapes],
            "redraws": sum(member.redraws for member in members),
        }
    return results


def seam_gaps(
    generator: Generator, stages: Callable[[Array], tuple[Array, Array]], codes: Array
) -> dict[str, dict[str, list[float]]]:
    """stage -> seam -> the Hausdorff distance in mm of each code's parts."""
    layout, gaps = generator.layout, dict[str, dict[str, list[float]]]()
    for code in codes:
        parts = generator.decode(code[None])
        similar, bent = stages(parts)
        for stage, rows in {
            "rigid": rigidly_aligned(layout, parts[0]),
            "similarity": similar[0],
            "non-rigid": bent[0],
        }.items():
            for seam, distance in seam_hausdorff_mm(layout, rows).items():
                gaps.setdefault(stage, {}).setdefault("-".join(seam), []).append(distance)
    return gaps
