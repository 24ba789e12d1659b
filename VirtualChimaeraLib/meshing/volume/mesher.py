"""Meshing one heart by the cheapest means that gives good enough elements.

The means are tried in this order:

- "carried": the template's nodes follow the heart, and its surface is exactly the heart's;
- "slid": nodes of the surface slide too, while each region keeps its volume;
- "remeshed": the heart gets new tetrahedra, so it no longer shares the template's connectivity.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...geometry.mesh import RegionMesh
from ...geometry.similarity import radius_of
from ...geometry.tetrahedra import scaled_jacobians, spokes_of
from ...geometry.validity import faulty_triangles
from ...runtime.errors import InputError
from ..polish import polished
from ..settling import settled
from ..solid import Solid, remeshed
from .domain import Domain
from .template import Template
from .volume_mesh import Connectivity, VolumeMesh

type Means = Literal["carried", "slid", "remeshed"]

GOOD_JACOBIAN = 0.2  # an element is good if its scaled Jacobian is above this
GOOD_SHARE = 0.99  # of the elements must be good
VOLUME_TOLERANCE = 0.01  # of each region's volume
_LEAST_JACOBIAN = 0.02  # of any element: a margin against the rounding of files
_INTERIOR_STEPS = 12  # of descent, while the surface stays where it is
_SLIDING_STEPS = (12, 30, 60, 120, 200)  # of descent, in each round of sliding
_UNTANGLING_STEPS = 200  # of descent, before a mesh with inverted elements is remeshed
_STEPS_AFTER_REMESHING = (30, 60)  # of descent, in each round that follows a remeshing
_REMESHING_TOLERANCES = (0.012, 0.006, 0.003)  # of the heart's radius: how far the surface may stray in each round
_EDGE_SAMPLE_STRIDE = 7  # one element in so many is enough for the median edge


@dataclass(frozen=True)
class Quality:
    """How good the elements of a domain are."""

    least_scaled_jacobian: float
    good_share: float  # of the elements, with a scaled Jacobian above GOOD_JACOBIAN
    volume_error: float  # the largest of any region, as a share of its true volume
    median_edge_mm: float

    def fault(self) -> str | None:
        """Why a solver should not get these elements, if there is a reason."""
        if not self.least_scaled_jacobian > _LEAST_JACOBIAN:  # This refuses NaN too.
            return "some elements would be flat or inverted"
        if self.good_share < GOOD_SHARE:
            return f"only {self.good_share:.1%} of its elements would have a scaled Jacobian above {GOOD_JACOBIAN}"
        if self.volume_error > VOLUME_TOLERANCE:
            return f"a region's volume would be {self.volume_error:.1%} off"
        return None


@dataclass(frozen=True)
class MeshFigures:
    """How one heart was meshed, and how well."""

    means: Means
    nodes: int
    elements: int
    quality: Quality

    @property
    def shares_connectivity(self) -> bool:
        return self.means != "remeshed"


class Mesher:
    """Gives each heart of an atlas a volume mesh of one domain."""

    def __init__(self, template: Template, domain: Domain, helix_deg: tuple[float, float], *, quadratic: bool) -> None:
        self._template = template
        self._domain = domain
        self._helix_deg = helix_deg
        self._quadratic = quadratic
        self._shared_connectivity = Connectivity(template.solid, domain, quadratic=quadratic)

    def __call__(self, heart: RegionMesh) -> tuple[VolumeMesh, MeshFigures]:
        """The mesh of the true heart, with any mirroring undone, and its figures."""
        atlas = self._template.atlas
        true_points = atlas.unmirrored(heart).astype(float)
        true_heart = atlas.mesh.moved_to(true_points)
        for means, attempt in self._attempts(true_heart):
            solid = attempt.rounded()
            quality = self._quality(solid, true_heart)
            fault = quality.fault()
            if not fault and means != "carried" and self._crosses_itself(solid):
                fault = "its surface would cross itself"
            if not fault:
                mesh = self._volume_mesh(solid, means)
                return mesh, MeshFigures(means, nodes=len(mesh.points), elements=len(mesh.elements), quality=quality)
        raise InputError(f"{fault}. Try a shorter edge length.")

    def _attempts(self, heart: RegionMesh) -> Iterator[tuple[Means, Solid]]:
        """Ever more costly solids for the heart. Each starts from the one before it."""
        solid = self._template.carried(heart.points)
        if self._template.keeps_surface:
            yield "carried", solid
            is_interior = np.arange(len(solid.points)) >= len(heart.points)
            solid = polished(solid, movable=is_interior, steps=_INTERIOR_STEPS)
            yield "carried", solid

        volumes_ml = heart.volumes_ml()
        if not self._template.keeps_surface:
            solid = settled(solid, volumes_ml, steps=0)  # Restoring the volumes may be all that it needs.
            yield "slid", solid
        for steps in _SLIDING_STEPS:
            solid = settled(solid, volumes_ml, steps)
            yield "slid", solid

        for tolerance in _REMESHING_TOLERANCES:
            is_tangled = scaled_jacobians(solid.points, solid.tetrahedra).min() <= 0
            if is_tangled:
                solid = settled(solid, volumes_ml, _UNTANGLING_STEPS)  # The remesher cannot untangle.
            tolerance_mm = tolerance * radius_of(heart.points)
            fresh = remeshed(solid.points, solid.tetrahedra, solid.labels, tolerance_mm=tolerance_mm)
            solid = Solid.of(*fresh, heart.regions)
            for steps in _STEPS_AFTER_REMESHING:
                solid = settled(solid, volumes_ml, steps)
                yield "remeshed", solid

    def _quality(self, solid: Solid, heart: RegionMesh) -> Quality:
        is_in_domain = self._domain.chosen[solid.labels]
        elements = np.asfortranarray(solid.tetrahedra[is_in_domain])
        jacobians = scaled_jacobians(solid.points, elements)

        meshed_ml = solid.surface.volumes_ml()
        true_ml = heart.volumes_ml()
        volume_errors = [abs(meshed_ml[region] / true_ml[region] - 1) for region in self._domain.regions]

        sampled_edges = spokes_of(solid.points, elements[::_EDGE_SAMPLE_STRIDE])
        edges_mm = np.linalg.norm(sampled_edges, axis=1)
        return Quality(
            least_scaled_jacobian=float(jacobians.min()),
            good_share=float((jacobians > GOOD_JACOBIAN).mean()),
            volume_error=max(volume_errors),
            median_edge_mm=float(np.median(edges_mm)),
        )

    def _crosses_itself(self, solid: Solid) -> bool:
        """Positive elements can only overlap if their common boundary does."""
        boundary = solid.surface.boundary(self._domain.regions)
        return len(faulty_triangles(solid.points, boundary)) > 0

    def _volume_mesh(self, solid: Solid, means: Means) -> VolumeMesh:
        connectivity = self._shared_connectivity
        if means == "remeshed":
            connectivity = Connectivity(solid, self._domain, quadratic=self._quadratic)
        return connectivity.placed(solid.points, self._helix_deg)
