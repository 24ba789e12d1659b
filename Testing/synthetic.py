"""Inputs with known answers, made from generated hearts."""

import numpy as np
import SimpleITK as sitk
import vtk
from igl import point_mesh_squared_distance

from VirtualChimaeraLib.export.label_maps import to_image
from VirtualChimaeraLib.geometry.grid import Grid
from VirtualChimaeraLib.geometry.mesh import compacted, count_edges, directed_edges, unit
from VirtualChimaeraLib.geometry.polydata import to_polydata
from VirtualChimaeraLib.geometry.rasterise import rasterise

MMWHS = {"lv_wall": 205, "la_blood": 420, "lv_blood": 500, "ra_blood": 550, "rv_blood": 600, "aorta_blood": 820}
ACDC = {"rv_blood": 1, "lv_wall": 2, "lv_blood": 3}
RAS = np.array([-1, -1, 1])
WRITERS = {
    "stl": vtk.vtkSTLWriter,
    "ply": vtk.vtkPLYWriter,
    "obj": vtk.vtkOBJWriter,
    "vtk": vtk.vtkPolyDataWriter,
    "vtp": vtk.vtkXMLPolyDataWriter,
}
CHAMBERS = ("lv_blood", "rv_blood", "la_blood", "ra_blood")


def label_volume(heart, grid, values=MMWHS):
    return np.array([values.get(name, 0) for name in heart.regions], np.uint16)[rasterise(heart, grid)]


def write_volume(path, labels, grid):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(to_image(labels, grid), str(path))
    return path


def write_label_map(path, heart, regions=None, spacing_mm=1.5):
    grid = Grid.around(heart.points, spacing_mm, margin_mm=6)
    return write_volume(path, label_volume(heart, grid, {name: MMWHS[name] for name in regions or MMWHS}), grid)


def write_surface(path, points, triangles, space=None):
    writer, polydata = (
        WRITERS[path.suffix[1:]](),
        to_polydata(*compacted(points * (RAS if space == "RAS" else 1), triangles)),
    )
    if space and path.suffix == ".vtp":
        tag = vtk.vtkStringArray()
        tag.SetName("SPACE")
        tag.InsertNextValue(space)
        polydata.GetFieldData().AddArray(tag)
    elif space and path.suffix != ".obj":
        (writer.AddComment if path.suffix == ".ply" else writer.SetHeader)(f"3D Slicer output. SPACE={space}")
    path.parent.mkdir(exist_ok=True)
    writer.SetInputData(polydata)
    writer.SetFileName(str(path))
    writer.Write()
    if space and path.suffix == ".obj":
        path.write_text(f"# 3D Slicer output. SPACE={space}\n{path.read_text()}")


def long_axis(heart):
    """The mitral valve's centre, the apex, and axes whose last runs from the one to the other."""
    base, wall = (
        heart.points[heart.vertices_of(["mitral_valve"])].mean(axis=0),
        heart.points[heart.vertices_of(["lv_wall"])],
    )
    apex = wall[np.linalg.norm(wall - base, axis=1).argmax()]
    down = unit((apex - base).astype(float))
    across = unit(np.cross(down, [0, 0, 1.0]))
    return base, apex, np.array([across, np.cross(down, across), down])


def short_axis_grid(heart, below_base_mm=4.0, thickness_mm=8.0):
    base, apex, axes = long_axis(heart)
    steps = axes * np.array([[1.5], [1.5], [thickness_mm]])
    count = int((np.linalg.norm(apex - base) - below_base_mm) / thickness_mm) + 2
    return Grid((128, 128, count), base + below_base_mm * axes[2] - 64 * (steps[0] + steps[1]), steps)


