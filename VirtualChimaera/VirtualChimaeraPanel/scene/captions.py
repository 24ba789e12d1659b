"""The names under hearts that stand side by side."""

import slicer

from VirtualChimaeraLib.frontend import RAS_TO_LPS, Points

from . import nodes

SLOT = "captions"
_TEXT_SCALE = 2.6  # in per cent of the screen's height


def show_captions(texts: list[str], places_lps: Points) -> None:
    points = nodes.kept("vtkMRMLMarkupsFiducialNode", f"{SLOT}/points")
    points.CreateDefaultDisplayNodes()
    display = points.GetDisplayNode()
    display.SetSaveWithScene(False)
    display.SetVisibility2D(False)
    display.SetGlyphType(display.Vertex2D)
    display.SetOccludedVisibility(True)  # a name may lie behind its heart
    display.SetOccludedOpacity(1)
    display.SetSelectedColor(1, 1, 1)
    display.SetTextScale(_TEXT_SCALE)
    with slicer.util.NodeModify(points):
        points.SetLocked(True)
        points.RemoveAllControlPoints()
        for text, place in zip(texts, places_lps * RAS_TO_LPS, strict=True):
            points.AddControlPoint(place, text)
