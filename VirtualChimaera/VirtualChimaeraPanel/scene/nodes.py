"""Finding and making the module's nodes. They are known by an attribute, so a reopened scene needs no bookkeeping.

A slot, such as "heart 0", is one of the module's folders. A role, such as "heart 0/lv", is one node in a slot.
"""

from typing import Any

import numpy as np
import slicer
import vtk

from VirtualChimaeraLib.frontend import RAS_TO_LPS, Matrix, Points, Triangles, surface_of

ROLE = "VirtualChimaera.Role"
NO_ITEM = 0  # the subject hierarchy's id for an item that does not exist


def by_role() -> dict[str, Any]:
    """All of the module's nodes."""
    found = {}
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        if role := node.GetAttribute(ROLE):
            found[role] = node
    return found


def in_slot(slot: str) -> dict[str, Any]:
    """The nodes of one slot, by role."""
    return {role: node for role, node in by_role().items() if role.startswith(f"{slot}/")}


def add_node(class_name: str, role: str) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass(class_name)
    node.SetAttribute(ROLE, role)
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
    return {tree.GetItemAttribute(item, ROLE): item for item in items}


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
        _remove_item(item)


def remove_node(node: Any) -> None:
    if item := hierarchy().GetItemByDataNode(node):
        _remove_item(item)
    displays = [node.GetNthDisplayNode(index) for index in range(node.GetNumberOfDisplayNodes())]
    for related in (*displays, node.GetStorageNode(), node):
        if related and related.GetScene():
            slicer.mrmlScene.RemoveNode(related)


def _remove_item(item: int) -> None:
    with_data_node = False
    with_children = False
    hierarchy().RemoveItem(item, with_data_node, with_children)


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