def outlines(heart, regions, point, normal):
    """The closed lines in which a plane cuts a structure, each as points in order."""
    plane, cutter, joiner = vtk.vtkPlane(), vtk.vtkCutter(), vtk.vtkStripper()
    plane.SetOrigin(*point)
    plane.SetNormal(*normal)
    cutter.SetInputData(to_polydata(heart.points, heart.boundary(regions)))
    cutter.SetCutFunction(plane)
    joiner.SetInputConnection(cutter.GetOutputPort())
    joiner.Update()
    lines = joiner.GetOutput()
    cells = (lines.GetCell(index).GetPoints() for index in range(lines.GetNumberOfCells()))
    found = [np.array([cell.GetPoint(i) for i in range(cell.GetNumberOfPoints() - 1)]) for cell in cells]
    return [line for line in found if len(line) > 3]


def cine_planes(heart, gap_mm=8.0):
    """A short-axis stack over the whole heart and three long-axis views, as (point, normal)."""
    base, _, axes = long_axis(heart)
    heights = (heart.points - base) @ axes[2]
    stack = [(base + height * axes[2], axes[2]) for height in np.arange(heights.min() + 3, heights.max(), gap_mm)]
    return stack + [(base, np.cos(angle) * axes[0] + np.sin(angle) * axes[1]) for angle in np.radians([0, 60, 120])]


GUIDE_TYPES = {
    "LV_ENDOCARDIAL": ["lv_blood"],
    "LV_EPICARDIAL": ["lv_wall", "lv_blood"],
    "RV_ENDOCARDIAL": ["rv_blood"],
    "LA": ["la_blood"],
    "RA": ["ra_blood"],
}


def write_guide_points(path, heart, planes, types=GUIDE_TYPES):
    lines = ["x\ty\tz\tcontour type\tsliceID\tweight\ttime frame"]
    for index, plane in enumerate(planes):
        for name, regions in types.items():
            points = [point for line in outlines(heart, regions, *plane) for point in line[::2]]
            lines += [f"{x:.4f}\t{y:.4f}\t{z:.4f}\t{name}\t{index}\t1.0\t0" for x, y, z in points]
    path.write_text("\n".join(lines) + "\n")
    return path


def euler_characteristic(triangles):
    """2 for a sphere, less 2 for each hole through it."""
    return len(np.unique(triangles)) - len(count_edges(directed_edges(triangles))[0]) + len(triangles)


def surface_distance_mm(truth, fit, regions=CHAMBERS):
    """The mean distance between the two meshes' surfaces of `regions`, both ways."""
    distances = [
        np.sqrt(
            point_mesh_squared_distance(
                a.points[a.vertices_of([name])].astype(float), b.points.astype(float), b.boundary([name])
            )[0]
        ).mean()
        for name in regions
        for a, b in ((truth, fit), (fit, truth))
    ]
    return float(np.mean(distances))


LOBES = "1=core,2=lobe_1,3=lobe_2,4=lobe_3,5=stalk"


def write_lobed_organ(path, seed, spacing_mm=1.2):
    """Four unequal lobes on a core, each touching it and some each other, in a random pose."""
    from scipy.spatial.transform import Rotation

    rng = np.random.default_rng(seed)
    centres = np.array([[0, 0, 0], [17, 2, 0], [6, 16, 5], [-13, 6, -9], [-2, -14, 13]]) + rng.normal(0, 1, (5, 3))
    radii = np.array([[14, 12, 11], [13, 10, 9], [10, 12, 8], [9, 11, 12], [6, 11, 9]]) * rng.lognormal(0, 0.08, (5, 3))
    grid = Grid.around(np.array([[-42.0] * 3, [42.0] * 3]), spacing_mm, 0)
    at = grid.to_space(np.indices(grid.shape).transpose(1, 2, 3, 0)) @ Rotation.random(random_state=seed).as_matrix()
    at /= rng.lognormal(0, 0.06)
    reach = np.array([np.linalg.norm((at - centre) / own, axis=3) for centre, own in zip(centres, radii, strict=True)])
    return write_volume(path, np.where(reach.min(axis=0) < 1, reach.argmin(axis=0) + 1, 0).astype(np.uint8), grid)
