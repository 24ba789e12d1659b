"""Redraw the figure of docs/method.md: python -m Utilities.draw_method_figure"""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle

from VirtualChimaeraLib import load_atlas
from VirtualChimaeraLib.anatomy.atlas import Atlas
from VirtualChimaeraLib.geometry.mesh import RegionMesh, plane_cut, unit
from VirtualChimaeraLib.geometry.smooth import SmoothFields
from VirtualChimaeraLib.runtime.arrays import Array, Mask, Points

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "method.png"

COLOURS = {"outside": "white", "wall": "#b5483f", "pool": "#f6d9d2", "valve": "#e0a526", "lid": "#2a7ab0"}
_LID = "right_superior_pulmonary_vein"  # the section passes through it
_PIXEL_MM = 0.4
_GRID_STEP = 25  # pixels between the lines of the grid
_MARGIN_MM = 8
_CENTRES = 200  # of the smooth field, which is enough for a picture
_EXAGGERATION = 1.5  # times a usual deformation
_SEED = 3


def section_plane(mesh: RegionMesh) -> tuple[Points, Points]:
    """A point and three axes (across, up, normal) of a plane through the apex, the mitral valve and a lid."""
    mitral = mesh.points[mesh.vertices_of(["mitral_valve"])].mean(axis=0)
    lid = mesh.points[mesh.vertices_of([_LID])].mean(axis=0)
    lining = mesh.points[mesh.vertices_of(["lv_blood"])]
    apex = lining[np.linalg.norm(lining - mitral, axis=1).argmax()]
    up = unit(mitral - apex)
    normal = unit(np.cross(up, lid - mitral))
    return mitral, np.array([np.cross(up, normal), up, normal])


def inside_outline(segments: Array, across: Array, up: Array) -> Mask:
    """Which pixels a closed outline of (N, 2, 2) segments holds: those with an odd number of crossings to the left."""
    inside = np.zeros((len(up), len(across)), bool)
    for (x0, y0), (x1, y1) in segments:
        rows = np.flatnonzero((up > y0) != (up > y1))
        crossings = x0 + (up[rows] - y0) * (x1 - x0) / (y1 - y0)
        inside[rows] ^= across > crossings[:, None]
    return inside


def kind_of(region: str) -> str:
    for ending, kind in (("_wall", "wall"), ("_blood", "pool"), ("_valve", "valve")):
        if region.endswith(ending):
            return kind
    return "lid"


def section(mesh: RegionMesh, points: Points) -> tuple[Array, Array]:
    """The (H, W, 3) pixels of the plane z = 0 through `points`, and each one's (H, W) index into COLOURS."""
    near_plane = points[np.abs(points[:, 2]) < _MARGIN_MM]
    low = near_plane.min(axis=0) - _MARGIN_MM
    high = near_plane.max(axis=0) + _MARGIN_MM
    across = np.arange(low[0], high[0], _PIXEL_MM)
    up = np.arange(low[1], high[1], _PIXEL_MM)
    kinds = np.zeros((len(up), len(across)), int)
    for region in mesh.regions[1:]:
        corners = points[mesh.boundary([region])]
        segments = plane_cut(corners, corners[..., 2])[..., :2]
        kinds[inside_outline(segments, across, up)] = list(COLOURS).index(kind_of(region))
    x, y = np.meshgrid(across, up)
    return np.stack([x, y, np.zeros_like(x)], axis=-1), kinds


def deformed(atlas: Atlas, points: Points, pixels: Array) -> Array:
    """The pixels, moved by a random field of the kind that registration uses."""
    space = np.concatenate([points, pixels.reshape(-1, 3)])
    fields = SmoothFields(space, atlas.landmarks[:_CENTRES], atlas.radius_mm)
    coefficients = np.random.default_rng(_SEED).standard_normal((fields.basis.shape[1], 3))
    coefficients[: SmoothFields.AFFINE] = 0
    displacements = fields.basis[len(points) :] @ coefficients
    return pixels + _EXAGGERATION * displacements.reshape(pixels.shape)


def draw_section(axes: Any, pixels: Array, kinds: Array) -> None:
    x, y = pixels[..., 0], pixels[..., 1]
    colours = ListedColormap(list(COLOURS.values()))
    axes.pcolormesh(x, y, kinds[:-1, :-1], cmap=colours, vmin=0, vmax=len(COLOURS) - 1)
    axes.plot(x[::_GRID_STEP].T, y[::_GRID_STEP].T, color="grey", linewidth=0.4)
    axes.plot(x[:, ::_GRID_STEP], y[:, ::_GRID_STEP], color="grey", linewidth=0.4)


def draw_samples(axes: Any) -> None:
    """A sketch in millimetres: half an ellipse as a chamber, seen in thick slices that stop short of its top."""
    half_width, depth, thickness, slices = 30, 58, 10, 5
    top = -8
    angles = np.linspace(np.pi, 2 * np.pi, 200)
    heights = top - thickness * (np.arange(slices) + 0.5)
    reaches = half_width * np.sqrt(1 - (heights / depth) ** 2)
    for height, reach in zip(heights, reaches, strict=True):
        corner = (-reach, height - thickness / 2)
        axes.add_patch(Rectangle(corner, 2 * reach, thickness, facecolor=COLOURS["pool"], edgecolor="white"))
    outline = {"color": COLOURS["wall"], "linewidth": 2}
    axes.plot(half_width * np.cos(angles), depth * np.sin(angles), label="the true surface", **outline)
    axes.plot(half_width * np.cos(angles), -10 * np.sin(angles), **outline)

    axes.plot([*reaches, *-reaches], [*heights, *heights], "ko", label="in a slice: the surface is here")
    steps = (reaches + np.append(reaches[1:], 0)) / 2
    faces = heights - thickness / 2
    label = "between slices: it crosses this bar"
    axes.errorbar([*steps, *-steps], [*faces, *faces], thickness / 2, fmt="s", markersize=4, capsize=3, label=label)
    cut = np.linspace(-20, 20, 5)
    axes.plot(cut, np.full(len(cut), top), "^", color="#2e8b57", label="at a cut: it is here or beyond")
    axes.vlines(cut, top, top + 7, color="#2e8b57", linestyle=":")


def main() -> None:
    atlas = load_atlas()
    origin, plane_axes = section_plane(atlas.mesh)
    points = (atlas.mesh.points - origin) @ plane_axes.T
    pixels, kinds = section(atlas.mesh, points)

    figure, panels = plt.subplots(1, 3, figsize=(10, 5), layout="constrained")
    draw_section(panels[0], pixels, kinds)
    draw_section(panels[1], deformed(atlas, points, pixels), kinds)
    draw_samples(panels[2])
    titles = ("(a) A section of the atlas", "(b) After one smooth deformation", "(c) Samples of a label map")
    for panel, title in zip(panels, titles, strict=True):
        panel.set(aspect="equal", anchor="N", title=title)
        panel.axis("off")
    names = list(COLOURS)[1:]
    swatches = [Rectangle((0, 0), 1, 1, color=COLOURS[name]) for name in names]
    figure.legend(swatches, names, loc="outside lower left", ncols=len(names), frameon=False)
    panels[2].legend(loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)
    FIGURE.parent.mkdir(exist_ok=True)
    figure.savefig(FIGURE, dpi=130, bbox_inches="tight")


if __name__ == "__main__":
    main()
