"""A report's main figures as Slicer plots."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import QUANTILES, Values

_COLOURS = (
    (0.8, 0.27, 0.25),  # red
    (0.27, 0.49, 0.76),  # blue
    (0.9, 0.6, 0.2),  # orange
    (0.33, 0.68, 0.56),  # green
)
_X_COLUMN = "percentile"


class _Curve(NamedTuple):
    name: str
    quantiles: Values
    colour: tuple[float, float, float]
    is_virtual: bool


def show_distributions(measurements: Mapping[str, Any], names: Sequence[str]) -> Any:
    """Plot each measurement's quantiles, solid for the cohort and dashed for the subjects. Returns the chart node."""
    curves = _curves(measurements, names)
    table = _table_of(curves)
    chart = _add_named("vtkMRMLPlotChartNode", "Cohort against subjects")
    chart.SetXAxisTitle(_("Percentile"))
    chart.SetYAxisTitle(_("Volume, ml"))
    for curve in curves:
        series = _series_of(curve, table)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    slicer.modules.plots.logic().ShowChartInLayout(chart)
    return chart


def _curves(measurements: Mapping[str, Any], names: Sequence[str]) -> list[_Curve]:
    curves = []
    for index, name in enumerate(names):
        colour = _COLOURS[index % len(_COLOURS)]
        for kind in ("virtual", "real"):
            if kind in measurements[name]:
                quantiles = np.array(measurements[name][kind]["quantiles"])
                curves.append(_Curve(f"{name} {kind}", quantiles, colour, is_virtual=kind == "virtual"))
    return curves


def _table_of(curves: list[_Curve]) -> Any:
    columns = {_X_COLUMN: 100 * np.array(QUANTILES)}
    for curve in curves:
        columns[curve.name] = curve.quantiles
    table = _add_named("vtkMRMLTableNode", "Cohort quantiles")
    slicer.util.updateTableFromArray(table, list(columns.values()), list(columns))
    return table


def _series_of(curve: _Curve, table: Any) -> Any:
    series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", curve.name)
    series.SetPlotType(series.PlotTypeScatter)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetXColumnName(_X_COLUMN)
    series.SetYColumnName(curve.name)
    series.SetColor(*curve.colour)
    series.SetLineStyle(series.LineStyleSolid if curve.is_virtual else series.LineStyleDash)
    return series


def _add_named(class_name: str, name: str) -> Any:
    scene = slicer.mrmlScene
    return scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name))
