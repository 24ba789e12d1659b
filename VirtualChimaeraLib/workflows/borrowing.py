"""Hearts of the bundled model, which stand in for the subjects that a part lacks."""

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.mouths import mouths_of
from ..models.composition.closing import closer_of
from ..models.parts import TrainingShapes
from ..runtime.arrays import Array
from ..store.model import load_model

ENOUGH_SUBJECTS = 12
_HEARTS_PER_LACKING_SUBJECT = 2


def can_borrow(atlas: Atlas) -> bool:
    return atlas.fingerprint == load_model().description["atlas"]


def borrowed_for(subjects: TrainingShapes) -> list[tuple[Array, Array]]:
    """As fits: the more, the fewer subjects show the rarest part. None for an atlas that is not the bundled one."""
    atlas, lacking = subjects.layout.atlas, ENOUGH_SUBJECTS - int(subjects.parts_shown.sum(axis=0).min())
    if lacking <= 0 or not can_borrow(atlas):
        return []
    model = load_model()
    codes = np.random.default_rng(0).standard_normal((_HEARTS_PER_LACKING_SUBJECT * lacking, model.generator.size))
    # Only what the bundled model's own subjects showed counts as seen.
    gauges = (own for name, own in atlas.anatomy.recipes.items() if name in model.description["measurements"])
    regions = {
        region for kind, *rest in gauges if kind != "thickness" for region in rest if region in atlas.mesh.regions
    }
    regions -= {mouth.region for mouth in mouths_of(atlas)}
    seen = np.isin(np.arange(len(atlas.mesh.points)), atlas.mesh.vertices_of(regions))
    return [(points, seen) for points in closer_of(model.layout).of_many(model.generator.decode(codes))]
