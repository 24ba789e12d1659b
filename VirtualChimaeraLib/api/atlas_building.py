"""Building an atlas."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..atlas.anatomy import Anatomy, heart_anatomy
from ..atlas.atlas import Atlas, load_atlas
from ..geometry.smooth import farthest_points
from ..geometry.validity import faults
from ..meshing import rodero
from ..meshing.conformal import mesh_labels
from ..meshing.tetrahedra import improved, interfaces_of, neighbours_of
from ..priors.shape_prior import example_offsets
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.progress import Progress, Update, console

EDGE_MM = 2.0
LANDMARKS = 800


def build_atlas(
    inputs: Sequence[str | Path], *, labels: str, out: str | Path, overwrite: bool = False, progress: Progress = console
) -> Atlas:
    """Build the heart atlas from the mean mesh of Rodero et al.

    Further inputs are folders of `.npy` positions of that mesh's vertices, one file a subject. They
    become the prior of the registration.
    """
    out, (mean_file, *folders) = Path(out), map(Path, inputs)
    if labels.lower() != "rodero":
        raise InputError(f"An atlas cannot be built from '{labels}' labels. Give the Rodero mean and 'rodero'.")
    if out.exists() and not overwrite:
        raise InputError(f"{out}: already exists. Choose another file, or ask to overwrite it.")
    if out.exists():
        load_atlas(out)  # only an atlas may be overwritten
    mean, anatomy = rodero.read_mean(mean_file), heart_anatomy()
    subjects = [points for folder in folders for points in rodero.read_subjects(folder, mean)]
    progress(Update("Closing the blood pools"))
    volume, grid = rodero.label_volume(mean, anatomy.regions)
    progress(Update("Meshing"))
    atlas = atlas_from_tetrahedra(anatomy, *improved(*mesh_labels(volume, grid, anatomy.regions, EDGE_MM)))
    if subjects:
        landmarks = atlas.mesh.points[atlas.landmarks]
        shapes = carried(landmarks, mean.points, np.array(subjects))
        atlas = replace(atlas, examples=example_offsets(landmarks, shapes))
    out.parent.mkdir(parents=True, exist_ok=True)
    atlas.save(out)
    return load_atlas(out)


def carried(points: Array, source: Array, placements: Array) -> Array:
    """Where `points` go under each (S, N, 3) placement of the dense mesh vertices `source`."""
    near = KDTree(source).query(points, k=4)[1]
    return points + (placements[:, near] - source[near]).mean(axis=2)


def atlas_from_tetrahedra(anatomy: Anatomy, points: Array, tetrahedra: Array, labels: Array) -> Atlas:
    points = points.astype(np.float32).astype(float)
    surface = interfaces_of(points, tetrahedra, neighbours_of(tetrahedra), labels, anatomy.regions)
    on_surface = np.isin(np.arange(len(points)), surface.triangles)
    # Surface vertices first, and neighbours close in memory.
    order = KDTree(points, leafsize=4).indices
    order = order[np.argsort(~on_surface[order], kind="stable")]
    points, tetrahedra = points[order], np.argsort(order)[tetrahedra]
    by_first_node = np.argsort(tetrahedra[:, 0], kind="stable")
    tetrahedra, labels = tetrahedra[by_first_node], labels[by_first_node]

    vertices, interior = np.split(points, [on_surface.sum()])
    mesh = interfaces_of(vertices, tetrahedra, neighbours_of(tetrahedra), labels, anatomy.regions)
    if found := faults(mesh):
        raise InputError(f"The atlas would not be valid: {found[0]}. Check that the input has every region.")
    landmarks = farthest_points(vertices, min(LANDMARKS, len(vertices) // 3))
    return Atlas(anatomy, mesh, interior, tetrahedra, labels, landmarks, np.zeros((0, len(landmarks), 3)))
