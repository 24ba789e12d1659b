"""Hearts as model nodes: one folder a heart, one node a part. Browsing reuses them."""

from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk

from VirtualChimaeraLib.frontend import Anatomy, RegionMesh, Similarity, Values

from . import nodes

IN_PLACE = Similarity(np.eye(3), np.zeros((1, 3)))
UNCERTAINTY = "uncertainty_mm"
_COLOUR_MAP = "vtkMRMLColorTableNodeFileViridis.txt"
_CREASE_DEG = 50  # a sharper edge is shaded as an edge
_OUTLINE_PIXELS = 2  # in the slice views
_SEE_THROUGH_OPACITY = 0.3
_SEE_THROUGH = "VirtualChimaera.SeeThrough"


class _Piece(NamedTuple):
    """What one model node shows: a part's tissue, or its blood."""

    name: str
    regions: list[str]
    colour: list[float]


def show_heart(
    slot: str, name: str, mesh: RegionMesh, anatomy: Anatomy, placement: Similarity, *, walls: bool, blood: bool
) -> list[Any]:
    """Show `mesh` in the folder `slot`, and return its model nodes."""
    spare = nodes.in_slot(slot)
    folder = nodes.folder(slot, name)

    role = f"{slot}/placement"
    transform = spare.pop(role, None) or _new_transform(role)
    transform.SetName(f"{name} placement")
    transform.SetMatrixTransformToParent(nodes.to_ras_matrix(placement.matrix, placement.shift, from_lps=True))

    uncertainty = mesh.point_arrays.get(UNCERTAINTY)
    models: list[Any] = []
    for piece in _pieces(anatomy, walls=walls, blood=blood):
        role = f"{slot}/{piece.name}"
        model = spare.pop(role, None) or _new_model(role, folder, piece.colour)
        model.SetAndObservePolyData(_shaded_surface(mesh, piece.regions, uncertainty))
        model.SetName(f"{name} {piece.name}")
        model.SetAndObserveTransformNodeID(transform.GetID())
        if walls and not piece.name.endswith("blood"):
            _see_through(model, wanted=blood)
        if uncertainty is None:
            _hide_uncertainty(model)
        else:
            _show_uncertainty(model, uncertainty, with_legend=not models)
        models.append(model)

    for node in spare.values():
        nodes.remove_node(node)
    return models


def keep_only(slots: set[str]) -> None:
    """Remove the module's other folders from the scene."""
    present = {role.partition("/")[0] for role in nodes.by_role()}
    for slot in present - slots:
        nodes.remove(slot)


def _pieces(anatomy: Anatomy, *, walls: bool, blood: bool) -> list[_Piece]:
    pieces = []
    for part, colour in anatomy.colours.items():
        # A region that two parts share is drawn with only one of them.
        regions = [region for region in anatomy.parts[part] if anatomy.part_of(region) == part]
        tissue = [region for region in regions if region not in anatomy.pools]
        pools = [region for region in regions if region in anatomy.pools]
        if walls and tissue:
            pieces.append(_Piece(part, tissue, colour))
        if blood and pools:
            pieces.append(_Piece(f"{part} blood", pools, anatomy.shade_of(pools[0])))
    return pieces


def _shaded_surface(mesh: RegionMesh, regions: list[str], uncertainty: Values | None) -> Any:
    triangles = mesh.boundary(regions)
    surface = nodes.surface(mesh.points, triangles)
    if uncertainty is not None:
        used_vertices = np.unique(triangles)
        values = numpy_to_vtk(uncertainty[used_vertices], deep=True)
        values.SetName(UNCERTAINTY)
        surface.GetPointData().AddArray(values)
    normals = vtk.vtkPolyDataNormals()
    normals.SetInputData(surface)
    normals.SetFeatureAngle(_CREASE_DEG)
    normals.ConsistencyOff()
    normals.Update()
    return normals.GetOutput()


def _new_transform(role: str) -> Any:
    transform = nodes.add_node("vtkMRMLLinearTransformNode", role)
    transform.SetHideFromEditors(True)
    return transform


def _new_model(role: str, folder: int, colour: list[float]) -> Any:
    model = nodes.add_node("vtkMRMLModelNode", role)
    nodes.put_in_folder(model, folder)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(*colour)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(_OUTLINE_PIXELS)
    return model


def _see_through(wall: Any, *, wanted: bool) -> None:
    """Walls would hide the blood inside them. Only a change is applied, so the user's own opacity stays."""
    is_see_through = wall.GetAttribute(_SEE_THROUGH) == "yes"
    if is_see_through != wanted:
        wall.SetAttribute(_SEE_THROUGH, "yes" if wanted else "no")
        wall.GetDisplayNode().SetOpacity(_SEE_THROUGH_OPACITY if wanted else 1.0)


def _show_uncertainty(model: Any, uncertainty: Values, *, with_legend: bool) -> None:
    display = model.GetDisplayNode()
    display.SetActiveScalar(UNCERTAINTY, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetAndObserveColorNodeID(_COLOUR_MAP)
    display.SetScalarRangeFlag(display.UseManualScalarRange)  # one scale for all parts
    display.SetScalarRange(0, float(np.ceil(uncertainty.max())))
    if with_legend:
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
        legend.SetTitleText(_("Uncertainty, mm"))
    display.SetScalarVisibility(True)
    _set_legend_visible(model, visible=True)


def _hide_uncertainty(model: Any) -> None:
    display = model.GetDisplayNode()
    if display.GetActiveScalarName() == UNCERTAINTY:  # any other colouring is the user's
        display.SetScalarVisibility(False)
    _set_legend_visible(model, visible=False)


def _set_legend_visible(model: Any, *, visible: bool) -> None:
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model):
        legend.SetVisibility(visible)
