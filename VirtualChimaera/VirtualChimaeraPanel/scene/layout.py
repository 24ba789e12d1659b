"""The application's window: a layout with room for a plot, and room for the panel on a small screen."""

import slicer

WITH_PLOT = 7417  # any number above those of Slicer's own layouts
_LEAST_ROOMY_HEIGHT_PIXELS = 1000  # of the main window

# Slicer's own layouts with a plot either lack the 3D view, or are too wide for a laptop.
_DESCRIPTION = """
<layout type="vertical">
  <item><layout type="horizontal">
    <item><view class="vtkMRMLPlotViewNode" singletontag="PlotView1"/></item>
    <item><view class="vtkMRMLViewNode" singletontag="1"/></item>
  </layout></item>
  <item><layout type="horizontal">
    <item><view class="vtkMRMLSliceNode" singletontag="Red"/></item>
    <item><view class="vtkMRMLSliceNode" singletontag="Yellow"/></item>
  </layout></item>
</layout>
"""


def add_plot_layout() -> None:
    """This runs when Slicer starts too, since a saved scene may name the layout."""
    manager = slicer.app.layoutManager()
    if manager is None:  # there is no main window
        return
    layouts = manager.layoutLogic().GetLayoutNode()
    if not layouts.IsLayoutDescription(WITH_PLOT):
        layouts.AddLayoutDescription(WITH_PLOT, _DESCRIPTION)


def fold_data_probe() -> bool:
    """On a laptop, the Data Probe takes a quarter of the panel's height. Returns whether it was folded now."""
    window = slicer.util.mainWindow()
    if window is None or window.height >= _LEAST_ROOMY_HEIGHT_PIXELS:
        return False
    return _set_data_probe_folded(is_folded=True)


def unfold_data_probe() -> None:
    _set_data_probe_folded(is_folded=False)


def _set_data_probe_folded(*, is_folded: bool) -> bool:
    probes = slicer.util.findChildren(slicer.util.mainWindow(), name="DataProbeCollapsibleWidget")
    changed = [probe for probe in probes if probe.collapsed != is_folded]
    for probe in changed:
        probe.collapsed = is_folded
    return bool(changed)
