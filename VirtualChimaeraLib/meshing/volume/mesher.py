"""Meshing one heart: the cheapest means that gives good enough elements."""

from collections.abc import Iterator
from typing import Any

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

GOOD_JACOBIAN, GOOD_SHARE, VOLUME_TOLERANCE = 0.2, 0.99, 0.01
_LEAST_JACOBIAN = 0.02  # of any element: a margin against the rounding of files
_SLIDES = (12, 30, 60, 120, 200)  # steps of each round
_TOLERANCES = (0.012, 0.006, 0.003)  # of the heart's radius, for each round of remeshing


class Mesher:
    def __init__(self, template: Template, domain: Domain, helix_deg: tuple[float, float], *, quadratic: bool) -> None:
        self._template, self._domain, self._helix_deg, self._quadratic = template, domain, helix_deg, quadratic
        self._shared = Connectivity(template.solid, domain, quadratic=quadratic)

    def __call__(self, heart: RegionMesh) -> tuple[VolumeMesh, dict[str, Any]]:
        """The mesh of the true heart, with any mirroring undone, and its figures."""
        atlas = self._template.atlas
        truth = atlas.mesh.moved_to(atlas.unmirrored(heart).astype(float))
        for means, solid in self._attempts(truth):
            solid = solid.moved_to(solid.points.astype(np.float32).astype(float))
            figures = self._figures(solid, truth)
            if not (fault := _fault(figures)) and means != "carried" and self._crosses_itself(solid):
                fault = "its surface would cross itself"
            if not fault:
                own = (
                    Connectivity(solid, self._domain, quadratic=self._quadratic)
                    if means == "remeshed"
                    else self._shared
                )
                mesh = own.placed(solid.points, self._helix_deg)
                counts = {"means": means, "nodes": len(mesh.points), "elements": len(mesh.elements)}
                return mesh, counts | figures
        raise InputError(f"{fault}. Try a shorter edge length.")

    def _attempts(self, truth: RegionMesh) -> Iterator[tuple[str, Solid]]:
        solid = self._template.carried(truth.points)
        if self._template.keeps_surface:
            yield "carried", solid
            solid = polished(solid, np.arange(len(solid.points)) >= len(truth.points), _SLIDES[0])
            yield "carried", solid
        for steps in _SLIDES if self._template.keeps_surface else (0, *_SLIDES):
            solid = settled(solid, truth.volumes_ml(), steps)
            yield "slid", solid
        for tolerance in _TOLERANCES:
            if scaled_jacobians(solid.points, solid.tetrahedra).min() <= 0:
                solid = settled(solid, truth.volumes_ml(), 200)  # the remesher cannot untangle
            fresh = remeshed(solid.points, solid.tetrahedra, solid.labels, None, tolerance * radius_of(truth.points))
            solid = Solid.of(*fresh, truth.regions)
            for steps in _SLIDES[1:3]:
                solid = settled(solid, truth.volumes_ml(), steps)
                yield "remeshed", solid

    def _figures(self, solid: Solid, truth: RegionMesh) -> dict[str, float]:
        chosen = np.asfortranarray(solid.tetrahedra[self._domain.chosen[solid.labels]])
        quality, own_ml, true_ml = (
            scaled_jacobians(solid.points, chosen),
            solid.surface.volumes_ml(),
            truth.volumes_ml(),
        )
        return {
            "least_scaled_jacobian": float(quality.min()),
            "good_share": float((quality > GOOD_JACOBIAN).mean()),
            "volume_error": max(abs(own_ml[name] / true_ml[name] - 1) for name in self._domain.regions),
            "median_edge_mm": float(np.median(np.linalg.norm(spokes_of(solid.points, chosen[::7]), axis=1))),
        }

    def _crosses_itself(self, solid: Solid) -> bool:
        """Positive elements can only overlap if their common boundary does."""
        return bool(len(faulty_triangles(solid.points, solid.surface.boundary(self._domain.regions))))


def _fault(figures: dict[str, float]) -> str:
    if not figures["least_scaled_jacobian"] > _LEAST_JACOBIAN:
        return "some elements would be flat or inverted"
    if figures["good_share"] < GOOD_SHARE:
        return f"only {figures['good_share']:.1%} of its elements would have a scaled Jacobian above {GOOD_JACOBIAN}"
    return f"a region's volume would be {figures['volume_error']:.1%} off" * (
        figures["volume_error"] > VOLUME_TOLERANCE
    )
