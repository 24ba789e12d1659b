"""A stand-in for the layout manager, with a real VTK chart in its one plot view."""

import types

import slicer
import vtk

PLOT_PIXELS = ((50, 40), (450, 280))  # where the axes begin and end
THREE_D_PIXELS = (460, 290)


class PlotView:
    """Only what PythonQt wraps of qMRMLPlotView."""

    def __init__(self):
        self._chart = vtk.vtkChartXY()
        self._interactor = vtk.vtkGenericRenderWindowInteractor()

    def chart(self):
        return self._chart

    def renderWindow(self):
        return types.SimpleNamespace(GetInteractor=lambda: self._interactor)

    def click(self, values, lows, highs):
        """Press the mouse at these values, on axes that run from `lows` to `highs`."""
        (left, bottom), (right, top) = PLOT_PIXELS
        pixel = []
        for index, (side, end) in enumerate([(vtk.vtkAxis.BOTTOM, (right, bottom)), (vtk.vtkAxis.LEFT, (left, top))]):
            axis = self._chart.GetAxis(side)
            axis.SetPoint1(left, bottom)
            axis.SetPoint2(*end)
            axis.SetRange(lows[index], highs[index])
            share = (values[index] - lows[index]) / (highs[index] - lows[index])
            pixel.append(round(PLOT_PIXELS[0][index] + share * (end[index] - PLOT_PIXELS[0][index])))
        self._interactor.SetEventPosition(*pixel)
        self._interactor.InvokeEvent("LeftButtonPressEvent")


class LayoutManager:
    threeDViewCount = 1
    plotViewCount = 1

    def __init__(self):
        self._layouts = slicer.vtkMRMLLayoutNode()
        self._plot = PlotView()
        self.layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    def layoutLogic(self):
        return types.SimpleNamespace(GetLayoutNode=lambda: self._layouts)

    def setLayout(self, layout):
        is_slicers_own = layout < slicer.vtkMRMLLayoutNode.SlicerLayoutUserView
        assert is_slicers_own or self._layouts.IsLayoutDescription(layout)
        self.layout = layout

    def description(self):
        return self._layouts.GetLayoutDescription(self.layout)

    def plotWidget(self, index):
        return types.SimpleNamespace(plotView=lambda: self._plot, mrmlPlotViewNode=_plot_view_node)

    def threeDWidget(self, index):
        width, height = THREE_D_PIXELS
        return types.SimpleNamespace(
            threeDView=lambda: types.SimpleNamespace(width=width, height=height),
            mrmlViewNode=lambda: types.SimpleNamespace(GetLayoutName=lambda: "1"),
        )


def _plot_view_node():
    scene = slicer.mrmlScene
    return scene.GetFirstNodeByClass("vtkMRMLPlotViewNode") or scene.AddNewNodeByClass("vtkMRMLPlotViewNode")
