"""Pointing Slicer's views at what was shown."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from VirtualChimaeraLib.geometry.grid import RAS_TO_LPS
from VirtualChimaeraLib.runtime.arrays import Array


def look_at(points_lps: Array) -> None:
    """Centre the slice views and the 3D view on these points."""
    centre = points_lps.mean(axis=0) * RAS_TO_LPS
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByCentering(*centre)
    if slicer.app.layoutManager() is not None:  # there is none without a main window
        slicer.util.resetThreeDViews()


def centre_of(volume: Any) -> Array:
    bounds = np.zeros(6)
    volume.GetRASBounds(bounds)
    return bounds.reshape(3, 2).mean(axis=1) * RAS_TO_LPS


def show_scan(scan: str) -> None:
    """Put a volume behind the slice views: one that the scene has by that name or file, or else that file."""
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        storage = volume.GetStorageNode()
        if scan == volume.GetName() or (storage and Path(storage.GetFileName() or "") == Path(scan)):
            break
    else:
        volume = (
            slicer.modules.volumes.logic().AddArchetypeVolume(scan, Path(scan).name) if Path(scan).is_file() else None
        )
    if volume is not None:
        slicer.util.setSliceViewerLayers(background=volume)
