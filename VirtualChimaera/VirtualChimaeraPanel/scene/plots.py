"""A report's main figures as Slicer plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from VirtualChimaeraLib.evaluation import QUANTILES

_COLOURS = ((0.8, 0.27, 0.25), (0.27, 0.49, 0.76), (0.9, 0.6, 0.2), (0.33, 0.68, 0.56))


def show_distributions(measurements: Mapping[str, Any], names: Sequence[str]) -> Any:
    """Each measurement's quantiles: solid for the cohort, dashed for the subjects. Returns the chart node."""
    scene = slicer.mrmlScene
    curves = [(name, kind) for name in names for kind in ("virtual", "real") if kind in measurements[name]]
    columns = ["percentile", *(f"{name} {kind}" for name, kind in curves)]
    table = scene.AddNewNodeByClass("vtkMRMLTableNode", scene.GenerateUniqueName("Cohort quantiles"))
    values = [100 * np.array(QUANTILES), *(np.array(measurements[name][kind]["quantiles"]) for name, kind in curves)]
    slicer.util.updateTableFromArray(table, values, columns)
    chart = scene.AddNewNodeByClass("vtkMRMLPlotChartNode", scene.GenerateUniqueName("Cohort against subjects"))
    chart.SetXAxisTitle(_("Percentile"))
    chart.SetYAxisTitle(_("Volume, ml"))
    for (name, kind), column in zip(curves, columns[1:], strict=True):
        series = scene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", column)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName(columns[0])
        series.SetYColumnName(column)
        series.SetColor(*_COLOURS[names.index(name) % len(_COLOURS)])
        series.SetLineStyle(series.LineStyleSolid if kind == "virtual" else series.LineStyleDash)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    slicer.modules.plots.logic().ShowChartInLayout(chart)
    return chart
