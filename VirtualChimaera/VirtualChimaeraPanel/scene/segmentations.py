"""Hearts and subjects' inputs as segmentation nodes."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from VirtualChimaeraLib.anatomy.description import Anatomy
from VirtualChimaeraLib.geometry.mesh import RegionMesh
from VirtualChimaeraLib.store.stored_fit import Outline

from . import nodes

CLOSED_SURFACE, BINARY_LABELMAP = "Closed surface", "Binary labelmap"
_DOT_MM = 0.7
_DOT_CORNERS = np.concatenate([np.eye(3), -np.eye(3)]) * _DOT_MM
_DOT_FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])


def _add_segment(node: Any, name: str, colour: list[float], kind: str, representation: Any) -> None:
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(*colour)
    segment.AddRepresentation(kind, representation)
    node.GetSegmentation().AddSegment(segment)


def segmentation_of(mesh: RegionMesh, anatomy: Anatomy, name: str, reference: Any = None) -> Any:
    """A node of the user's own, with a segment for each region. Editing it uses the voxels of `reference`."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    node.GetSegmentation().SetSourceRepresentationName(CLOSED_SURFACE)
    if reference is not None:
        node.SetReferenceImageGeometryParameterFromVolumeNode(reference)
    for region in mesh.regions[1:]:
        _add_segment(
            node, region, anatomy.shade_of(region), CLOSED_SURFACE, nodes.surface(mesh.points, mesh.boundary([region]))
        )
    return node


def is_shown(slot: str, name: str) -> bool:
    return any(node.GetName() == name for node in nodes.own_nodes(f"{slot}/").values())


def show_outline(slot: str, name: str, outline: Outline, anatomy: Anatomy) -> Any:
    """Show a subject's input in the folder `slot`: masks as a segmentation, contours as dots."""
    nodes.remove(slot)
    if outline.grid is None and not len(outline.points):
        return None
    node = nodes.add_node("vtkMRMLSegmentationNode" if outline.grid else "vtkMRMLModelNode", f"{slot}/outline")
    node.SetName(name)
    nodes.put_in_folder(node, nodes.folder(slot, name))
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    if outline.grid is None:
        triangles = _DOT_FACES + len(_DOT_CORNERS) * np.arange(len(outline.points))[:, None, None]
        node.SetAndObservePolyData(
            nodes.surface((outline.points[:, None] + _DOT_CORNERS).reshape(-1, 3), triangles.reshape(-1, 3))
        )
        display.SetColor(1.0, 0.9, 0.2)
        display.SetVisibility2D(True)
        return node
    display.SetVisibility2DOutline(False)  # the outlines are the fit's
    display.SetOpacity2DFill(0.35)
    for structure, mask in outline.masks.items():
        image = slicer.vtkOrientedImageData()
        image.SetDimensions(mask.shape[::-1])
        image.SetImageToWorldMatrix(nodes.to_ras_matrix(outline.grid.steps[::-1], outline.grid.origin, from_lps=False))
        image.GetPointData().SetScalars(numpy_to_vtk(mask.ravel().view(np.uint8), True, vtk.VTK_UNSIGNED_CHAR))
        _add_segment(node, structure, anatomy.colour_of(structure.split("+")[0]), BINARY_LABELMAP, image)
    return node
