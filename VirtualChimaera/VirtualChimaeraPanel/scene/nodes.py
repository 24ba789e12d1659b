"""Finding and making the module's nodes. They are known by an attribute, so a reopened scene needs no bookkeeping.

A slot, such as "heart 0", is one of the module's folders. A role, such as "heart 0/lv", is one node in a slot.
"""

from typing import Any

import numpy as np
import slicer
import vtk

from VirtualChimaeraLib.frontend import RAS_TO_LPS, Matrix, Points, Triangles, surface_of

ROLE = "VirtualChimaera.Role"
_OWNER = "VirtualChimaera.Owner"  # the id of the node that was given the role, which tells it from its clones
NO_ITEM = 0  # the subject hierarchy's id for an item that does not exist


def role_of(node: Any) -> str:
    is_original = node.GetAttribute(_OWNER) in (None, node.GetID())
    return str(node.GetAttribute(ROLE) or "") if is_original else ""


def by_role() -> dict[str, Any]:
    """All of the module's nodes."""
    found = {}
    for node in slicer.mrmlScene.GetNodes():
        if role := node.GetAttribute(ROLE) and role_of(node):
            found[role] = node
    return found


def release_clones() -> None:
    """A clone is the user's. It leaves the module's folder, and stays where it is when the next heart is placed."""
    tree = hierarchy()
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        if not node.GetAttribute(ROLE) or role_of(node):
            continue
        node.RemoveAttribute(ROLE)
        node.RemoveAttribute(_OWNER)
        if (placement := node.GetParentTransformNode()) and role_of(placement):
            node.HardenTransform()
        if display := node.GetDisplayNode():
            display.SetClipping(False)
        if folder_of(node) in _folders_by_slot().values():
            tree.SetItemParent(tree.GetItemByDataNode(node), tree.GetSceneItemID())


def in_slot(slot: str) -> dict[str, Any]:
    """The nodes of one slot, by role."""
    return {role: node for role, node in by_role().items() if role.startswith(f"{slot}/")}


def add_node(class_name: str, role: str, *, is_hidden: bool = False) -> Any:
    """A hidden node is in no list of Slicer's."""
    node = getattr(slicer, class_name)()
    node.SetHideFromEditors(is_hidden)
    slicer.mrmlScene.AddNode(node)
    node.SetAttribute(ROLE, role)
    node.SetAttribute(_OWNER, node.GetID())
    return node


def kept(class_name: str, role: str) -> Any:
    """Find or make a helper that the user neither sees nor saves. One whose role names no slot outlasts them all."""
    node = by_role().get(role)
    if node is None:
        node = add_node(class_name, role, is_hidden=True)
        node.SetName(role)
        node.SetSaveWithScene(False)
    return node


def hierarchy() -> Any:
    return slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)


def folder_of(node: Any) -> int:
    """The subject hierarchy folder that holds `node`, or NO_ITEM."""
    tree = hierarchy()
    item = tree.GetItemByDataNode(node)
    if item == NO_ITEM:
        return NO_ITEM
    parent = tree.GetItemParent(item)
    return NO_ITEM if parent == tree.GetSceneItemID() else int(parent)


def _folders_by_slot() -> dict[str, int]:
    tree = hierarchy()
    children = vtk.vtkIdList()
    recursive = True
    tree.GetItemChildren(tree.GetSceneItemID(), children, recursive)
    items = [children.GetId(index) for index in range(children.GetNumberOfIds())]
    folders: dict[str, int] = {}
    for item in items:
        if slot := tree.GetItemAttribute(item, ROLE):
            folders.setdefault(slot, item)  # a later one is a clone
    return folders


def reveal() -> None:
    """Show whatever of the module's was hidden in Data."""
    for item in _folders_by_slot().values():
        if folder_display := hierarchy().GetItemDataNode(item):
            folder_display.SetVisibility(True)
    for node in by_role().values():
        if node.IsA("vtkMRMLModelNode"):
            node.GetDisplayNode().SetVisibility(True)  # but not its legend


def folder(slot: str, name: str) -> int:
    """Find or make a slot's folder, and give it this name."""
    tree = hierarchy()
    item = _folders_by_slot().get(slot) or tree.CreateFolderItem(tree.GetSceneItemID(), name)
    tree.SetItemAttribute(item, ROLE, slot)
    tree.SetItemName(item, name)
    return item


def put_in_folder(node: Any, item: int) -> None:
    hierarchy().CreateItem(item, node)  # moves the node's item, if it has one


def remove(slot: str) -> None:
    """Remove a folder of the module's with its nodes. Anything that the user moved into it stays."""
    for node in in_slot(slot).values():
        remove_node(node)
    if item := _folders_by_slot().get(slot):
        with_display_node = True
        with_children = False
        hierarchy().RemoveItem(item, with_display_node, with_children)


def remove_node(node: Any) -> None:
    """Slicer logs an error for any other order: a legend, the display that it describes, and last the node."""
    scene = slicer.mrmlScene
    if node.IsA("vtkMRMLDisplayableNode"):
        displays = [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
        for related in (*reversed(displays), node.GetStorageNode()):
            if related and related.GetScene():
                scene.RemoveNode(related)
    if item := hierarchy().GetItemByDataNode(node):
        hierarchy().RemoveItem(item)
    if node.GetScene():
        scene.RemoveNode(node)


def surface(points_lps: Points, triangles: Triangles) -> Any:
    """A vtkPolyData in RAS."""
    return surface_of(points_lps * RAS_TO_LPS, triangles)


def to_ras_matrix(matrix: Matrix, shift: Points, *, from_lps: bool) -> Any:
    """The vtkMatrix4x4 of `points @ matrix + shift`, whose result is LPS and whose input may be too.

    VTK maps columns, so with F = diag(-1, -1, 1) the linear part is F · matrixᵀ, or F · matrixᵀ · F for LPS input.
    """
    flip_rows = RAS_TO_LPS[:, None]
    if from_lps:
        matrix = flip_rows * matrix
    homogeneous = np.eye(4)
    homogeneous[:3, :3] = matrix.T * flip_rows
    homogeneous[:3, 3] = shift.ravel() * RAS_TO_LPS
    return slicer.util.vtkMatrixFromArray(homogeneous)
