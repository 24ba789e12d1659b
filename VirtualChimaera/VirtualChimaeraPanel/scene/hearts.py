"""Hearts as model nodes: one folder a heart, one node a part. Browsing reuses them."""

from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk

from VirtualChimaeraLib.anatomy.description import Anatomy
from VirtualChimaeraLib.geometry.mesh import RegionMesh
from VirtualChimaeraLib.geometry.similarity import Similarity
from VirtualChimaeraLib.runtime.arrays import Array

from . import nodes

IN_PLACE = Similarity(np.eye(3), np.zeros((1, 3)))
UNCERTAINTY = "uncertainty_mm"
_COLOUR_MAP = "vtkMRMLColorTableNodeFileViridis.txt"
_CREASE_DEG = 50


def show_heart(
    slot: str, name: str, mesh: RegionMesh, anatomy: Anatomy, placement: Similarity, *, walls: bool, blood: bool
) -> list[Any]:
    """Show `mesh` in the folder `slot`, and return its model nodes."""
    existing, item = nodes.own_nodes(f"{slot}/"), nodes.folder(slot, name)
    transform = existing.pop(f"{slot}/placement", None)
    if transform is None:
        transform = nodes.add_node("vtkMRMLLinearTransformNode", f"{slot}/placement")
        transform.SetHideFromEditors(True)
    transform.SetName(f"{name} placement")
    transform.SetMatrixTransformToParent(nodes.to_ras_matrix(placement.matrix, placement.shift, from_lps=True))

    models, uncertainty = list[Any](), mesh.point_arrays.get(UNCERTAINTY)
    for piece, (regions, colour) in _pieces(anatomy, walls, blood).items():
        model = existing.pop(f"{slot}/{piece}", None) or _new_model(f"{slot}/{piece}", item, colour)
        triangles = mesh.boundary(regions)
        surface, normals = nodes.surface(mesh.points, triangles), vtk.vtkPolyDataNormals()
        if uncertainty is not None:
            values = numpy_to_vtk(uncertainty[np.unique(triangles)], deep=True)
            values.SetName(UNCERTAINTY)
            surface.GetPointData().AddArray(values)
        normals.SetInputData(surface)
        normals.SetFeatureAngle(_CREASE_DEG)
        normals.ConsistencyOff()
        normals.Update()
        model.SetAndObservePolyData(normals.GetOutput())
        model.SetName(f"{name} {piece}")
        model.SetAndObserveTransformNodeID(transform.GetID())
        if walls and not piece.endswith("blood"):
            _see_through(model, blood)
        _colour_by_uncertainty(model, uncertainty, legend=not models)
        models.append(model)
    for unused in existing.values():
        nodes.remove_node(unused)
    return models


def _pieces(anatomy: Anatomy, walls: bool, blood: bool) -> dict[str, tuple[list[str], list[float]]]:
    pieces = {}
    for part, colour in anatomy.colours.items():
        own = [region for region in anatomy.parts[part] if anatomy.part_of(region) == part]
        tissue, pools = ([region for region in own if (region in anatomy.pools) == wanted] for wanted in (False, True))
        if walls and tissue:
            pieces[part] = tissue, colour
        if blood and pools:
            pieces[f"{part} blood"] = pools, anatomy.shade_of(pools[0])
    return pieces


def _new_model(role: str, item: int, colour: list[float]) -> Any:
    model = nodes.add_node("vtkMRMLModelNode", role)
    nodes.put_in_folder(model, item)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(*colour)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)
    return model


def _see_through(wall: Any, wanted: bool) -> None:
    """Walls would hide the blood inside them. Only a change is applied, so the user's own opacity stays."""
    if (wall.GetAttribute("VirtualChimaera.SeeThrough") == "yes") != wanted:
        wall.SetAttribute("VirtualChimaera.SeeThrough", "yes" if wanted else "no")
        wall.GetDisplayNode().SetOpacity(0.3 if wanted else 1.0)


def _colour_by_uncertainty(model: Any, uncertainty: Array | None, *, legend: bool) -> None:
    display, colours = model.GetDisplayNode(), slicer.vtkSlicerColorLogic
    if uncertainty is not None:
        display.SetActiveScalar(UNCERTAINTY, vtk.vtkAssignAttribute.POINT_DATA)
        display.SetAndObserveColorNodeID(_COLOUR_MAP)
        display.SetScalarRangeFlag(display.UseManualScalarRange)  # one scale for all parts
        display.SetScalarRange(0, float(np.ceil(uncertainty.max())))
        if legend:
            colours.AddDefaultColorLegendDisplayNode(model).SetTitleText(_("Uncertainty, mm"))
    if uncertainty is not None or display.GetActiveScalarName() == UNCERTAINTY:
        display.SetScalarVisibility(uncertainty is not None)
    if shown_legend := colours.GetColorLegendDisplayNode(model):
        shown_legend.SetVisibility(uncertainty is not None)


def keep_only(slots: set[str]) -> None:
    """Remove the module's other folders from the scene."""
    for slot in {role.partition("/")[0] for role in nodes.own_nodes()} - slots:
        nodes.remove(slot)
