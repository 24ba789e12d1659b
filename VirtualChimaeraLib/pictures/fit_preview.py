"""Three cross-sections of a fit: the subject's labels as areas or dots, the fitted atlas as outlines."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ..anatomy.description import Anatomy
from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh, plane_cut, unit
from ..inputs.evidence import NO_SLICE, Evidence
from ..inputs.part_names import Structure
from ..inputs.segmentation import Segmentation
from ..runtime.arrays import Array, Matrix, Point, Points
from .shaded import sheet, to_image

SECTION_PIXELS = 160
_SECTION_COUNT = 3
_OVERSAMPLING = 2  # drawn pixels along each side of a final one, which smooths the outlines
_DRAWN_PIXELS = _OVERSAMPLING * SECTION_PIXELS
_WIDTH_IN_RADII = 2.1  # of a section, so that the farthest point lies just inside it
_PREVIEWS_PER_ROW = 3

_LEAST_SLICES = 3  # with fewer, the sections ignore the subject's slices
_SLICES_SHOWN = np.array([0.25, 0.7])  # as shares of the way through the stack

_POOL_OPACITY = 0.35
_WALL_OPACITY = 0.65
_OUTLINE_LEVEL = 140  # of 255, so that an outline is darker than its area
_OUTLINE_PIXELS = 2
_DOT_RADIUS_PIXELS = 2
_DOT_REACH_PIXELS = 1  # a sample this near to a section is drawn in it


class _Plane(NamedTuple):
    point: Point
    normal: Point


def _blank() -> Image.Image:
    return Image.new("RGB", (_SECTION_COUNT * SECTION_PIXELS, SECTION_PIXELS), "gainsboro")


def contact_sheet(previews: Sequence[tuple[Path, str]]) -> Image.Image:
    """Preview files over their captions. A subject without a fit gets a grey tile."""
    tiles = []
    for file, caption in previews:
        picture = Image.open(file).convert("RGB") if file.is_file() else _blank()
        tiles.append((picture, caption))
    return sheet(tiles, columns=_PREVIEWS_PER_ROW)


def fit_preview(mesh: RegionMesh, evidence: Evidence | None, anatomy: Anatomy) -> Image.Image:
    """With no evidence, as for a mesh that came on the atlas, it outlines every region."""
    every_region = tuple((region,) for region in mesh.regions[1:])
    structures = evidence.structures if evidence else every_region
    shown_regions = set(chain.from_iterable(structures))
    shown_points = mesh.points[mesh.vertices_of(shown_regions)]
    centre = shown_points.mean(axis=0)
    radius_mm = np.linalg.norm(shown_points - centre, axis=1).max()
    pixel_mm = _WIDTH_IN_RADII * radius_mm / _DRAWN_PIXELS

    preview = _blank()
    for index, plane in enumerate(_planes(shown_points, evidence)):
        pixels = _pixels_on(plane, centre, pixel_mm)
        section = _section(mesh, structures, evidence, anatomy, pixels)
        preview.paste(section.reduce(_OVERSAMPLING), (index * SECTION_PIXELS, 0))
    return preview


def _planes(shown_points: Points, evidence: Evidence | None) -> list[_Plane]:
    """Two of the subject's own slices and a cut across them, which shows what lies beyond the last.

    A subject without slices gets the principal planes of what it shows.
    """
    centre = shown_points.mean(axis=0)
    planes = _two_slices(evidence) if evidence else []
    if not planes:
        return [_Plane(centre, axis) for axis in _principal_axes(shown_points)]

    # The third runs along the stack and along the widest extent of its slices, where the chambers lie side by side.
    stack_axis = planes[0].normal
    flattened = shown_points - np.outer(shown_points @ stack_axis, stack_axis)
    widest_axis = _principal_axes(flattened)[-1]
    across = _Plane(centre, normal=unit(np.cross(stack_axis, widest_axis)))
    return [*planes, across]


def _two_slices(evidence: Evidence) -> list[_Plane]:
    """Empty if the subject has too few slices."""
    samples = evidence.samples
    slices = np.setdiff1d(samples.slice, NO_SLICE)
    if len(slices) < _LEAST_SLICES:
        return []
    positions = (_SLICES_SHOWN * len(slices)).astype(int)
    planes = []
    for index in slices[positions]:
        middle = samples.points[samples.slice == index].mean(axis=0)
        planes.append(_Plane(middle, evidence.slice_normals[index]))
    return planes


def _principal_axes(points: Points) -> Matrix:
    """One axis a row, from the least spread to the greatest."""
    _, axes = np.linalg.eigh(np.cov(points.T))
    return axes.T


def _pixels_on(plane: _Plane, centre: Point, pixel_mm: float) -> Grid:
    """A square grid in `plane`, one voxel thick, around the point that is nearest to `centre`."""
    normal = plane.normal
    least_aligned_axis = np.eye(3)[np.abs(normal).argmin()]
    down = unit(np.cross(normal, least_aligned_axis))
    across = np.cross(normal, down)
    steps = np.array([down, across, normal]) * pixel_mm
    middle = centre + normal * ((plane.point - centre) @ normal)
    corner = middle - steps[:2].sum(axis=0) * _DRAWN_PIXELS / 2
    return Grid(shape=(_DRAWN_PIXELS, _DRAWN_PIXELS, 1), origin=corner, steps=steps)


def _section(
    mesh: RegionMesh, structures: tuple[Structure, ...], evidence: Evidence | None, anatomy: Anatomy, pixels: Grid
) -> Image.Image:
    colours = np.ones((*pixels.shape[:2], 3))
    if evidence and evidence.segmentation:
        _paint_labels(colours, evidence.segmentation, anatomy, pixels)
    image = to_image(colours)
    draw = ImageDraw.Draw(image)
    _draw_outlines(draw, mesh, structures, anatomy, pixels)
    if evidence and not evidence.segmentation:
        _draw_dots(draw, evidence.samples.points, pixels)
    return image


def _paint_labels(colours: Array, segmentation: Segmentation, anatomy: Anatomy, pixels: Grid) -> None:
    """`colours` is (rows, columns, 3)."""
    to_voxels = pixels.steps @ np.linalg.inv(segmentation.grid.steps)
    offset = segmentation.grid.to_indices(pixels.origin)
    for structure, mask in segmentation.masks.items():
        inside = ndimage.affine_transform(mask, to_voxels.T, offset, pixels.shape, order=0, mode="grid-constant")
        region = structure[0]
        opacity = _POOL_OPACITY if region in anatomy.pools else _WALL_OPACITY
        colour = np.array(anatomy.colour_of(region))
        colours[inside[:, :, 0]] = 1 - opacity * (1 - colour)


def _draw_outlines(
    draw: ImageDraw.ImageDraw, mesh: RegionMesh, structures: tuple[Structure, ...], anatomy: Anatomy, pixels: Grid
) -> None:
    points = pixels.to_indices(mesh.points)  # row, column and height above the section
    for structure in structures:
        dark = tuple(int(_OUTLINE_LEVEL * channel) for channel in anatomy.colour_of(structure[0]))
        corners = points[mesh.boundary(structure)]
        segments = plane_cut(corners, corners[:, :, 2])
        ends_xy = segments[:, :, [1, 0]]  # Pillow takes the column first
        for line in ends_xy.reshape(-1, 4).tolist():
            draw.line(line, fill=dark, width=_OUTLINE_PIXELS)


def _draw_dots(draw: ImageDraw.ImageDraw, points: Points, pixels: Grid) -> None:
    dots = pixels.to_indices(points)
    is_near = np.abs(dots[:, 2]) < _DOT_REACH_PIXELS
    radius = _DOT_RADIUS_PIXELS
    for row, column, _ in dots[is_near].tolist():
        draw.ellipse((column - radius, row - radius, column + radius, row + radius), fill="darkorange")
