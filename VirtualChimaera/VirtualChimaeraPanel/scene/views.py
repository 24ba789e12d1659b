"""Pointing Slicer's views at what was shown."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from VirtualChimaeraLib.frontend import RAS_TO_LPS, Points


def look_at(points_lps: Points) -> None:
    """Centre the slice views and the 3D view on these points."""
    centre_ras = points_lps.mean(axis=0) * RAS_TO_LPS
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByCentering(*centre_ras)
    if slicer.app.layoutManager() is not None:  # there is none without a main window
        slicer.util.resetThreeDViews()


def centre_of(volume: Any) -> list[float]:
    """The middle of a volume node, in LPS."""
    bounds = np.zeros(6)
    volume.GetRASBounds(bounds)
    centre_ras = bounds.reshape(3, 2).mean(axis=1)
    centre_lps: list[float] = (centre_ras * RAS_TO_LPS).tolist()
    return centre_lps


def show_scan(scan: str) -> None:
    """Put a volume behind the slice views: one that the scene has by that name or file, or else that file."""
    volume = _loaded_volume(scan)
    if volume is None and Path(scan).is_file():
        volume = slicer.modules.volumes.logic().AddArchetypeVolume(scan, Path(scan).name)
    if volume is not None:
        slicer.util.setSliceViewerLayers(background=volume)


def _loaded_volume(scan: str) -> Any:
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        if volume.GetName() == scan:
            return volume
        storage = volume.GetStorageNode()
        if storage and Path(storage.GetFileName() or "") == Path(scan):
            return volume
    return None
