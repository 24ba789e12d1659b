"""Hearts as model nodes: one folder a heart, one node a part. Browsing reuses them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk

from VirtualChimaeraLib.frontend import Anatomy, RegionMesh, Similarity, Values, region_words

from . import nodes

IN_PLACE = Similarity(np.eye(3), np.zeros((1, 3)))
UNCERTAINTY = "uncertainty_mm"
_COLOUR_MAP = "vtkMRMLColorTableNodeFileViridis.txt"
_OUTLINE_PIXELS = 2  # in the slice views
_SEE_THROUGH_OPACITY = 0.3  # of a wall around blood
_FAINT_OPACITY = 0.2  # of a part that a subject did not show
_FAINT_OUTLINE_OPACITY = 0.35
_GIVEN_OPACITY = "VirtualChimaera.Opacity"
_LEGEND_SIZE = (0.07, 0.3)  # as shares of the view; Slicer sizes the text to suit
_LEGEND_LABELS = 3


@dataclass(frozen=True, eq=False)
class ShownHeart:
    slot: str  # its folder
    name: str
    mesh: RegionMesh
    anatomy: Anatomy
    placement: Similarity = IN_PLACE
    guessed_parts: Collection[str] = ()

    @property
    def placed(self) -> RegionMesh:
        moved = self.mesh.moved_to(self.placement(self.mesh.points))
        is_mirrored = np.linalg.det(self.placement.matrix) < 0
        return moved.turned_inside_out() if is_mirrored else moved


class _Piece(NamedTuple):
    """What one model node shows: a part's tissue, or its blood."""

    part: str
    is_blood: bool
    regions: list[str]
    colour: list[float]

    @property
    def name(self) -> str:
        return f"{self.part}_blood" if self.is_blood else self.part


def show_heart(heart: ShownHeart, *, walls: bool, blood: bool, is_first: bool) -> list[Any]:
    """Show a heart in its folder, and return its model nodes. Only the first on view is in the slice views."""
    heart = _with_mirror_applied(heart)
    slot = heart.slot
    spare = nodes.in_slot(slot)
    folder = nodes.folder(slot, heart.name)

    role = f"{slot}/placement"
    transform = spare.get(role) or nodes.add_node("vtkMRMLLinearTransformNode", role, is_hidden=True)
    transform.SetName(role)
    placement = heart.placement
    matrix = nodes.to_ras_matrix(placement.matrix, placement.shift, from_lps=True)
    if not np.array_equal(slicer.util.arrayFromVTKMatrix(matrix), slicer.util.arrayFromTransformMatrix(transform)):
        transform.SetMatrixTransformToParent(matrix)  # which makes every view cut every part again

    uncertainty = heart.mesh.point_arrays.get(UNCERTAINTY)
    models: list[Any] = []
    for piece in _pieces(heart.anatomy, walls=walls, blood=blood):
        role = f"{slot}/{piece.name}"
        model = spare.pop(role, None) or _new_model(role, folder, piece.colour, in_slices=is_first)
        with slicer.util.NodeModify(model):
            model.SetAndObservePolyData(_shaded_surface(heart.mesh, piece.regions, uncertainty))
            model.SetName(f"{heart.name}: {region_words(piece.name)}")
            model.SetAndObserveTransformNodeID(transform.GetID())
        _fade(model, is_guessed=piece.part in heart.guessed_parts, hides_blood=blood and not piece.is_blood)
        if uncertainty is None:
            _hide_uncertainty(model)
        else:
            _show_uncertainty(model, uncertainty, with_legend=is_first and not models)
        models.append(model)

    for node in spare.values():
        if node.IsA("vtkMRMLModelNode"):
            nodes.remove_node(node)
    return models


def _with_mirror_applied(heart: ShownHeart) -> ShownHeart:
    """Slicer draws a model black under a transform that mirrors, so the mesh is mirrored instead."""
    if np.linalg.det(heart.placement.matrix) > 0:
        return heart
    return replace(heart, mesh=heart.placed, placement=IN_PLACE)


def keep_only(slots: set[str]) -> None:
    """Remove the module's other folders from the scene."""
    present = {role.partition("/")[0] for role in nodes.by_role() if "/" in role}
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
            pieces.append(_Piece(part, is_blood=False, regions=tissue, colour=colour))
        if blood and pools:
            pieces.append(_Piece(part, is_blood=True, regions=pools, colour=anatomy.shade_of(pools[0])))
    return pieces


def _shaded_surface(mesh: RegionMesh, regions: list[str], uncertainty: Values | None) -> Any:
    triangles = mesh.boundary(regions)
    surface = nodes.surface(mesh.points, triangles)
    if uncertainty is not None:
        used_vertices = np.unique(triangles)
        values = numpy_to_vtk(uncertainty[used_vertices], deep=True)
        values.SetName(UNCERTAINTY)
        surface.GetPointData().AddArray(values)
    # Splitting the creases would be slower, and Slicer would then cap a cut heart's cavities too.
    normals = vtk.vtkTriangleMeshPointNormals()
    normals.SetInputData(surface)
    normals.Update()
    return normals.GetOutput()


def _new_model(role: str, folder: int, colour: list[float], *, in_slices: bool) -> Any:
    model = nodes.add_node("vtkMRMLModelNode", role)
    nodes.put_in_folder(model, folder)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(*colour)
    display.SetVisibility2D(in_slices)
    display.SetSliceIntersectionThickness(_OUTLINE_PIXELS)
    return model


def _fade(model: Any, *, is_guessed: bool, hides_blood: bool) -> None:
    """Only a change is applied, so the user's own opacity stays."""
    opacity = min(_FAINT_OPACITY if is_guessed else 1.0, _SEE_THROUGH_OPACITY if hides_blood else 1.0)
    if float(model.GetAttribute(_GIVEN_OPACITY) or 1) != opacity:
        model.SetAttribute(_GIVEN_OPACITY, str(opacity))
        model.GetDisplayNode().SetOpacity(opacity)
        model.GetDisplayNode().SetSliceIntersectionOpacity(_FAINT_OUTLINE_OPACITY if is_guessed else 1.0)


def _show_uncertainty(model: Any, uncertainty: Values, *, with_legend: bool) -> None:
    display = model.GetDisplayNode()
    display.SetActiveScalar(UNCERTAINTY, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetAndObserveColorNodeID(_COLOUR_MAP)
    display.SetScalarRangeFlag(display.UseManualScalarRange)  # one scale for all parts
    display.SetScalarRange(0, float(np.ceil(uncertainty.max())))
    if with_legend:
        _add_legend(model)
    display.SetScalarVisibility(True)
    _set_legend_visible(model, visible=with_legend)


def _add_legend(model: Any) -> None:
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    legend.SetTitleText(_("Uncertainty\n(mm)"))
    legend.SetSize(*_LEGEND_SIZE)
    legend.SetNumberOfLabels(_LEGEND_LABELS)
    legend.SetLabelFormat("%.2g")
    legend.SetVisibility2D(False)


def _hide_uncertainty(model: Any) -> None:
    display = model.GetDisplayNode()
    if display.GetActiveScalarName() == UNCERTAINTY:  # any other colouring is the user's
        display.SetScalarVisibility(False)
    _set_legend_visible(model, visible=False)


def _set_legend_visible(model: Any, *, visible: bool) -> None:
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model):
        legend.SetVisibility(visible)
