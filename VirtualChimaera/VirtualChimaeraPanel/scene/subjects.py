"""Nodes as subjects: which belong together, and what they outline."""

from collections.abc import Sequence
from typing import Any

import vtk
from slicer.i18n import tr as _

from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.frontend import Label, segment_label

from . import nodes

_WHOLE_SUBJECTS = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
_PARTS = ("vtkMRMLModelNode", "vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsFiducialNode")
NODE_TYPES = (*_WHOLE_SUBJECTS, *_PARTS)


def segments_of(node: Any) -> list[Any]:
    segmentation = node.GetSegmentation()
    return [segmentation.GetNthSegment(index) for index in range(segmentation.GetNumberOfSegments())]


def labels_of(node: Any) -> list[Label]:
    """What a node outlines. A label map's values are only known once it has been read."""
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        return []
    if not node.IsA("vtkMRMLSegmentationNode"):
        return [Label(names=(node.GetName(),), value=None, size=node.GetNodeTagName())]
    labels = []
    for segment in segments_of(node):
        terminology_entry = vtk.reference("")
        segment.GetTag("TerminologyEntry", terminology_entry)
        labels.append(segment_label(segment.GetName(), str(terminology_entry)))
    return labels


def labels_of_all(chosen: Sequence[Any]) -> list[Label]:
    labels = []
    for node in chosen:
        labels += labels_of(node)
    return labels


def grouped(chosen: Sequence[Any]) -> dict[str, list[Any]]:
    """By subject id. A segmentation is a subject; models and curves are parts of the subject that their folder is."""
    subjects: dict[str, list[Any]] = {}
    for node in chosen:
        if not _is_any(node, NODE_TYPES):
            raise InputError(_("{name} is not a segmentation, label map, model or curve.").format(name=node.GetName()))
        subject_id = _subject_id_of(node)
        members = subjects.setdefault(subject_id, [])
        if members and (_is_whole_subject(node) or _is_whole_subject(members[0])):
            raise InputError(_("Two subjects are named {name}. Rename one.").format(name=subject_id))
        members.append(node)
    return subjects


def scan_names(chosen: Sequence[Any]) -> dict[str, str]:
    """By subject id, the name of the volume that its segmentation was drawn on, if the scene has that volume."""
    names = {}
    for subject_id, members in grouped(chosen).items():
        if scan := members[0].GetNodeReference("referenceImageGeometryRef"):
            names[subject_id] = scan.GetName()
    return names


def _subject_id_of(node: Any) -> str:
    if _is_whole_subject(node):
        return str(node.GetName())
    folder = nodes.folder_of(node)
    if folder == nodes.NO_ITEM:
        return "scene"
    return str(nodes.hierarchy().GetItemName(folder))


def _is_whole_subject(node: Any) -> bool:
    return _is_any(node, _WHOLE_SUBJECTS)


def _is_any(node: Any, class_names: Sequence[str]) -> bool:
    return any(node.IsA(class_name) for class_name in class_names)
