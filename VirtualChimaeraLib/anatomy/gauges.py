"""Kinds of measurement. Each prepares what it can from a mesh's connectivity, and works for either handedness.

A new kind needs a function in `KINDS` here, and an entry in `recipes.MEASUREMENT_KINDS` that says what it rests on.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ..geometry.mesh import MM3_PER_ML, RegionMesh, area_vectors, plane_cut, unit
from ..runtime.arrays import Array, Indices, Point, Points
from .recipes import Recipe, Surface, surfaces_of
from .rims import LongAxis, Rim, circle_diameter, rim_of
from .wall_gauges import extreme_thickness, thickness

type Reader = Callable[[Points], float]  # from the positions of all the mesh's vertices to one value

_CAVITY_LEVEL = 1 / 3  # of the way from the valve to the apex
_ROOT_LEVELS = np.linspace(0.2, 0.7, 4)  # above the annulus, in its diameters
_STRAIGHT_ANGLE_DEG = 180


class Gauge:
    """One measurement, prepared for one mesh."""

    def __init__(self, mesh: RegionMesh, recipe: Recipe) -> None:
        kind, *arguments = recipe
        self._mesh = mesh
        self._recipe = recipe
        self.read = KINDS[kind](mesh, *arguments)

    @cached_property
    def needs(self) -> tuple[Indices, ...]:
        """Sets of vertices. Unless most of each was observed, the value is an assumption."""
        return tuple(_vertices_of(self._mesh, surface) for surface in surfaces_of(self._recipe))


def _vertices_of(mesh: RegionMesh, surface: Surface) -> Indices:
    if surface.is_rim:
        return rim_of(mesh, surface.region, surface.against).vertices
    if surface.against:
        return np.unique(mesh.interface(surface.region, surface.against))
    return mesh.vertices_of([surface.region])


def volume(mesh: RegionMesh, region: str) -> Reader:
    """In millilitres: V = |Σ p · a| / 3 over the boundary's triangles, each with a corner p and an area vector a."""
    triangles = mesh.boundary([region])

    def read(points: Points) -> float:
        first_corners = points[triangles[:, 0]]
        flux = float(np.vdot(first_corners, area_vectors(points, triangles)))
        return abs(flux) / (3 * MM3_PER_ML)

    return read


def mass(mesh: RegionMesh, region: str, grams_per_ml: float) -> Reader:
    volume_ml = volume(mesh, region)

    def read(points: Points) -> float:
        return grams_per_ml * volume_ml(points)

    return read


def long_axis(mesh: RegionMesh, valve: str, pool: str) -> Reader:
    """The distance from the centre of the annulus to the farthest point of the pool."""
    return LongAxis(mesh, valve, pool).length


def sphericity(mesh: RegionMesh, valve: str, pool: str) -> Reader:
    """The volume V, over that of a sphere as wide as the long axis L: 6 V / (π L³)."""
    length_mm = long_axis(mesh, valve, pool)
    volume_ml = volume(mesh, pool)

    def read(points: Points) -> float:
        return 6 * MM3_PER_ML * volume_ml(points) / (np.pi * length_mm(points) ** 3)

    return read


def cavity_diameter(mesh: RegionMesh, valve: str, pool: str) -> Reader:
    """The diameter of the section across the long axis, at about the level of the leaflets' tips."""
    axis = LongAxis(mesh, valve, pool)
    triangles = mesh.boundary([pool])

    def read(points: Points) -> float:
        base = axis.rim.centre(points)
        to_apex = axis.apex(points) - base
        corners = (points - base)[triangles]
        levels = corners @ to_apex / (to_apex @ to_apex)  # 0 at the valve, and 1 at the apex
        return _section_diameter(corners, levels - _CAVITY_LEVEL, unit(to_apex))

    return read


def root_diameter(mesh: RegionMesh, valve: str, pool: str) -> Reader:
    """The diameter of the largest section that is parallel to the annulus and just above it."""
    rim = rim_of(mesh, valve, pool)
    triangles = mesh.boundary([pool])

    def read(points: Points) -> float:
        corners = points[triangles] - rim.centre(points)
        normal = rim.normal(points)
        along_normal = corners @ normal
        heights = along_normal * np.sign(along_normal.mean())  # upwards is into the pool, in a mirror image too
        annulus_mm = rim.diameter(points)
        diameters = [_section_diameter(corners, heights - level * annulus_mm, normal) for level in _ROOT_LEVELS]
        return max(diameters)

    return read


def _section_diameter(corners: Array, heights: Array, normal: Point) -> float:
    """The diameter of the circle with the area of a closed surface's section at height 0.

    `corners` is (F, 3, 3), and `heights` is (F, 3). The area is |Σ (a × b) · n| / 2 over the cut's segments a to b.
    """
    segments = plane_cut(corners, heights)
    doubled_area_vector = np.cross(segments[:, 0], segments[:, 1]).sum(axis=0)
    area = abs(doubled_area_vector @ normal) / 2
    return circle_diameter(area)


def rim_angle(mesh: RegionMesh, first: str, second: str, pool: str) -> Reader:
    """The angle between the planes of two annuli of one pool. It is 180° if they lie side by side in one plane."""
    first_rim = rim_of(mesh, first, pool)
    second_rim = rim_of(mesh, second, pool)

    def read(points: Points) -> float:
        cosine = first_rim.normal(points) @ second_rim.normal(points)
        between_normals_deg = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
        return float(_STRAIGHT_ANGLE_DEG - between_normals_deg)

    return read


def _of_rim(method: Callable[[Rim, Points], float], mesh: RegionMesh, valve: str, pool: str) -> Reader:
    return partial(method, rim_of(mesh, valve, pool))


# Each takes a mesh and then the arguments of its recipe.
KINDS: dict[str, Callable[..., Reader]] = {
    "volume": volume,
    "mass": mass,
    "thickness": thickness,
    "extreme_thickness": extreme_thickness,
    "long_axis": long_axis,
    "sphericity": sphericity,
    "cavity_diameter": cavity_diameter,
    "root_diameter": root_diameter,
    "rim_angle": rim_angle,
    "rim_diameter": partial(_of_rim, Rim.diameter),
    "rim_perimeter": partial(_of_rim, Rim.perimeter),
    "rim_area": partial(_of_rim, Rim.area),
    "rim_least_width": partial(_of_rim, Rim.least_width),
    "rim_greatest_width": partial(_of_rim, Rim.greatest_width),
}
