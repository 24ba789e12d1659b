"""Slicer plots: a report's main figures, and the scatter plot of a cohort."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from VirtualChimaeraLib.frontend import QUANTILES, Values, region_words

from . import nodes
from .layout import WITH_PLOT, add_plot_layout

_COLOURS = (
    (0.8, 0.27, 0.25),  # red
    (0.27, 0.49, 0.76),  # blue
    (0.9, 0.6, 0.2),  # orange
    (0.33, 0.68, 0.56),  # green
)
_X_COLUMN = "percentile"
_FONT_POINTS = 12
_SMALL_FONT_POINTS = 9
_EARLIER_LAYOUT = "VirtualChimaera.EarlierLayout"


class Markers(NamedTuple):
    """How one series of the scatter plot is drawn."""

    role: str
    colour: tuple[float, float, float]
    style: str
    size_pixels: int


COHORT = Markers("cohort points", _COLOURS[1], "MarkerStyleCircle", 7)
SUBJECTS = Markers("subject points", _COLOURS[0], "MarkerStyleDiamond", 10)
SHOWN = Markers("shown point", (0.0, 0.0, 0.0), "MarkerStylePlus", 18)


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
    chart.SetYAxisTitle(_("Volume (ml)"))
    for curve in curves:
        series = _series_of(curve, table)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    chart.SetAxisTitleFontSize(_FONT_POINTS)
    chart.SetLegendFontSize(_SMALL_FONT_POINTS)
    put_on_view(chart)
    return chart


def _curves(measurements: Mapping[str, Any], names: Sequence[str]) -> list[_Curve]:
    curves = []
    for index, name in enumerate(names):
        colour = _COLOURS[index % len(_COLOURS)]
        for kind in ("virtual", "real"):
            if kind in measurements[name]:
                quantiles = np.array(measurements[name][kind]["quantiles"])
                chamber = region_words(name.removesuffix("_volume_ml"))
                curves.append(_Curve(f"{chamber}, {kind}", quantiles, colour, is_virtual=kind == "virtual"))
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


def put_on_view(chart: Any) -> None:
    layout = slicer.app.layoutManager()
    if layout is None:
        return
    if layout.layout != WITH_PLOT:
        add_plot_layout()
        scatter_chart().SetAttribute(_EARLIER_LAYOUT, str(layout.layout))
        layout.setLayout(WITH_PLOT)
    layout.plotWidget(0).mrmlPlotViewNode().SetPlotChartNodeID(chart.GetID())
    slicer.app.processEvents()  # so that the views have their new sizes


def take_off_view() -> None:
    layout = slicer.app.layoutManager()
    earlier = scatter_chart().GetAttribute(_EARLIER_LAYOUT) or slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
    if layout is not None and layout.layout == WITH_PLOT:
        layout.setLayout(int(earlier))
        slicer.app.processEvents()


def scatter_chart() -> Any:
    return nodes.kept("vtkMRMLPlotChartNode", "scatter plot")


def set_axes(across: str, up: str) -> None:
    chart = scatter_chart()
    with slicer.util.NodeModify(chart):
        chart.SetXAxisTitle(across)
        chart.SetYAxisTitle(up)
        chart.SetAxisTitleFontSize(_FONT_POINTS)
        chart.SetLegendFontSize(_FONT_POINTS)
        chart.SetXAxisRangeAuto(True)
        chart.SetYAxisRangeAuto(True)


def set_points(markers: Markers, title: str, points: Mapping[str, Sequence[float]]) -> None:
    """Draw one series of the scatter plot. Each point's name shows when the mouse is over it."""
    chart = scatter_chart()
    series = nodes.kept("vtkMRMLPlotSeriesNode", markers.role)
    if not points:
        if chart.HasPlotSeriesNodeID(series.GetID()):
            chart.RemovePlotSeriesNodeID(series.GetID())
        return
    rows = list(points.items())
    if len(rows) == 1:  # Slicer logs an error for a series of one point
        rows *= 2
    table = nodes.kept("vtkMRMLTableNode", f"table of {markers.role}")
    names = vtk.vtkStringArray()
    names.SetName("name")
    for name, _place in rows:
        names.InsertNextValue(name)
    with slicer.util.NodeModify(table):
        slicer.util.updateTableFromArray(table, np.array([place for _name, place in rows], float), ["x", "y"])
        table.AddColumn(names)
    with slicer.util.NodeModify(series):
        series.SetName(title)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName("x")
        series.SetYColumnName("y")
        series.SetLabelColumnName("name")
        series.SetLineStyle(series.LineStyleNone)
        series.SetMarkerStyle(getattr(series, markers.style))
        series.SetMarkerSize(markers.size_pixels)
        series.SetColor(*markers.colour)
    if not chart.HasPlotSeriesNodeID(series.GetID()):
        chart.AddAndObservePlotSeriesNodeID(series.GetID())


def listen_for_clicks(chart_node: Any, hear: Callable[[Values, Values], None]) -> Callable[[], None]:
    """`hear` gets the clicked values, and the pixels that a unit of each takes. Returns what stops the listening."""
    layout = slicer.app.layoutManager()
    if layout is None or not layout.plotViewCount:
        return lambda: None
    widget = layout.plotWidget(0)
    view = widget.plotView()
    interactor = view.renderWindow().GetInteractor()

    def on_click(_source: Any, _event: str) -> None:
        if widget.mrmlPlotViewNode().GetPlotChartNodeID() != chart_node.GetID():
            return
        axes = [view.chart().GetAxis(side) for side in (vtk.vtkAxis.BOTTOM, vtk.vtkAxis.LEFT)]
        starts = np.array([axis.GetPoint1()[index] for index, axis in enumerate(axes)])
        ends = np.array([axis.GetPoint2()[index] for index, axis in enumerate(axes)])
        lows, highs = np.array([(axis.GetMinimum(), axis.GetMaximum()) for axis in axes]).T
        pixels_per_unit = (ends - starts) / (highs - lows)
        hear(lows + (interactor.GetEventPosition() - starts) / pixels_per_unit, pixels_per_unit)

    before_the_chart = 10.0  # which keeps the events that it handles from later observers
    observer = interactor.AddObserver("LeftButtonPressEvent", on_click, before_the_chart)
    return lambda: interactor.RemoveObserver(observer)
