"""Slicer markups files (.mrk.json): curves and point lists."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..geometry.grid import RAS_TO_LPS
from ..runtime.arrays import Points
from ..runtime.errors import InputError
from ..runtime.tables import read_text

_IS_OUTLINE = {
    "Curve": True,
    "ClosedCurve": True,
    "Fiducial": True,
    "Line": False,
    "Angle": False,
    "Plane": False,
    "ROI": False,
}
_POINTS_PER_SEGMENT = 10  # as Slicer draws it
_LEAST_SEGMENTS = 30  # a curve with fewer is sampled more finely
_FARTHEST_MM = 1e9  # a coordinate beyond this is damage
_MM_PER_UNIT = {"mm": 1.0, "um": 1e-3, "cm": 10.0, "m": 1e3}
_TO_LPS = {"LPS": 1, "RAS": RAS_TO_LPS}


class Markup(NamedTuple):
    name: str  # usually empty
    kind: str  # Slicer's type, such as "ClosedCurve"
    points: Points  # in LPS millimetres


def read_markups(path: Path) -> list[Markup]:
    """The markups that outline something. A curve has many points along the line through its control points."""
    text = read_text(path)
    try:
        markups = [_markup_of(entry) for entry in json.loads(text)["markups"]]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError("it is not a Slicer markups file. Save the curve again as .mrk.json.") from error
    return [_resampled(markup) for markup in markups if len(markup.points)]


def _resampled(markup: Markup) -> Markup:
    if markup.kind == "Fiducial":  # loose points, in no order
        return markup
    return markup._replace(points=_spline_through(markup.points, closed=markup.kind == "ClosedCurve"))


def _spline_through(control_points: Points, *, closed: bool) -> Points:
    """The curve that Slicer draws: a cubic spline that takes one step of its parameter from each point to the next."""
    from scipy.interpolate import CubicSpline

    if len(control_points) < 2:
        return control_points
    knots = np.vstack([control_points, control_points[:1]]) if closed else control_points
    segment_count = len(knots) - 1
    spline = CubicSpline(np.arange(len(knots)), knots, bc_type="periodic" if closed else "clamped")
    points_per_segment = _POINTS_PER_SEGMENT * max(_LEAST_SEGMENTS // segment_count, 1)
    return np.asarray(spline(np.linspace(0, segment_count, segment_count * points_per_segment + 1)))


def _markup_of(entry: Mapping[str, Any]) -> Markup:
    name = str(entry.get("name", ""))
    kind = entry["type"]
    points = _control_points(entry) if _IS_OUTLINE[kind] else np.zeros((0, 3))
    return Markup(name, kind, points)


def _control_points(entry: Mapping[str, Any]) -> Points:
    positions = []
    for point in entry.get("controlPoints", []):
        if point.get("positionStatus", "defined") == "defined":
            positions.append(point["position"])
    units = entry.get("coordinateUnits", "mm")  # a name, or a code whose first item is that name
    unit_name = units if isinstance(units, str) else units[0]
    points = np.array(positions, float).reshape(len(positions), 3)
    points *= _MM_PER_UNIT[unit_name]
    points *= _TO_LPS[entry.get("coordinateSystem", "LPS")]
    if not (np.abs(points) < _FARTHEST_MM).all():
        raise ValueError("not positions")
    return points
