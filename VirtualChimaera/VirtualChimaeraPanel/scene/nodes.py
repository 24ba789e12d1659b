"""Finding and making the module's nodes. They are known by an attribute, so a reopened scene needs no bookkeeping."""

from typing import Any

import numpy as np
import slicer
import vtk

from VirtualChimaeraLib.geometry.grid import RAS_TO_LPS
from VirtualChimaeraLib.geometry.mesh import compacted
from VirtualChimaeraLib.geometry.polydata import to_polydata
from VirtualChimaeraLib.runtime.arrays import Array

ROLE = "VirtualChimaera.Role"


def own_nodes(prefix: str = "") -> dict[str, Any]:
    """By role, such as "heart 0/lv"."""
    nodes = slicer.util.getNodesByClass("vtkMRMLDisplayableNode")
    roles = ((node.GetAttribute(ROLE), node) for node in nodes)
    return {role: node for role, node in roles if role and role.startswith(prefix)}


def add_node(class_name: str, role: str) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass(class_name)
    node.SetAttribute(ROLE, role)
    return node


def hierarchy() -> Any:
    return slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)


def folder_of(node: Any) -> int:
    """The subject hierarchy folder that holds `node`, or 0."""
    tree = hierarchy()
    item = tree.GetItemByDataNode(node)
    parent = tree.GetItemParent(item) if item else 0
    return 0 if parent == tree.GetSceneItemID() else int(parent)


def _own_folders() -> dict[str, int]:
    tree, items = hierarchy(), vtk.vtkIdList()
    tree.GetItemChildren(tree.GetSceneItemID(), items, True)
    return {tree.GetItemAttribute(item, ROLE): item for item in map(items.GetId, range(items.GetNumberOfIds()))}


def folder(role: str, name: str) -> int:
    tree = hierarchy()
    item = _own_folders().get(role) or tree.CreateFolderItem(tree.GetSceneItemID(), name)
    tree.SetItemAttribute(item, ROLE, role)
    tree.SetItemName(item, name)
    return item


def put_in_folder(node: Any, item: int) -> None:
    hierarchy().CreateItem(item, node)  # moves the node's item, if it has one


def remove(slot: str) -> None:
    """Remove a folder of the module's with its nodes. Anything that the user moved into it stays."""
    for node in own_nodes(f"{slot}/").values():
        remove_node(node)
    if item := _own_folders().get(slot):
        hierarchy().RemoveItem(item, False, False)


def remove_node(node: Any) -> None:
    if item := hierarchy().GetItemByDataNode(node):
        hierarchy().RemoveItem(item, False, False)
    for part in (*map(node.GetNthDisplayNode, range(node.GetNumberOfDisplayNodes())), node.GetStorageNode(), node):
        if part and part.GetScene():
            slicer.mrmlScene.RemoveNode(part)


def surface(points_lps: Array, triangles: Array) -> Any:
    return to_polydata(*compacted(points_lps * RAS_TO_LPS, triangles))


def to_ras_matrix(matrix: Array, shift: Array, *, from_lps: bool) -> Any:
    """The VTK form of `points @ matrix + shift`, whose result is LPS and whose input may be too."""
    full = np.eye(4)
    full[:3, :3] = (RAS_TO_LPS[:, None] * matrix if from_lps else matrix).T * RAS_TO_LPS[:, None]
    full[:3, 3] = shift.ravel() * RAS_TO_LPS
    return slicer.util.vtkMatrixFromArray(full)
