"""A heart as a solver takes it."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.mesh import compacted
from ...geometry.tetrahedra import EDGES, FACES
from ...runtime.arrays import Array
from ..interfaces import neighbours_of
from ..solid import Solid
from .domain import Domain
from .fibres import UNDEFINED, Ventricles

# Each face's corners, and then the middles of its three sides.
_QUADRATIC_FACES = np.array([[1, 2, 3, 5, 9, 8], [0, 3, 2, 7, 9, 6], [0, 1, 3, 4, 8, 7], [0, 2, 1, 6, 5, 4]])


@dataclass(frozen=True, eq=False)
class VolumeMesh:
    """In millimetres, LPS. Elements are positively oriented, and sorted by region."""

    points: Array  # (N, 3)
    elements: Array  # (T, 4), or (T, 10) in VTK's order
    tags: Array  # (T,)
    regions: dict[str, int]  # the tag of each region that has elements
    surfaces: dict[str, tuple[Array, Array]]  # each face's element, and the corner that it lies opposite
    coordinates: dict[str, Array]  # (N,) each; empty without ventricles
    fibres: Array  # (T, 3) unit vectors; zero outside the ventricles
    sheets: Array

    def faces(self, surface: str) -> Array:
        """(F, 3) or (F, 6) nodes, facing out of their elements."""
        elements, sides = self.surfaces[surface]
        return self.elements[elements[:, None], (FACES if self.elements.shape[1] == 4 else _QUADRATIC_FACES)[sides]]

    @property
    def has_fibres(self) -> Array:
        return np.count_nonzero(self.fibres, axis=1) > 0

    def frames(self) -> Array:
        """(T, 6) fibres and sheets, with the x and y axes where there are none, for solvers that need some."""
        return np.where(self.has_fibres[:, None], np.hstack([self.fibres, self.sheets]), np.eye(3)[:2].ravel())


class Connectivity:
    """All that the volume meshes of one solid share, wherever its nodes lie."""

    def __init__(self, solid: Solid, domain: Domain, *, quadratic: bool) -> None:
        labels = _with_closed_cavities(solid, domain)
        self.cells = np.flatnonzero(domain.chosen[labels])
        self.cells = self.cells[np.argsort(labels[self.cells], kind="stable")]
        self._nodes, elements = compacted(np.arange(len(solid.points)), solid.tetrahedra[self.cells])
        self._edges = np.zeros((0, 2), int)
        if quadratic:
            low, high = np.sort(elements[:, EDGES], axis=2).transpose(2, 0, 1)
            keys, middles = np.unique(low << 32 | high, return_inverse=True)
            self._edges = np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)
            elements = np.hstack([elements, len(self._nodes) + middles.reshape(-1, 6)])

        tags, neighbours = labels[self.cells], neighbours_of(solid.tetrahedra)[self.cells]
        across = np.where(neighbours < 0, 0, labels[neighbours]).ravel()
        surfaces = {name: np.divmod(faces, 4) for name, faces in domain.surfaces(np.repeat(tags, 4), across).items()}
        regions = {domain.anatomy.regions[tag]: tag for tag in np.unique(tags).tolist()}
        has_fibres = domain.tissue != "blood" and domain.anatomy.solver.ventricles
        self._ventricles = Ventricles(solid, domain.anatomy) if has_fibres else None
        coordinates = self._ventricles.coordinates() if self._ventricles else {}
        coordinates = {name: self._coordinate(name, values) for name, values in coordinates.items()}
        nothing = np.zeros((len(solid.tetrahedra), 3))
        self._mesh = VolumeMesh(solid.points, elements, tags, regions, surfaces, coordinates, nothing, nothing)

    def _at_all_nodes(self, values: Array) -> Array:
        own = values[self._nodes]
        return np.concatenate([own, own[self._edges].mean(axis=1)])

    def _coordinate(self, name: str, values: Array) -> Array:
        spread = (
            np.angle(self._at_all_nodes(np.exp(1j * values))) if name == "rotational" else self._at_all_nodes(values)
        )
        return np.where(self._at_all_nodes(1.0 * (values == UNDEFINED)) > 0, UNDEFINED, spread)

    def placed(self, points: Array, helix_deg: tuple[float, float]) -> VolumeMesh:
        fibres, sheets = self._mesh.fibres.copy(), self._mesh.sheets.copy()
        if ventricles := self._ventricles:
            fibres[ventricles.cells], sheets[ventricles.cells] = ventricles.directions(points, helix_deg)
        return replace(
            self._mesh, points=self._at_all_nodes(points), fibres=fibres[self.cells], sheets=sheets[self.cells]
        )


def _with_closed_cavities(solid: Solid, domain: Domain) -> Array:
    """The labels, with the few elements of other walls that line one of the domain's pools given to its own wall."""
    anatomy, labels = domain.anatomy, solid.labels.copy()
    foreign = ~np.isin(anatomy.regions, [*domain.within, *anatomy.pools])[labels]
    for pool in set(anatomy.pools) & set(domain.within) if domain.tissue != "blood" else ():
        wall = anatomy.parts[anatomy.part_of(pool)][0]
        lining = np.isin(solid.tetrahedra[foreign], solid.surface.vertices_of([pool])).sum(axis=1) > 1
        if wall != pool:
            labels[np.flatnonzero(foreign)[lining]] = anatomy.regions.index(wall)
    return labels
