"""The files that a worker reads in place of nodes, since it has no scene."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import RAS_TO_LPS, LabelScheme, file_stem, write_manifest

from .segmentations import BINARY_LABELMAP, CLOSED_SURFACE
from .subjects import labels_of_all, segments_of


def write_subjects(subjects: dict[str, list[Any]], scheme: LabelScheme, folder: Path) -> Path:
    """Write each subject's nodes as they lie in the scene, transforms included, and return a manifest of them."""

    def write(subject_id: str, subject_folder: Path) -> Path:
        return _write_subject(subjects[subject_id], scheme, subject_folder)

    return write_manifest(folder, subjects, write)


def _write_subject(members: list[Any], scheme: LabelScheme, folder: Path) -> Path:
    placed = [_in_world(node) for node in members]
    first = placed[0]
    if first.IsA("vtkMRMLLabelMapVolumeNode"):
        _write_colour_table(members[0], folder)
        return _store(first, slicer.vtkMRMLVolumeArchetypeStorageNode(), folder / "labels.nrrd")
    if _has_voxels(first):
        return _store(first, slicer.vtkMRMLSegmentationStorageNode(), folder / "labels.seg.nrrd")
    if len(placed) == 1 and _is_grid(first):  # its cells' numbers may say which part is which
        return _store(first, slicer.vtkMRMLModelStorageNode(), folder / f"{file_stem(first.GetName())}.vtu")
    structures = scheme.resolve(labels_of_all(members))
    _write_pieces(structures, _pieces_of(placed), folder)
    return folder


def _pieces_of(members: list[Any]) -> list[Any]:
    """For each label a vtkPolyData or a markups node, or None if it is empty."""
    first = members[0]
    if first.IsA("vtkMRMLSegmentationNode"):
        first.CreateClosedSurfaceRepresentation()
        return [segment.GetRepresentation(CLOSED_SURFACE) for segment in segments_of(first)]
    return [_surface_of(node) if node.IsA("vtkMRMLModelNode") else node for node in members]


def _is_grid(node: Any) -> bool:
    return bool(node.IsA("vtkMRMLModelNode") and node.GetMesh() and node.GetMesh().IsA("vtkUnstructuredGrid"))


def _surface_of(model: Any) -> Any:
    if not _is_grid(model):
        return model.GetPolyData()
    boundary = vtk.vtkDataSetSurfaceFilter()
    boundary.SetInputData(model.GetMesh())
    boundary.Update()
    return boundary.GetOutput()


def _write_colour_table(label_map: Any, folder: Path) -> None:
    """A user's own table names the labels. Slicer's built-in ones, which are not saved with a scene, do not."""
    display = label_map.GetDisplayNode()
    colours = display.GetColorNode() if display else None
    if colours and colours.IsA("vtkMRMLColorTableNode") and colours.GetSaveWithScene():
        _store(colours, slicer.vtkMRMLColorTableStorageNode(), folder / "labels.ctbl")


def _write_pieces(structures: list[str], pieces: list[Any], folder: Path) -> None:
    """Each file is named after its structure, and the surfaces of one structure share a file."""
    surfaces = defaultdict[str, Any](vtk.vtkAppendPolyData)
    for index, (structure, piece) in enumerate(zip(structures, pieces, strict=True)):
        if not structure or piece is None:
            continue
        if piece.IsA("vtkPolyData"):
            surfaces[structure].AddInputData(piece)
        else:
            _write_markup(piece, folder / f"{structure}_{index}.mrk.json")
    for structure, joined in surfaces.items():
        joined.Update()
        model = slicer.vtkMRMLModelNode()
        model.SetAndObservePolyData(joined.GetOutput())
        _store(model, slicer.vtkMRMLModelStorageNode(), folder / f"{structure}.vtp")


def _has_voxels(node: Any) -> bool:
    if not node.IsA("vtkMRMLSegmentationNode"):
        return False
    return bool(node.GetSegmentation().GetSourceRepresentationName() == BINARY_LABELMAP)


def _in_world(node: Any) -> Any:
    """The node itself, or a copy with its transforms applied."""
    parent = node.GetParentTransformNode()
    if parent is None:
        return node
    copy = node.NewInstance()
    copy.CopyContent(node)
    copy.SetName(node.GetName())
    if parent.IsTransformToWorldLinear():
        matrix = vtk.vtkMatrix4x4()
        parent.GetMatrixTransformToWorld(matrix)
        copy.ApplyTransformMatrix(matrix)
    else:
        transform = vtk.vtkGeneralTransform()
        parent.GetTransformToWorld(transform)
        copy.ApplyTransform(transform)
    return copy


def _store(node: Any, storage: Any, path: Path) -> Path:
    storage.SetScene(slicer.mrmlScene)
    storage.SetFileName(str(path))
    storage.SetUseCompression(False)  # compressing would hold up the window
    if not storage.WriteData(node):
        raise InputError(_("it is empty, or could not be written to the temporary folder."))
    return path


def _write_markup(node: Any, path: Path) -> None:
    """A curve goes as the points that Slicer draws, whichever kind of spline those come from."""
    is_drawn = node.IsA("vtkMRMLMarkupsCurveNode") and node.GetNumberOfControlPoints() > 1
    points_of = slicer.util.arrayFromMarkupsCurvePoints if is_drawn else slicer.util.arrayFromMarkupsControlPoints
    points_lps = points_of(node).reshape(-1, 3) * RAS_TO_LPS
    markup = {
        "type": "Curve" if is_drawn else "Fiducial",
        "coordinateSystem": "LPS",
        "controlPoints": [{"position": point} for point in points_lps.tolist()],
    }
    path.write_text(json.dumps({"markups": [markup]}), encoding="utf-8")
