"""Building an atlas: from users' label maps, or from the meshes of Rodero et al."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from ..anatomy.describing import heart_anatomy, read_anatomy
from ..anatomy.description import Anatomy
from ..inputs.part_names import region_name
from ..inputs.schemes import Labels
from ..meshing.labels import rodero
from ..meshing.labels.to_atlas import atlas_of_labels
from ..registration.prior import example_offsets
from ..runtime.arrays import Points, Shapes
from ..runtime.arrival import spare_name
from ..runtime.errors import InputError, extra
from ..runtime.files import patiently
from ..runtime.outputs import scratch_beside
from ..runtime.progress import Progress, Update
from ..runtime.workers import Workers
from .mean_atlas import anatomy_for, mean_atlas
from .registering import Inputs, paths_of

_RODERO_EDGE_MM = 2.0
_WORKERS = 16


def build_atlas(
    inputs: Inputs,
    *,
    labels: Labels,
    out: str | Path,
    name: str | None,
    anatomy: str | Path | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    progress: Progress,
) -> Atlas:
    out = Path(out)
    paths = paths_of(inputs, absolute=bool(scheduler))
    _check_output(out, overwrite)
    if isinstance(anatomy, Mapping):
        raise InputError("The anatomy must be a file. Save it as JSON, and give that file's path.")
    described = read_anatomy(Path(anatomy)) if anatomy else None
    if described and name:
        described = replace(described, name=region_name(name))
    with scratch_beside(out) as scratch:
        if isinstance(labels, str) and labels.lower() == "rodero":
            atlas = _of_rodero(paths[0], paths[1:], described or heart_anatomy(), progress)
        else:
            extra("mmgpy", "meshing", "Building an atlas")  # before any work
            with Workers(workers, _WORKERS, scheduler, progress) as pool:
                atlas = mean_atlas(paths, labels, described or anatomy_for(labels, name), scratch, pool, progress)
        _check_output(out, overwrite)  # another run may have just finished
        atlas.save(scratch / ATLAS_FILE)
        _put_in_place(scratch / ATLAS_FILE, out)
    return load_atlas(out)


def _put_in_place(finished: Path, out: Path) -> None:
    try:
        patiently(finished.replace, out)
    except PermissionError as error:
        spare = shutil.copyfile(finished, spare_name(out, ".npz"))
        raise InputError(f"{out}: it could not be replaced ({error.strerror}). The new atlas is {spare}.") from error


def _check_output(out: Path, overwrite: bool) -> None:
    if out.exists() and not overwrite:
        raise InputError(f"{out}: already exists. Choose another file, or ask to overwrite it.")
    if out.exists():
        load_atlas(out)  # only an atlas may be overwritten


def _of_rodero(mean_file: Path, folders: list[Path], anatomy: Anatomy, progress: Progress) -> Atlas:
    mean = rodero.read_mean(mean_file)
    subjects = [points for folder in folders for points in rodero.read_subjects(folder, mean)]
    progress(Update("Closing the blood pools", is_passing=True))
    volume, grid = rodero.label_volume(mean, anatomy.regions)
    progress(Update("Meshing", is_passing=True))
    atlas = atlas_of_labels(anatomy, volume, grid, _RODERO_EDGE_MM)
    if not subjects:
        return atlas
    landmarks = atlas.mesh.points[atlas.landmarks]
    return replace(atlas, examples=example_offsets(landmarks, carried(landmarks, mean.points, np.array(subjects))))


def carried(points: Points, source: Points, placements: Shapes) -> Shapes:
    """Where `points` go under each placement of the dense mesh vertices `source`."""
    near = KDTree(source).query(points, k=4)[1]
    return points + (placements[:, near] - source[near]).mean(axis=2)
