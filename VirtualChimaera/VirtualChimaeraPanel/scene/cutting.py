"""Cutting a heart open in the 3D views. Its nodes keep their whole surfaces, so the slice views show all of it."""

from typing import Any

from VirtualChimaeraLib.frontend import RAS_TO_LPS, Plane

from . import nodes

_CUT_SHADE = (0.0, -0.2, 0.15)  # hue, saturation and value: a cut face is paler than its wall


def cut(slot: str, models: list[Any], plane: Plane | None) -> None:
    """Hide what lies between a plane and its viewer. With no plane, the models are whole again."""
    clip = None if plane is None else _clip_node(slot, plane)
    for model in models:
        display = model.GetDisplayNode()
        present = display.GetClipNode()
        if clip is None and not (present and nodes.role_of(present)):  # any other cut is the user's
            continue
        display.SetAndObserveClipNodeID(clip.GetID() if clip else None)
        display.SetClippingCapSurface(True)
        display.SetClippingCapColorHSVOffset(*_CUT_SHADE)
        display.SetClipping(clip is not None)


def _clip_node(slot: str, plane: Plane) -> Any:
    knife = nodes.kept("vtkMRMLMarkupsPlaneNode", f"{slot}/knife")
    with_side = nodes.kept("vtkMRMLClipNode", f"{slot}/clip")
    if not with_side.GetNumberOfClippingNodes():
        knife.CreateDefaultDisplayNodes()
        knife.GetDisplayNode().SetVisibility(False)
        knife.GetDisplayNode().SetSaveWithScene(False)
        with_side.SetAndObserveClippingNodeID(knife.GetID())
        with_side.SetClippingNodeState(knife, with_side.ClipNegativeSpace)
    knife.SetCenterWorld(plane.centre * RAS_TO_LPS)
    knife.SetNormalWorld(plane.towards_viewer * RAS_TO_LPS)
    return with_side
