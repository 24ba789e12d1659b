"""Reading one subject, whatever its files are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..anatomy.atlas import Atlas
from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import array_of, strings_of
from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from .contours import Contour, evidence_of_contours
from .dicom import read_dicom
from .evidence import Evidence
from .guide_points import read_guide_points
from .images import patches_of, read_image
from .kinds import Kind, data_files_of, kind_of, stem_of
from .markups import read_markups
from .schemes import Label, Scheme
from .segmentation import Patch, Segmentation
from .subject_files import SubjectFiles
from .surfaces import Surface, evidence_of_surfaces, read_surface


@dataclass(frozen=True, eq=False)
class Placement:
    """A mesh that already has the atlas's vertices, and needs no fitting."""

    points: Array
    observed: Array


def read_subject(subject: SubjectFiles, atlas: Atlas | None) -> Evidence | Placement:
    """Errors say what is wrong and name no path, so that a study can keep them."""
    files, scheme = subject.files, subject.scheme
    if not all(map(Path.is_file, files)):
        raise InputError("there is no such file. Check the path.")
    if not all(data.is_file() for path in files for data in data_files_of(path)):
        raise InputError("the data file that its header names is missing. Put it beside the header.")
    kinds = set(map(kind_of, files))
    if len(kinds) > 1:
        raise InputError("its files are of several kinds. Give a subject as masks, as surfaces or as curves.")
    match kinds.pop():
        case Kind.IMAGE:
            return Evidence.of_masks(_masks(files, scheme))
        case Kind.SURFACE:
            return _surfaces(files, scheme, atlas)
        case Kind.MARKUPS:
            curves = [
                ((part, name) if part else (name or stem_of(path),), points)
                for path, part in files.items()
                for name, points in read_markups(path)
            ]
            structures = scheme.resolve([Label(names, None, "curve") for names, _ in curves])
            return evidence_of_contours(
                [Contour(s, points) for s, (_, points) in zip(structures, curves, strict=True) if s]
            )
        case Kind.GUIDE_POINTS:
            return evidence_of_contours([contour for path in files for contour in read_guide_points(path, scheme)])
        case Kind.DICOM if len(files) == 1:
            return read_dicom(subject.place, scheme)
    raise InputError(
        "it is not a label map, a surface, a contour file, or a DICOM RTSTRUCT or SEG. "
        "Give one of those, and unpack any archive first."
    )


def _masks(files: dict[Path, str], scheme: Scheme) -> Segmentation:
    if len(files) == 1:
        ((path, part),) = files.items()
        image = read_image(path)
        return Segmentation.of(patches_of(image, scheme, part), image.grid)
    patches: list[Patch] = []
    grids: list[Grid] = []
    for path, part in files.items():
        if structure := scheme.of_names(part):
            with blaming(part):
                image = read_image(path)
                labels = image.labels()
                if len(labels) > 1:
                    raise InputError(
                        f"it is named after one part but holds {len(labels)} labels. Rename it, or make it a mask."
                    )
                if grids and not image.grid.matches(grids[0]):
                    raise InputError(
                        "its voxels are not those of the subject's other masks. Resample them to one grid."
                    )
            grids.append(image.grid)
            patches += [Patch(structure, box, mask) for box, mask in labels.values()]
    if not patches:
        raise InputError("all its masks are empty. Check that the segmentation was saved.")
    return Segmentation.of(patches, grids[0])


def _surfaces(files: dict[Path, str], scheme: Scheme, atlas: Atlas | None) -> Evidence | Placement:
    found: list[tuple[Label, Array, Array]] = []
    for path, part in files.items():
        polydata, points, triangles = read_surface(path)
        on_atlas = atlas and len(points) == len(atlas.mesh.points) and triangles.shape == atlas.mesh.triangles.shape
        if len(files) == 1 and atlas and on_atlas and np.array_equal(np.sort(triangles), np.sort(atlas.mesh.triangles)):
            observed = array_of(polydata.GetPointData(), "observed")
            return Placement(points, np.ones(len(points), bool) if observed is None else observed > 0)
        regions = strings_of(polydata, "regions")
        inside, outside = (array_of(polydata.GetCellData(), side) for side in ("inside", "outside"))
        if regions and inside is not None and outside is not None:
            mesh = RegionMesh(points, triangles, inside, outside, regions)
            found += [(Label((name,), None, "surface"), points, mesh.boundary([name])) for name in regions[1:]]
        else:
            found.append((Label((part or stem_of(path),), None, "surface"), points, triangles))
    structures = scheme.resolve([label for label, _, _ in found])
    return evidence_of_surfaces([Surface(s, *rest) for s, (_, *rest) in zip(structures, found, strict=True) if s])
