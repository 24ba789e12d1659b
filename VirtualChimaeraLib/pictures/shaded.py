"""Shaded pictures of shapes, drawn without OpenGL so that they work on any server."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..anatomy.description import Anatomy
from ..geometry.mesh import RegionMesh, area_vectors, unit, vertex_area_vectors
from ..geometry.rasterise import crossings
from ..runtime.arrays import Array, Indices, Mask, Matrix, Points, Triangles

# The columns run down the picture, across it, and away from the viewer, who faces the patient.
FRONT = np.array([[0.0, 1, 0], [0, 0, 1], [-1, 0, 0]])
_HANDEDNESS = np.linalg.det(FRONT)  # -1 where the view is a mirror image, which turns every triangle over
_DEPTH = 2  # the axis of the view that runs away from the viewer
_OVERSAMPLING = 2  # drawn pixels along each side of a final one, which smooths the edges
_TIE_BREAK_PIXELS = 1e-3  # where two regions meet, the ray leaves the nearer before it enters the farther
_GALLERY_MARGIN = 1.04  # a tile's width over that of the widest shape

_LIGHT = unit(np.array([-0.45, -0.35, -0.8]))  # towards the lamp, which is above and to the left of the viewer
_AMBIENT = 0.3  # the share of its colour that an unlit surface keeps
_DIFFUSE = 0.7  # the share that full light adds
_HIGHLIGHT = 0.15  # the white that a highlight adds
_SHININESS = 24  # the higher, the smaller the highlights
_INTERIOR_BRIGHTNESS = 0.8  # of the surfaces behind a cut, so that the cut face stands out
_CUT_FACE_WHITE = 0.25  # the share of white in the colour of a cut face

CAPTION_HEIGHT = 34  # pixels, for two lines
_CAPTION_FONT_PIXELS = 12
_CAPTION_INDENT_PIXELS = 4
_CAPTION_SPACING_PIXELS = 2


class _Faces(NamedTuple):
    """Triangles that face out of a region of tissue."""

    triangles: Triangles
    regions: Indices


class _Hits(NamedTuple):
    """The places where the pixels' rays first meet a face."""

    pixels: Indices  # into the flattened picture
    faces: Indices
    weights: Matrix  # (N, 3) of the face's corners
    is_leaving: Mask  # a ray that first leaves a region began inside it, at the cut


def render(mesh: RegionMesh, anatomy: Anatomy, size: int, width_mm: float, *, cut: bool = False) -> Image.Image:
    """The tissue seen from the front; with `cut`, without its front half."""
    side = size * _OVERSAMPLING
    points = _in_view(mesh.points, side, width_mm)
    cut_depth = np.median(points[:, _DEPTH]) if cut else None
    tissue = _drawn_regions(mesh, anatomy)
    faces = _faces_that_may_show(mesh, points, tissue, cut_depth)
    hits = _nearest_hits(points, faces.triangles, side, cut_depth)

    vertex_normals = unit(vertex_area_vectors(points, mesh.boundary(tissue))) * _HANDEDNESS
    corner_normals = vertex_normals[faces.triangles[hits.faces]]
    normals = unit(np.einsum("ij,ijk->ik", hits.weights, corner_normals))
    colours = _palette(mesh, anatomy)[faces.regions[hits.faces]]
    shaded = _shaded(colours, normals, brightness=_INTERIOR_BRIGHTNESS if cut else 1)
    flat = _CUT_FACE_WHITE + (1 - _CUT_FACE_WHITE) * colours

    picture = np.ones((side * side, 3))
    picture[hits.pixels] = np.where(hits.is_leaving[:, None], flat, shaded)
    return to_image(picture.reshape(side, side, 3)).reduce(_OVERSAMPLING)


def _in_view(points_mm: Points, side: int, width_mm: float) -> Points:
    """Each point's row, column and depth in pixels, with the shape in the middle of the picture."""
    middle = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2
    points = (points_mm - middle) @ FRONT * (side / width_mm)
    points[:, :_DEPTH] += side / 2
    return points


def _drawn_regions(mesh: RegionMesh, anatomy: Anatomy) -> set[str]:
    """All but the pools that a wall encloses. A pool without a wall is drawn itself."""
    exposed_indices = np.union1d(mesh.inside[mesh.outside == 0], mesh.outside[mesh.inside == 0])
    exposed = {mesh.regions[index] for index in exposed_indices}
    enclosed_pools = set(anatomy.pools) - exposed
    return set(mesh.regions[1:]) - enclosed_pools


