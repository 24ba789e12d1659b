"""Nodes as subjects: what they outline, and the files that a worker reads in their place."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from VirtualChimaeraLib.geometry.grid import RAS_TO_LPS
from VirtualChimaeraLib.inputs.schemes import Label, Scheme, name_of, terminology_in
from VirtualChimaeraLib.runtime.errors import InputError, blaming
from VirtualChimaeraLib.runtime.files import file_stem

from . import nodes
from .segmentations import BINARY_LABELMAP, CLOSED_SURFACE

_WHOLE_SUBJECTS = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
_PARTS = ("vtkMRMLModelNode", "vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsFiducialNode")
NODE_TYPES = (*_WHOLE_SUBJECTS, *_PARTS)


def _segments(node: Any) -> list[Any]:
    segmentation = node.GetSegmentation()
    return [segmentation.GetNthSegment(index) for index in range(segmentation.GetNumberOfSegments())]


def labels_of(node: Any) -> list[Label]:
    """What a node outlines. A label map's values are only known once it has been read."""
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        return []
    if not node.IsA("vtkMRMLSegmentationNode"):
        return [Label((node.GetName(),), None, node.GetNodeTagName())]
    labels = []
    for segment in _segments(node):
        entry = vtk.reference("")
        segment.GetTag("TerminologyEntry", entry)
        labels.append(Label((segment.GetName(), terminology_in(f"TerminologyEntry:{entry}")), None, "segment"))
    return labels


def grouped(chosen: Sequence[Any]) -> dict[str, list[Any]]:
    """By subject id. A segmentation is a subject; models and curves are parts of the subject that their folder is."""
    subjects = defaultdict[str, list[Any]](list)
    for node in chosen:
        if not any(node.IsA(kind) for kind in NODE_TYPES):
            raise InputError(_("{name} is not a segmentation, label map, model or curve.").format(name=node.GetName()))
        whole, item = any(node.IsA(kind) for kind in _WHOLE_SUBJECTS), nodes.folder_of(node)
        name = node.GetName() if whole else nodes.hierarchy().GetItemName(item) if item else "scene"
        if subjects[name] and (whole or any(subjects[name][0].IsA(kind) for kind in _WHOLE_SUBJECTS)):
            raise InputError(_("Two subjects are named {name}. Rename one.").format(name=name))
        subjects[name].append(node)
    return subjects


def scan_of(node: Any) -> Any:
    """The volume that a segmentation was drawn on, if the scene has it."""
    return node.GetNodeReference("referenceImageGeometryRef")


def write_subjects(subjects: dict[str, list[Any]], scheme: Scheme, folder: Path) -> Path:
    """Write the nodes as they lie in the scene, transforms included, and return a manifest of them."""
    manifest = folder / "subjects.csv"
    with manifest.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "file"])
        for name, own in subjects.items():
            with blaming(name):
                rows.writerow([name, _write_subject(own, scheme, folder / file_stem(name))])
    return manifest


def _write_subject(own: list[Any], scheme: Scheme, folder: Path) -> Path:
    folder.mkdir()
    copies = [_in_world(node) for node in own]
    first = copies[0]
    if first.IsA("vtkMRMLLabelMapVolumeNode"):
        return _store(first, slicer.vtkMRMLVolumeArchetypeStorageNode(), folder / "labels.nrrd")
    if _has_voxels(first):
        return _store(first, slicer.vtkMRMLSegmentationStorageNode(), folder / "labels.seg.nrrd")
    structures = scheme.resolve([label for node in own for label in labels_of(node)])
    if first.IsA("vtkMRMLSegmentationNode"):
        first.CreateClosedSurfaceRepresentation()
        pieces = [segment.GetRepresentation(CLOSED_SURFACE) for segment in _segments(first)]
    else:
        pieces = [node.GetPolyData() if node.IsA("vtkMRMLModelNode") else node for node in copies]
    surfaces = defaultdict[str, Any](vtk.vtkAppendPolyData)
    for index, (structure, piece) in enumerate(zip(structures, pieces, strict=True)):
        if structure and piece is not None and piece.IsA("vtkPolyData"):
            surfaces[name_of(structure)].AddInputData(piece)
        elif structure and piece is not None:
            _write_markup(piece, folder / f"{name_of(structure)}_{index}.mrk.json")
    for name, joined in surfaces.items():
        joined.Update()
        model = slicer.vtkMRMLModelNode()
        model.SetAndObservePolyData(joined.GetOutput())
        _store(model, slicer.vtkMRMLModelStorageNode(), folder / f"{name}.vtp")
    return folder


def _has_voxels(node: Any) -> bool:
    return bool(
        node.IsA("vtkMRMLSegmentationNode") and node.GetSegmentation().GetSourceRepresentationName() == BINARY_LABELMAP
    )


def _in_world(node: Any) -> Any:
    """The node itself, or a copy with its transforms applied."""
    if node.GetParentTransformNode() is None:
        return node
    copy, to_world = node.NewInstance(), vtk.vtkGeneralTransform()
    copy.CopyContent(node)
    node.GetParentTransformNode().GetTransformToWorld(to_world)
    if node.GetParentTransformNode().IsTransformToWorldLinear():
        matrix = vtk.vtkMatrix4x4()
        node.GetParentTransformNode().GetMatrixTransformToWorld(matrix)
        copy.ApplyTransformMatrix(matrix)
    else:
        copy.ApplyTransform(to_world)
    return copy


def _store(node: Any, storage: Any, path: Path) -> Path:
    storage.SetScene(slicer.mrmlScene)
    storage.SetFileName(str(path))
    storage.SetUseCompression(False)  # compressing would hold up the window
    if not storage.WriteData(node):
        raise InputError(_("it is empty, or could not be written to the temporary folder."))
    return path


def _write_markup(node: Any, path: Path) -> None:
    kind = (
        "ClosedCurve"
        if node.IsA("vtkMRMLMarkupsClosedCurveNode")
        else "Curve"
        if node.IsA("vtkMRMLMarkupsCurveNode")
        else "Fiducial"
    )
    points = slicer.util.arrayFromMarkupsControlPoints(node).reshape(-1, 3) * RAS_TO_LPS
    markup = {
        "type": kind,
        "coordinateSystem": "LPS",
        "controlPoints": [{"position": point} for point in points.tolist()],
    }
    path.write_text(json.dumps({"markups": [markup]}), encoding="utf-8")
