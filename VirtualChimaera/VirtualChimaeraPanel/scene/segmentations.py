"""Hearts and subjects' inputs as segmentation nodes."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from VirtualChimaeraLib.frontend import Anatomy, Outline, Points, RegionMesh, region_words, terminology_entry

from . import nodes

CLOSED_SURFACE = "Closed surface"
BINARY_LABELMAP = "Binary labelmap"
_CONVERTED = "VirtualChimaera.Converted"
_BLOOD_WHITENESS = 0.65
_MASK_OPACITY = 0.35  # in the slice views, where the scan must show through

# Each point of a contour is drawn as a small yellow octahedron.
_DOT_RADIUS_MM = 0.7
_DOT_COLOUR = (1.0, 0.9, 0.2)
_DOT_CORNERS = np.concatenate([np.eye(3), -np.eye(3)]) * _DOT_RADIUS_MM
_DOT_FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])


def segmentation_of(mesh: RegionMesh, anatomy: Anatomy, name: str, reference: Any = None) -> Any:
    """A node of the user's own, with a segment for each region. Editing it uses the voxels of `reference`."""
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(name))
    node.SetAttribute(_CONVERTED, "yes")
    node.CreateDefaultDisplayNodes()
    node.GetSegmentation().SetSourceRepresentationName(CLOSED_SURFACE)
    if reference is not None:
        node.SetReferenceImageGeometryParameterFromVolumeNode(reference)
    for region in mesh.regions[1:]:  # the first is the outside
        surface = nodes.surface(mesh.points, mesh.boundary([region]))
        _add_segment(node, region, anatomy.shade_of(region), CLOSED_SURFACE, surface)
    return node


def hide_others(subject_ids: set[str]) -> None:
    """Hide the segmentations that would lie in the module's hearts: converted ones, and the sources of its subjects."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if node.GetAttribute(_CONVERTED) or node.GetName() in subject_ids:
            node.SetDisplayVisibility(False)


def is_shown(slot: str, name: str) -> bool:
    return any(node.GetName() == name for node in nodes.in_slot(slot).values())


def show_outline(slot: str, name: str, outline: Outline, anatomy: Anatomy) -> None:
    """Show a subject's input in the folder `slot`: masks as a segmentation, contours as dots."""
    nodes.remove(slot)
    if outline.grid is not None:
        node = _new_outline_node("vtkMRMLSegmentationNode", slot, name)
        _add_masks(node, outline, anatomy)
    elif len(outline.points):
        node = _new_outline_node("vtkMRMLModelNode", slot, name)
        _add_dots(node, outline.points)


def _new_outline_node(class_name: str, slot: str, name: str) -> Any:
    node = nodes.add_node(class_name, f"{slot}/outline")
    node.SetName(name)
    nodes.put_in_folder(node, nodes.folder(slot, name))
    node.CreateDefaultDisplayNodes()
    return node


def _add_masks(node: Any, outline: Outline, anatomy: Anatomy) -> None:
    grid = outline.grid
    assert grid is not None
    display = node.GetDisplayNode()
    display.SetVisibility2DOutline(False)  # the outlines are the fit's
    display.SetOpacity2DFill(_MASK_OPACITY)
    # VTK lists an image's axes in the opposite order to numpy.
    voxel_to_ras = nodes.to_ras_matrix(grid.steps[::-1], grid.origin, from_lps=False)
    for structure, mask in outline.masks.items():
        voxels = numpy_to_vtk(mask.ravel().view(np.uint8), deep=True, array_type=vtk.VTK_UNSIGNED_CHAR)
        image = slicer.vtkOrientedImageData()
        image.SetDimensions(mask.shape[::-1])
        image.SetImageToWorldMatrix(voxel_to_ras)
        image.GetPointData().SetScalars(voxels)
        first_region = structure.split("+")[0]
        _add_segment(node, structure, _label_colour(first_region, anatomy), BINARY_LABELMAP, image)


def _label_colour(region: str, anatomy: Anatomy) -> list[float]:
    """Blood is much paler than its wall, as the two lie side by side."""
    whiteness = _BLOOD_WHITENESS if region in anatomy.pools else 0
    return [whiteness + (1 - whiteness) * value for value in anatomy.colour_of(region)]


def _add_dots(node: Any, points: Points) -> None:
    corners = points[:, None] + _DOT_CORNERS  # (N, 6, 3)
    first_corners = len(_DOT_CORNERS) * np.arange(len(points))
    triangles = _DOT_FACES + first_corners[:, None, None]  # (N, 8, 3)
    node.SetAndObservePolyData(nodes.surface(corners.reshape(-1, 3), triangles.reshape(-1, 3)))
    display = node.GetDisplayNode()
    display.SetColor(*_DOT_COLOUR)
    display.SetVisibility2D(True)


def _add_segment(node: Any, structure: str, colour: list[float], kind: str, representation: Any) -> None:
    segment = slicer.vtkSegment()
    segment.SetName(region_words(structure))
    if entry := terminology_entry(structure.split("+")[0]):
        segment.SetTag(segment.GetTerminologyEntryTagName(), entry)
    segment.SetColor(*colour)
    segment.AddRepresentation(kind, representation)
    node.GetSegmentation().AddSegment(segment, structure)  # the second is its id
