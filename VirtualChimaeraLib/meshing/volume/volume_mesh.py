"""A heart as a solver takes it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...geometry.mesh import compacted
from ...geometry.tetrahedra import EDGES, FACES
from ...runtime.arrays import Array, Indices, Mask, Matrix, Points, Tetrahedra, Values
from ..interfaces import labels_across, neighbours_of
from ..solid import Solid
from .domain import Domain
from .fibres import UNDEFINED, Ventricles

# Each face's corners, and then the middles of its three sides.
_QUADRATIC_FACES = np.array([[1, 2, 3, 5, 9, 8], [0, 3, 2, 7, 9, 6], [0, 1, 3, 4, 8, 7], [0, 2, 1, 6, 5, 4]])
_X_AND_Y_AXES = np.array([1.0, 0.0, 0.0, 0.0, 1.0, 0.0])


class Surface(NamedTuple):
    """Faces of elements."""

    elements: Indices  # the element of each face
    sides: Indices  # the corner of that element, from 0 to 3, that the face lies opposite


@dataclass(frozen=True, eq=False)
class VolumeMesh:
    """In millimetres, LPS. Elements are positively oriented, and sorted by region."""

    points: Points
    elements: Array  # (T, 4), or (T, 10) in VTK's order
    tags: Indices  # each element's region
    regions: dict[str, int]  # the tag of each region that has elements
    surfaces: dict[str, Surface]
    coordinates: dict[str, Values]  # at each point; empty without ventricles
    fibres: Points  # a unit vector for each element, or zero outside the ventricles
    sheets: Points  # likewise

    @property
    def is_quadratic(self) -> bool:
        return self.elements.shape[1] > 4

    @property
    def has_fibres(self) -> Mask:
        """For each element, whether it has a fibre."""
        return np.count_nonzero(self.fibres, axis=1) > 0

    def faces(self, surface: str) -> Array:
        """The (F, 3) or (F, 6) nodes of a surface's faces, which face out of their elements."""
        elements, sides = self.surfaces[surface]
        nodes_by_side = _QUADRATIC_FACES if self.is_quadratic else FACES
        return self.elements[elements[:, None], nodes_by_side[sides]]

    def frames(self) -> Matrix:
        """The (T, 6) fibres and sheets, with the x and y axes where there are none, for solvers that need some."""
        directions = np.hstack([self.fibres, self.sheets])
        return np.where(self.has_fibres[:, None], directions, _X_AND_Y_AXES)


class Connectivity:
    """All that the volume meshes of one solid share, wherever its nodes lie."""

    def __init__(self, solid: Solid, domain: Domain, *, quadratic: bool) -> None:
        labels = _with_closed_cavities(solid, domain)
        cells = np.flatnonzero(domain.chosen[labels])
        by_region = np.argsort(labels[cells], kind="stable")
        self.cells = cells[by_region]  # the solid's tetrahedron for each element
        tags = labels[self.cells]

        # The mesh's nodes are the solid's `_corners`, and then one in the middle of each of `_edges`.
        self._corners, elements = compacted(np.arange(len(solid.points)), solid.tetrahedra[self.cells])
        self._edges = np.zeros((0, 2), int)
        if quadratic:
            self._edges, edges_by_element = _distinct_edges(elements)
            elements = np.hstack([elements, len(self._corners) + edges_by_element])

        self._ventricles = None
        coordinates = {}
        if domain.tissue != "blood" and domain.anatomy.solver.ventricles:
            self._ventricles = Ventricles(solid, domain.anatomy)
            for name, values in self._ventricles.coordinates().items():
                coordinates[name] = self._coordinate_at_nodes(name, values)

        no_directions = np.zeros((len(solid.tetrahedra), 3))
        self._unplaced = VolumeMesh(
            points=solid.points,
            elements=elements,
            tags=tags,
            regions={domain.anatomy.regions[tag]: tag for tag in np.unique(tags).tolist()},
            surfaces=_named_surfaces(solid, labels, self.cells, domain),
            coordinates=coordinates,
            fibres=no_directions,
            sheets=no_directions,
        )

    def placed(self, points: Points, helix_deg: tuple[float, float]) -> VolumeMesh:
        """The mesh when the solid's nodes are at `points`."""
        fibres = self._unplaced.fibres.copy()
        sheets = self._unplaced.sheets.copy()
        if self._ventricles:
            directions = self._ventricles.directions(points, helix_deg)
            fibres[self._ventricles.cells] = directions.fibres
            sheets[self._ventricles.cells] = directions.sheets
        nodes = self._at_nodes(points)
        return replace(self._unplaced, points=nodes, fibres=fibres[self.cells], sheets=sheets[self.cells])

    def _at_nodes(self, values: Array) -> Array:
        """Interpolate (N, ...) values from the solid's nodes to the mesh's."""
        at_corners = values[self._corners]
        at_middles = at_corners[self._edges].mean(axis=1)
        return np.concatenate([at_corners, at_middles])

    def _coordinate_at_nodes(self, name: str, values: Values) -> Values:
        """The middle of an edge has a coordinate only if both its ends do."""
        if name == "rotational":
            on_circle = np.exp(1j * values)  # An angle jumps at ±π, so it cannot be averaged as a number.
            interpolated = np.angle(self._at_nodes(on_circle))
        else:
            interpolated = self._at_nodes(values)
        undefined_share = self._at_nodes((values == UNDEFINED).astype(float))
        return np.where(undefined_share > 0, UNDEFINED, interpolated)


def _distinct_edges(elements: Tetrahedra) -> tuple[Array, Array]:
    """The (E, 2) edges, and the (T, 6) indices of each element's among them."""
    ends = np.sort(elements[:, EDGES], axis=2)
    keys = (ends[:, :, 0] << 32) | ends[:, :, 1]  # Numbers sort far faster than pairs do.
    distinct_keys, edge_indices = np.unique(keys, return_inverse=True)
    edges = np.stack([distinct_keys >> 32, distinct_keys & 0xFFFFFFFF], axis=1)
    return edges, edge_indices.reshape(-1, len(EDGES))


def _named_surfaces(solid: Solid, labels: Indices, cells: Indices, domain: Domain) -> dict[str, Surface]:
    neighbours = neighbours_of(solid.tetrahedra)[cells]
    behind = np.repeat(labels[cells], len(FACES))
    across = labels_across(neighbours, labels).ravel()
    surfaces = {}
    for name, faces in domain.surfaces(behind, across).items():
        elements, sides = np.divmod(faces, len(FACES))
        surfaces[name] = Surface(elements, sides)
    return surfaces


def _with_closed_cavities(solid: Solid, domain: Domain) -> Indices:
    """The labels, changed so that the domain's walls shut its cavities.

    A few elements of a wall that is left out may line one of the domain's pools. They are given to that pool's wall.
    """
    labels = solid.labels.copy()
    if domain.tissue == "blood":
        return labels
    anatomy = domain.anatomy
    is_left_out_wall = ~np.isin(anatomy.regions, [*domain.within, *anatomy.pools])
    left_out_cells = np.flatnonzero(is_left_out_wall[labels])
    for pool in set(anatomy.pools) & set(domain.within):
        wall = anatomy.parts[anatomy.part_of(pool)][0]
        if wall == pool:  # This pool has no wall.
            continue
        is_on_pool = np.isin(solid.tetrahedra[left_out_cells], solid.surface.vertices_of([pool]))
        has_edge_on_pool = is_on_pool.sum(axis=1) > 1
        labels[left_out_cells[has_edge_on_pool]] = anatomy.regions.index(wall)
    return labels
