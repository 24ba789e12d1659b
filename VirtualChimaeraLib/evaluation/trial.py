"""One trained generator, measured on subjects that it has not seen. All figures are of final, valid shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.layout import Layout
from ..anatomy.measurements import ruler_of
from ..anatomy.untangle import untangler_of
from ..geometry.similarity import Similarity, rigid_distance
from ..models.composition.seams import rigidly_aligned, seam_hausdorff_mm
from ..models.interface import Generator
from ..models.parts import TrainingShapes
from ..runtime.arrays import Codes, Indices, Mask, Points, Shapes, Values
from ..runtime.progress import Meter, Progress, silent
from ..sampling.drawing import Drawer
from ..sampling.shapes import ShapeMaker
from .results import Draws, Errors, SeamGaps
from .scores import f1_scores

WHOLE = "whole"  # the region that is all of a subject
_SPECIFICITY_STRIDE = 8  # a mean over every eighth vertex is as good, and there are many pairs


@dataclass(frozen=True, eq=False)
class RealShape:
    """An unseen subject on the whole atlas."""

    id: str
    points: Points
    observed: Mask

    def regions(self, atlas: Atlas) -> dict[str, Indices]:
        """The observed vertices of each part that it shows, and of the whole if it shows all."""
        regions = {}
        for part in atlas.parts_shown(self.observed):
            vertices = atlas.part_vertices[part]
            regions[part] = vertices[self.observed[vertices]]
        if len(regions) == len(atlas.part_vertices):
            regions[WHOLE] = np.flatnonzero(self.observed)
        return regions


def on_layout(layout: Layout, truths: Sequence[RealShape]) -> TrainingShapes:
    """The subjects in the form that a generator encodes."""
    return TrainingShapes.of(layout, ((truth.points, truth.observed) for truth in truths))


def generalisation(
    maker: ShapeMaker[Generator], truths: Sequence[RealShape], progress: Progress = silent, *, f1: bool = True
) -> Errors:
    """The errors in reconstructing subjects from their codes. Each region is rigidly aligned on its own."""
    layout = maker.generator.layout
    untangle = untangler_of(layout.atlas)
    codes = maker.generator.encode(on_layout(layout, truths))
    meter = Meter("Reconstructing subjects", len(truths), progress)
    errors: Errors = {}
    for truth, code in meter.over(zip(truths, codes, strict=True)):
        shape = untangle(maker.welded(code))
        if shape is None:  # A failure counts too, with the error of the atlas itself.
            shape = layout.atlas.mesh.points
        for region, vertices in truth.regions(layout.atlas).items():
            by_subject = errors.setdefault(region, {})
            by_subject[truth.id] = _region_errors(shape[vertices], truth.points[vertices], f1=f1)
    return errors


def _region_errors(predicted: Points, true: Points, *, f1: bool) -> list[float]:
    aligned = Similarity.between(predicted, true, rigid=True)(predicted)
    distance_mm = float(np.linalg.norm(aligned - true, axis=1).mean())
    if not f1:
        return [distance_mm]
    return [distance_mm, *f1_scores(aligned, true)]


def sampled(maker: ShapeMaker, truths: Sequence[RealShape], sampling: str, *, count: int, seed: int) -> Draws:
    """Draw shapes from the generator's own Gaussian, and measure them."""
    atlas = maker.generator.layout.atlas
    drawer = Drawer(maker)
    members = [drawer.draw(seed, index, sampling) for index in range(count)]
    shapes = np.array([member.points for member in members])
    ruler = ruler_of(atlas)
    volumes = list(atlas.anatomy.volume_names.values())
    return Draws(
        specificity_mm=_specificity_mm(atlas, shapes, truths),
        measurements=[ruler.measure(shape, volumes) for shape in shapes],
        redraws=sum(member.redraws for member in members),
    )


def _specificity_mm(atlas: Atlas, shapes: Shapes, truths: Sequence[RealShape]) -> dict[str, list[float]]:
    """By region, the distance from each shape to the nearest subject."""
    nearest_mm: dict[str, Values] = {}
    for truth in truths:
        for region, vertices in truth.regions(atlas).items():
            probes = vertices[::_SPECIFICITY_STRIDE]
            distances_mm = rigid_distance(shapes[:, probes], truth.points[probes])
            nearest_mm[region] = np.minimum(nearest_mm.get(region, np.inf), distances_mm)
    return {region: distances_mm.tolist() for region, distances_mm in nearest_mm.items()}


def seam_gaps(generator: Generator, stages: Callable[[Shapes], tuple[Shapes, Shapes]], codes: Codes) -> SeamGaps:
    """The gaps between each code's parts. `stages` gives the parts after each of the two composition networks."""
    layout = generator.layout
    gaps: SeamGaps = {}
    for code in codes:
        parts = generator.decode(code[None])
        after_similarity, after_bending = stages(parts)
        by_stage = {
            "rigid": rigidly_aligned(layout, parts[0]),
            "similarity": after_similarity[0],
            "non-rigid": after_bending[0],
        }
        for stage, composed in by_stage.items():
            for seam, distance_mm in seam_hausdorff_mm(layout, composed).items():
                by_seam = gaps.setdefault(stage, {})
                by_seam.setdefault("-".join(seam), []).append(distance_mm)
    return gaps