def _faces_that_may_show(mesh: RegionMesh, points: Points, tissue: set[str], cut_depth: float | None) -> _Faces:
    """From outside, only the front of the skin can be seen. In a cut, only what reaches behind it can."""
    inner, outer = mesh.sides_in(tissue)
    triangles = np.concatenate([mesh.triangles[inner], mesh.triangles[outer, ::-1]])
    regions = np.concatenate([mesh.inside[inner], mesh.outside[outer]])
    if cut_depth is None:
        neighbours = np.concatenate([mesh.outside[inner], mesh.inside[outer]])
        faces_viewer = area_vectors(points, triangles)[:, _DEPTH] * _HANDEDNESS < 0
        may_show = faces_viewer & (neighbours == 0)
    else:
        may_show = points[triangles, _DEPTH].max(axis=1) > cut_depth
    return _Faces(triangles[may_show], regions[may_show])


def _nearest_hits(points: Points, triangles: Triangles, side: int, cut_depth: float | None) -> _Hits:
    """Cast a ray through each pixel, and keep its nearest crossing as a depth buffer does."""
    faces, rays, weights, facing = crossings(points[triangles], (side, side))
    pixels = rays[:, 0] * side + rays[:, 1]
    depths = np.einsum("ij,ij->i", weights, points[triangles[faces], _DEPTH])
    is_leaving = facing * _HANDEDNESS > 0
    candidates = np.flatnonzero(~is_leaving if cut_depth is None else depths > cut_depth)

    depths[is_leaving] -= _TIE_BREAK_PIXELS
    depth_buffer = np.full(side * side, np.inf)
    np.minimum.at(depth_buffer, pixels[candidates], depths[candidates])
    is_nearest = depths[candidates] == depth_buffer[pixels[candidates]]
    nearest = candidates[is_nearest]
    return _Hits(pixels[nearest], faces[nearest], weights[nearest], is_leaving[nearest])


def _palette(mesh: RegionMesh, anatomy: Anatomy) -> Matrix:
    """A row of red, green and blue for each region. The first, for the outside, is white."""
    colours = [anatomy.colour_of(region) for region in mesh.regions[1:]]
    return np.array([(1, 1, 1), *colours])


def _shaded(colours: Matrix, normals: Points, brightness: float) -> Matrix:
    """Light (N, 3) colours: colour (ambient + diffuse c) brightness + highlight c^shininess, c = max(n · light, 0)."""
    cosines = np.clip(normals @ _LIGHT, 0, 1)[:, None]
    matte = colours * (_AMBIENT + _DIFFUSE * cosines) * brightness
    return matte + _HIGHLIGHT * cosines**_SHININESS


def to_image(colours: Array) -> Image.Image:
    """`colours` is (height, width, 3), from 0 to 1."""
    levels = 255 * colours.clip(0, 1)
    return Image.fromarray(levels.astype(np.uint8))


def sheet(tiles: Sequence[tuple[Image.Image, str]], columns: int) -> Image.Image:
    """Equally large pictures in a grid, each over a caption of up to two lines."""
    columns = min(columns, len(tiles))
    first_picture, _ = tiles[0]
    width = first_picture.width
    height = first_picture.height + CAPTION_HEIGHT
    rows = math.ceil(len(tiles) / columns)
    page = Image.new("RGB", (columns * width, rows * height), "white")
    font = ImageFont.load_default(_CAPTION_FONT_PIXELS)
    for index, (picture, caption) in enumerate(tiles):
        # Each tile is drawn apart, so that a long caption is cut off and does not run into the next.
        tile = Image.new("RGB", (width, height), "white")
        tile.paste(picture)
        caption_corner = (_CAPTION_INDENT_PIXELS, picture.height + 1)
        ImageDraw.Draw(tile).text(caption_corner, caption, fill="black", font=font, spacing=_CAPTION_SPACING_PIXELS)
        row, column = divmod(index, columns)
        page.paste(tile, (column * width, row * height))
    return page


def gallery(meshes: Mapping[str, RegionMesh], anatomy: Anatomy, size: int = 220) -> Image.Image:
    """Shapes side by side at one scale: whole above, cut open below."""
    width_mm = _GALLERY_MARGIN * max(_extent_mm(mesh) for mesh in meshes.values())
    whole = [(render(mesh, anatomy, size, width_mm), "") for mesh in meshes.values()]
    cut_open = [(render(mesh, anatomy, size, width_mm, cut=True), name) for name, mesh in meshes.items()]
    return sheet(whole + cut_open, columns=len(meshes))


def _extent_mm(mesh: RegionMesh) -> float:
    """The greater of the height and the width that the viewer sees."""
    height, width, _ = np.ptp(mesh.points @ FRONT, axis=0)
    return max(height, width)
