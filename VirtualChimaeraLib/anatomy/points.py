"""Where the description's named landmarks lie on a shape.

Two things are called landmarks. Those here are `Anatomy.landmarks`: a few places with anatomical names, such as
`lv_apex`, which are worked out anew on each shape. A rim's centre is no vertex, and an apex may be another vertex in
each shape. `Atlas.landmarks` are instead some hundreds of nameless vertices, spread evenly and the same in every shape,
which carry smooth fields and the registration's prior.

Nothing here may import libigl, so that a landmark can be found wherever an atlas can be opened.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..geometry.mesh import RegionMesh
from ..runtime.arrays import Point, Points
from .atlas import Atlas
from .rims import LongAxis, rim_of

type Locator = Callable[[Points], Point]


def _centre(mesh: RegionMesh, valve: str, pool: str) -> Locator:
    return rim_of(mesh, valve, pool).centre


def _apex(mesh: RegionMesh, valve: str, pool: str) -> Locator:
    return LongAxis(mesh, valve, pool).apex


# How each of `recipes.LANDMARK_KINDS` is found.
KINDS: dict[str, Callable[..., Locator]] = {"centre": _centre, "apex": _apex}


def landmarks_on(atlas: Atlas, points: Points) -> dict[str, Point]:
    """Each named landmark of the shape whose vertices are at `points`, in the same frame. It may be a mirror image."""
    positions = np.asarray(points, float)
    landmarks = {}
    for name, locate in _locators_of(atlas).items():
        landmarks[name] = locate(positions).copy()  # an apex would otherwise be a view of the caller's array
    return landmarks


@lru_cache(maxsize=4)
def _locators_of(atlas: Atlas) -> dict[str, Locator]:
    locators = {}
    for name, (kind, *arguments) in atlas.anatomy.landmarks.items():
        locators[name] = KINDS[kind](atlas.mesh, *arguments)
    return locators
