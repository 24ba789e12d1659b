"""Pointing Slicer's views at what was shown."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from VirtualChimaeraLib.frontend import RAS_TO_LPS, Plane, Points

from . import nodes

_MARGIN = 1.12  # of a view, around what it frames
_USUAL_ASPECT = 1.4  # of a 3D view that is not on screen
_SCAN = "VirtualChimaera.Scan"  # the file that a volume came from, which a saved scene would forget
_SLICE_VIEWS = ("Red", "Green", "Yellow")
_BACKDROP = "no scan"  # Slicer writes this name in a corner of each slice view
_BACKDROP_STEP_MM = 2.0
_MOST_BACKDROP_VOXELS = 100  # along one axis


def frame(points_lps: Points, facing: Plane | None = None) -> None:
    """Fill the 3D views with these points. The cameras keep their directions, unless they are to face a plane."""
    for view in slicer.util.getNodesByClass("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
    for node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera = node.GetCamera()
        backwards = np.array(camera.GetViewPlaneNormal()) if facing is None else facing.towards_viewer * RAS_TO_LPS
        roughly_up = np.array(camera.GetViewUp()) if facing is None else facing.up * RAS_TO_LPS
        across = np.cross(roughly_up, backwards)
        across /= np.linalg.norm(across)
        axes = np.array([across, np.cross(backwards, across), backwards])
        _aim(node, points_lps * RAS_TO_LPS, axes)


def _aim(camera_node: Any, points_ras: Points, axes: Points) -> None:
    """`axes` has the picture's directions as rows: across, up, and towards the viewer."""
    seen = points_ras @ axes.T
    middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
    across, up, nearness = (seen - middle).T
    half_heights = _MARGIN * np.maximum(np.abs(up), np.abs(across) / _aspect_of(camera_node))
    camera = camera_node.GetCamera()
    distance = np.max(nearness + half_heights / np.tan(np.radians(camera.GetViewAngle() / 2)))
    focus = middle @ axes
    with slicer.util.NodeModify(camera_node):
        camera_node.SetFocalPoint(*focus)
        camera_node.SetPosition(*(focus + distance * axes[2]))
        camera_node.SetViewUp(*axes[1])
        camera_node.SetParallelScale(half_heights.max())
    camera_node.ResetClippingRange()


def _aspect_of(camera_node: Any) -> float:
    layout = slicer.app.layoutManager()  # there is none without a main window
    for index in range(layout.threeDViewCount if layout is not None else 0):
        widget = layout.threeDWidget(index)
        if widget.mrmlViewNode().GetLayoutName() == camera_node.GetLayoutName():
            return float(widget.threeDView().width / max(widget.threeDView().height, 1))
    return _USUAL_ASPECT


def centre_slices(points_lps: Points, focus_lps: Points | None) -> None:
    """Fill the slice views with these points. The slices pass through the focus, or else the points' centre."""
    points_ras = points_lps * RAS_TO_LPS
    centre_ras = points_ras.mean(axis=0)
    put_backdrop_behind(points_lps)
    span_mm = 2 * _MARGIN * np.quantile(np.linalg.norm(points_ras - centre_ras, axis=1), 0.99)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        width, height, _depth = view.GetDimensions()
        mm_per_pixel = span_mm / max(min(width, height), 1)
        view.SetFieldOfView(width * mm_per_pixel, height * mm_per_pixel, view.GetFieldOfView()[2])
        view.SetXYZOrigin(0, 0, 0)  # which undoes any panning
        view.JumpSliceByCentering(*centre_ras)
        if focus_lps is not None:
            view.JumpSliceByOffsetting(*(focus_lps * RAS_TO_LPS))


def turn_slices(planes: Sequence[Plane] | None) -> None:
    """Turn the red, green and yellow views to three planes, or back to their usual directions."""
    for index, name in enumerate(_SLICE_VIEWS):
        view = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")
        if view is None:
            continue
        if planes is None:
            view.SetOrientationToDefault()
            continue
        plane = planes[index]
        columns = np.array([plane.across, plane.up, plane.towards_viewer, plane.centre]) * RAS_TO_LPS
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), np.vstack([columns.T, [0, 0, 0, 1]]))
        view.UpdateMatrices()


def put_backdrop_behind(points_lps: Points) -> None:
    """A slice view takes its slider's range from a volume, so one that shows none gets a black one."""
    points_ras = points_lps * RAS_TO_LPS
    backdrop = nodes.kept("vtkMRMLScalarVolumeNode", _BACKDROP)
    low = points_ras.min(axis=0)
    extent_mm = points_ras.max(axis=0) - low
    step_mm = max(_BACKDROP_STEP_MM, extent_mm.max() / _MOST_BACKDROP_VOXELS)
    image = vtk.vtkImageData()
    image.SetDimensions(*(extent_mm // step_mm + 2).astype(int))
    image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    image.GetPointData().GetScalars().Fill(0)
    backdrop.SetAndObserveImageData(image)
    backdrop.SetOrigin(*low)
    backdrop.SetSpacing(step_mm, step_mm, step_mm)
    if backdrop.GetDisplayNode() is None:
        backdrop.CreateDefaultDisplayNodes()
        display = backdrop.GetDisplayNode()
        display.SetSaveWithScene(False)
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(0, 1)
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        if not layers.GetBackgroundVolumeID():
            layers.SetBackgroundVolumeID(backdrop.GetID())


def centre_of(volume: Any) -> list[float]:
    """The middle of a volume node, in LPS."""
    bounds = np.zeros(6)
    volume.GetRASBounds(bounds)
    centre_ras = bounds.reshape(3, 2).mean(axis=1)
    centre_lps: list[float] = (centre_ras * RAS_TO_LPS).tolist()
    return centre_lps


def scan_volume(scan: str) -> Any:
    """The volume that the scene has by that name or file, or else that file loaded, or else None."""
    volume = _loaded_volume(scan) if scan else None
    if volume is None and Path(scan).is_file():
        volume = slicer.modules.volumes.logic().AddArchetypeVolume(scan, Path(scan).name)
        if volume is not None:
            volume.SetAttribute(_SCAN, scan)
    return volume


def show_behind(volume: Any) -> None:
    """Put a volume behind the slice views, or none."""
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        layers.SetBackgroundVolumeID(volume.GetID() if volume else None)


def hide_scans(scans: set[str]) -> None:
    """Take any of these from behind the slice views. Another volume there is the user's choice."""
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        volume = slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
        if volume is not None and any(_is_scan(volume, scan) for scan in scans):
            layers.SetBackgroundVolumeID(None)


def _loaded_volume(scan: str) -> Any:
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return next((volume for volume in volumes if _is_scan(volume, scan)), None)


def _is_scan(volume: Any, scan: str) -> bool:
    storage = volume.GetStorageNode()
    is_its_file = bool(storage and Path(storage.GetFileName() or "") == Path(scan))
    return is_its_file or scan in (volume.GetName(), volume.GetAttribute(_SCAN))
