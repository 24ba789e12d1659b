"""Hearts of the bundled model, which stand in for the subjects that a part lacks."""

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..anatomy.recipes import regions_of
from ..models.composition.closing import closer_of
from ..models.parts import TrainingShapes
from ..runtime.arrays import Mask, Points
from ..store.model import StoredModel, open_model

ENOUGH_SUBJECTS = 12
_HEARTS_PER_LACKING_SUBJECT = 2


def can_borrow(atlas: Atlas) -> bool:
    return atlas.fingerprint == open_model().info.atlas


def borrowed_for(subjects: TrainingShapes) -> list[tuple[Points, Mask]]:
    """As fits: the more, the fewer subjects show the rarest part. None for an atlas that is not the bundled one."""
    atlas = subjects.layout.atlas
    lacking = ENOUGH_SUBJECTS - int(subjects.parts_shown.sum(axis=0).min())
    if lacking <= 0 or not can_borrow(atlas):
        return []
    model = open_model()
    codes = np.random.default_rng(0).standard_normal((_HEARTS_PER_LACKING_SUBJECT * lacking, model.generator.size))
    shapes = closer_of(model.layout).of_many(model.generator.decode(codes))
    seen = _seen_by(model, atlas)
    return [(points, seen) for points in shapes]


def _seen_by(model: StoredModel, atlas: Atlas) -> Mask:
    """The vertices that the model's own subjects showed."""
    regions = set()
    for name, recipe in atlas.anatomy.recipes.items():
        if name in model.info.measurements and recipe[0] != "thickness":  # which also names what lies beyond a wall
            regions.update(regions_of(recipe))
    regions -= {mouth.region for mouth in mouths_of(atlas)}
    return np.isin(np.arange(len(atlas.mesh.points)), atlas.mesh.vertices_of(regions))
