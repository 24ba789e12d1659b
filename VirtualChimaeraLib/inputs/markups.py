"""Slicer markups files (.mrk.json): curves and point lists."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.grid import RAS_TO_LPS
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.tables import read_text
from .contours import resampled_outline

_OUTLINES = dict.fromkeys(("Curve", "ClosedCurve", "Fiducial"), True) | dict.fromkeys(
    ("Line", "Angle", "Plane", "ROI"), False
)
_FARTHEST_MM = 1e9
_UNITS_MM = {"mm": 1.0, "um": 1e-3, "cm": 10.0, "m": 1e3}


def read_markups(path: Path) -> list[tuple[str, Array]]:
    """Each markup's own name, which is usually empty, and its points in LPS millimetres."""
    text = read_text(path)
    try:
        markups = [(str(own.get("name", "")), own["type"], _points_of(own)) for own in json.loads(text)["markups"]]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError("it is not a Slicer markups file. Save the curve again as .mrk.json.") from error
    return [
        (name, points if kind == "Fiducial" else resampled_outline(points, closed=kind == "ClosedCurve", smooth=True))
        for name, kind, points in markups
        if len(points)
    ]


def _points_of(markup: Mapping[str, Any]) -> Array:
    if not _OUTLINES[markup["type"]]:
        return np.zeros((0, 3))
    placed = [
        point["position"]
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined"
    ]
    units = markup.get("coordinateUnits", "mm")  # a name, or a code whose first item is that name
    points = np.array(placed, float).reshape(len(placed), 3) * _UNITS_MM[units if isinstance(units, str) else units[0]]
    points *= {"LPS": 1, "RAS": RAS_TO_LPS}[markup.get("coordinateSystem", "LPS")]
    if not (np.abs(points) < _FARTHEST_MM).all():
        raise ValueError("not positions")
    return points
