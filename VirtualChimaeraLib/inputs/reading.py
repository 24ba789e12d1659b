"""Reading one subject, whatever its files are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from vtkmodules.vtkCommonDataModel import vtkPolyData

from ..anatomy.atlas import Atlas
from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import array_of, strings_of
from ..runtime.arrays import Mask, Points, Triangles
from ..runtime.errors import InputError, blaming
from .contours import Contour, evidence_of_contours
from .dicom import read_dicom
from .evidence import Evidence
from .gathering import Files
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

    points: Points
    observed: Mask


class _LabelledSurface(NamedTuple):
    """A surface whose structure is not yet known."""

    label: Label
    points: Points
    triangles: Triangles


def read_subject(subject: SubjectFiles, atlas: Atlas | None) -> Evidence | Placement:
    """Errors say what is wrong and name no path, so that a study can keep them."""
    files = subject.files
    scheme = subject.scheme
    _check_present(files)
    kinds = {kind_of(path) for path in files}
    if len(kinds) > 1:
        raise InputError("its files are of several kinds. Give a subject as masks, as surfaces or as curves.")
    match kinds.pop():
        case Kind.IMAGE if len(files) == 1:
            return _from_label_map(files, scheme)
        case Kind.IMAGE:
            return _from_masks(files, scheme)
        case Kind.SURFACE:
            return _from_surfaces(files, scheme, atlas)
        case Kind.MARKUPS:
            return _from_markups(files, scheme)
        case Kind.GUIDE_POINTS:
            return _from_guide_points(files, scheme)
        case Kind.DICOM if len(files) == 1:
            return read_dicom(subject.place, scheme)
    raise InputError(
        "it is not a label map, a surface, a contour file, or a DICOM RTSTRUCT or SEG. "
        "Give one of those, and unpack any archive first."
    )


def _check_present(files: Files) -> None:
    if not all(path.is_file() for path in files):
        raise InputError("there is no such file. Check the path.")
    for path in files:
        if not all(data_file.is_file() for data_file in data_files_of(path)):
            raise InputError("the data file that its header names is missing. Put it beside the header.")


def _from_label_map(files: Files, scheme: Scheme) -> Evidence:
    (path,) = files
    image = read_image(path)
    patches = patches_of(image, scheme, file_name=files[path])
    return Evidence.of_masks(Segmentation.of(patches, image.grid))


def _from_masks(files: Files, scheme: Scheme) -> Evidence:
    """Each file is the mask of the part that it is named after."""
    patches = []
    grid: Grid | None = None
    for path, part in files.items():
        structure = scheme.of_names(part)
        if not structure:
            continue
        with blaming(part):
            image = read_image(path)
            labels = image.labels()
            if len(labels) > 1:
                raise InputError(
                    f"it is named after one part but holds {len(labels)} labels. Rename it, or make it a mask."
                )
            if grid is None:
                grid = image.grid
            elif not image.grid.matches(grid):
                raise InputError("its voxels are not those of the subject's other masks. Resample them to one grid.")
        patches += [Patch(structure, box, mask) for box, mask in labels.values()]
    if grid is None or not patches:
        raise InputError("all its masks are empty. Check that the segmentation was saved.")
    return Evidence.of_masks(Segmentation.of(patches, grid))


def _from_markups(files: Files, scheme: Scheme) -> Evidence:
    labels = []
    curves = []
    for path, part in files.items():
        for markup in read_markups(path):
            names = (part, markup.name) if part else (markup.name or stem_of(path),)
            labels.append(Label(names, value=None, size="curve"))
            curves.append(markup.points)
    structures = scheme.resolve(labels)
    contours = [Contour(structure, points) for structure, points in zip(structures, curves, strict=True) if structure]
    return evidence_of_contours(contours)


def _from_guide_points(files: Files, scheme: Scheme) -> Evidence:
    contours = []
    for path in files:
        contours += read_guide_points(path, scheme)
    return evidence_of_contours(contours)


def _from_surfaces(files: Files, scheme: Scheme, atlas: Atlas | None) -> Evidence | Placement:
    found = []
    for path, part in files.items():
        polydata, points, triangles = read_surface(path)
        if len(files) == 1 and atlas and _has_triangles_of(atlas.mesh, points, triangles):
            return Placement(points, observed=_observed_in(polydata, len(points)))
        found += _surfaces_in(polydata, points, triangles, name=part or stem_of(path))
    structures = scheme.resolve([surface.label for surface in found])
    surfaces = []
    for structure, surface in zip(structures, found, strict=True):
        if structure:
            surfaces.append(Surface(structure, surface.points, surface.triangles))
    return evidence_of_surfaces(surfaces)


def _has_triangles_of(mesh: RegionMesh, points: Points, triangles: Triangles) -> bool:
    """Whether it is `mesh` in another shape, whichever way its triangles face."""
    if len(points) != len(mesh.points) or triangles.shape != mesh.triangles.shape:
        return False
    return np.array_equal(np.sort(triangles), np.sort(mesh.triangles))


def _observed_in(polydata: vtkPolyData, point_count: int) -> Mask:
    """A file that does not say which points were observed is taken to show them all."""
    observed = array_of(polydata.GetPointData(), "observed")
    if observed is None:
        return np.ones(point_count, bool)
    return observed > 0


def _surfaces_in(polydata: vtkPolyData, points: Points, triangles: Triangles, name: str) -> list[_LabelledSurface]:
    """One surface for each region that the file names, or else the whole file under `name`."""
    regions = strings_of(polydata, "regions")
    inside = array_of(polydata.GetCellData(), "inside")
    outside = array_of(polydata.GetCellData(), "outside")
    if not regions or inside is None or outside is None:
        return [_LabelledSurface(_surface_label(name), points, triangles)]
    mesh = RegionMesh(points, triangles, inside, outside, regions)
    return [_LabelledSurface(_surface_label(region), points, mesh.boundary([region])) for region in regions[1:]]


def _surface_label(name: str) -> Label:
    return Label((name,), value=None, size="surface")
