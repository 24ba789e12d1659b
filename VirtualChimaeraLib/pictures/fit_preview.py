"""Three cross-sections of a fit: the subject's labels as areas or dots, the fitted atlas as outlines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ..anatomy.description import Anatomy
from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh, plane_cut, unit
from ..inputs.evidence import NO_SLICE, Evidence
from ..inputs.schemes import Structure
from ..runtime.arrays import Array
from .shaded import sheet, to_image

SECTION_PIXELS = 160
_DRAWN_PIXELS = 2 * SECTION_PIXELS


def _blank() -> Image.Image:
    return Image.new("RGB", (3 * SECTION_PIXELS, SECTION_PIXELS), "gainsboro")


def contact_sheet(previews: Sequence[tuple[Path, str]]) -> Image.Image:
    """Preview files over their captions. A subject without a fit gets a grey tile."""
    return sheet(
        [(Image.open(file).convert("RGB") if file.is_file() else _blank(), text) for file, text in previews], 3
    )


def fit_preview(mesh: RegionMesh, evidence: Evidence | None, anatomy: Anatomy) -> Image.Image:
    """With no evidence, as for a mesh that came on the atlas, it outlines every region."""
    structures = evidence.structures if evidence else tuple((region,) for region in mesh.regions[1:])
    seen = mesh.points[mesh.vertices_of({region for structure in structures for region in structure})]
    pixel_mm = 2.1 * np.linalg.norm(seen - seen.mean(axis=0), axis=1).max() / _DRAWN_PIXELS
    preview = _blank()
    for index, (point, normal) in enumerate(_planes(seen, evidence)):
        down = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
        steps = np.array([down, np.cross(normal, down), normal]) * pixel_mm
        centre = seen.mean(axis=0) + normal * ((point - seen.mean(axis=0)) @ normal)
        plane = Grid((_DRAWN_PIXELS, _DRAWN_PIXELS, 1), centre - steps[:2].sum(axis=0) * _DRAWN_PIXELS / 2, steps)
        preview.paste(_section(mesh, structures, evidence, anatomy, plane).reduce(2), (index * SECTION_PIXELS, 0))
    return preview


def _planes(seen: Array, evidence: Evidence | None) -> list[tuple[Array, Array]]:
    """Two of the subject's own slices and a cut across them, which shows what lies beyond the last.

    Without slices, the principal planes of what it shows.
    """
    slices, centre = np.setdiff1d(evidence.samples.slice if evidence else [], NO_SLICE), seen.mean(axis=0)
    if evidence is None or len(slices) < 3:
        return [(centre, axis) for axis in np.linalg.eigh(np.cov(seen.T))[1].T]
    samples, chosen = evidence.samples, slices[(np.array([0.25, 0.7]) * len(slices)).astype(int)]
    planes = [(samples.points[samples.slice == index].mean(axis=0), evidence.slice_normals[index]) for index in chosen]
    # Along the stack, and along the widest extent within its slices, where the chambers lie side by side.
    axis = planes[0][1]
    within = seen - np.outer(seen @ axis, axis)
    widest = np.linalg.eigh(np.cov(within.T))[1][:, -1]
    return [*planes, (centre, unit(np.cross(axis, widest)))]


def _section(
    mesh: RegionMesh, structures: tuple[Structure, ...], evidence: Evidence | None, anatomy: Anatomy, plane: Grid
) -> Image.Image:
    colours = np.ones((*plane.shape[:2], 3))
    if evidence and (segmentation := evidence.segmentation):
        to_voxels = plane.steps @ np.linalg.inv(segmentation.grid.steps)
        for (region, *_), mask in segmentation.masks.items():
            offset = segmentation.grid.to_indices(plane.origin)
            inside = ndimage.affine_transform(mask, to_voxels.T, offset, plane.shape, order=0, mode="grid-constant")
            strength = 0.35 if region in anatomy.pools else 0.65
            colours[inside[:, :, 0]] = 1 - strength * (1 - np.array(anatomy.colour_of(region)))
    image = to_image(colours)
    draw = ImageDraw.Draw(image)
    points = plane.to_indices(mesh.points)
    for structure in structures:
        dark = tuple(int(140 * value) for value in anatomy.colour_of(structure[0]))
        corners = points[mesh.boundary(structure)]
        for segment in plane_cut(corners, corners[:, :, 2])[:, :, [1, 0]].reshape(-1, 4).tolist():
            draw.line(segment, fill=dark, width=2)
    if evidence and not evidence.segmentation:
        dots = plane.to_indices(evidence.samples.points)
        for row, column, _ in dots[np.abs(dots[:, 2]) < 1].tolist():
            draw.ellipse((column - 2, row - 2, column + 2, row + 2), fill="darkorange")
    return image
