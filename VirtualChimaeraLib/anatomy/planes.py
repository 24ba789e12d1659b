"""The planes in which cardiologists look at a heart. Nothing heavy is imported here."""

from typing import NamedTuple

import numpy as np

from ..geometry.mesh import RegionMesh, unit
from ..runtime.arrays import Point

_NEEDED = {"mitral_valve", "tricuspid_valve", "lv_blood"}


class Plane(NamedTuple):
    """A view of a plane, with the directions that run across the picture and up it."""

    centre: Point
    across: Point
    up: Point

    @property
    def towards_viewer(self) -> Point:
        return np.cross(self.across, self.up)


class CardiacPlanes(NamedTuple):
    short_axis: Plane  # through the middle of the LV, seen from the apex
    two_chamber: Plane  # with the apex on the left
    four_chamber: Plane  # through the apex and both inflow valves, with the atria at the top


def has_cardiac_planes(regions: tuple[str, ...]) -> bool:
    return set(regions) >= _NEEDED


def cardiac_planes(mesh: RegionMesh) -> CardiacPlanes:
    mitral, tricuspid = (
        mesh.points[mesh.vertices_of([valve])].mean(axis=0) for valve in ("mitral_valve", "tricuspid_valve")
    )
    cavity = mesh.points[mesh.vertices_of(["lv_blood"])]
    apex = cavity[np.linalg.norm(cavity - mitral, axis=1).argmax()]
    to_base = unit(mitral - apex)
    to_anterior = unit(np.cross(to_base, tricuspid - mitral))
    to_lateral = np.cross(to_base, to_anterior)

    centre = mesh.points.mean(axis=0)
    middle_of_lv = (apex + mitral) / 2
    return CardiacPlanes(
        short_axis=Plane(_nearest(centre, middle_of_lv, to_base), to_lateral, to_anterior),
        two_chamber=Plane(_nearest(centre, mitral, to_lateral), to_base, to_anterior),
        four_chamber=Plane(_nearest(centre, mitral, to_anterior), to_lateral, to_base),
    )


def _nearest(point: Point, in_plane: Point, normal: Point) -> Point:
    """The place in a plane that is nearest to `point`."""
    return point - np.dot(point - in_plane, normal) * normal
