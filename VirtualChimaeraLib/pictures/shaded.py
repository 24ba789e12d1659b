"""Shaded pictures of shapes, drawn without OpenGL so that they work on any server."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..anatomy.description import Anatomy
from ..geometry.mesh import RegionMesh, area_vectors, unit, vertex_area_vectors
from ..geometry.rasterise import crossings
from ..runtime.arrays import Array

# Columns: down the picture, across it, and away from the viewer, who faces the patient.
FRONT = np.array([[0.0, 1, 0], [0, 0, 1], [-1, 0, 0]])
_LIGHT = unit(np.array([-0.45, -0.35, -0.8]))
_OVERSAMPLING = 2
CAPTION_HEIGHT = 34


def render(mesh: RegionMesh, anatomy: Anatomy, size: int, width_mm: float, *, cut: bool = False) -> Image.Image:
    """The tissue seen from the front; with `cut`, without its front half."""
    pixels = size * _OVERSAMPLING
    points = (mesh.points - (mesh.points.min(axis=0) + mesh.points.max(axis=0)) / 2) @ FRONT * (pixels / width_mm)
    points[:, :2] += pixels / 2
    bare = {mesh.regions[region] for region in np.unique((mesh.inside + mesh.outside)[mesh.inside * mesh.outside == 0])}
    tissue = set(mesh.regions[1:]) - (set(anatomy.pools) - bare)  # a pool without a wall is drawn itself
    inner, outer = mesh.sides_in(tissue)
    surfaces = [(inner, mesh.triangles, mesh.inside), (outer, mesh.triangles[:, ::-1], mesh.outside)]
    triangles, regions = (np.concatenate([surface[i][surface[0]] for surface in surfaces]) for i in (1, 2))
    # Only what may be seen is drawn: from outside the skin's front, and in a cut what reaches behind it.
    behind = points[triangles, 2].max(axis=1) > np.median(points[:, 2])
    on_skin = np.concatenate([mesh.outside[inner], mesh.inside[outer]]) == 0
    in_front = area_vectors(points, triangles)[:, 2] * np.linalg.det(FRONT) < 0
    drawn = behind if cut else in_front & on_skin
    triangles, regions = triangles[drawn], regions[drawn]
    triangle, rays, weights, facing = crossings(points[triangles], (pixels, pixels))
    depth = np.einsum("ij,ij->i", weights, points[triangles[triangle], 2])
    leaving = facing * np.linalg.det(FRONT) > 0
    shown = np.flatnonzero(depth > np.median(points[:, 2]) if cut else ~leaving)
    pixel = rays[:, 0] * pixels + rays[:, 1]
    depth -= 1e-3 * leaving
    nearest = np.full(pixels * pixels, np.inf)
    np.minimum.at(nearest, pixel[shown], depth[shown])
    shown = shown[depth[shown] == nearest[pixel[shown]]]

    vertex_normals = unit(vertex_area_vectors(points, mesh.boundary(tissue))) * np.linalg.det(FRONT)
    normals = unit(np.einsum("ij,ijk->ik", weights[shown], vertex_normals[triangles[triangle[shown]]]))
    lit = np.clip(normals @ _LIGHT, 0, 1)[:, None]
    colours = np.array([[1, 1, 1], *map(anatomy.colour_of, mesh.regions[1:])])[regions[triangle[shown]]]
    shaded = colours * (0.3 + 0.7 * lit) * (0.8 if cut else 1) + 0.15 * lit**24
    image = np.ones((pixels * pixels, 3))
    image[pixel[shown]] = np.where(leaving[shown, None], 0.25 + 0.75 * colours, shaded)  # a cut face is flat
    return to_image(image.reshape(pixels, pixels, 3)).reduce(_OVERSAMPLING)


def to_image(colours: Array) -> Image.Image:
    return Image.fromarray((255 * colours.clip(0, 1)).astype(np.uint8))


def sheet(tiles: Sequence[tuple[Image.Image, str]], columns: int) -> Image.Image:
    """Equally large pictures in a grid, each over a caption of up to two lines."""
    columns = min(columns, len(tiles))
    width, height = tiles[0][0].width, tiles[0][0].height + CAPTION_HEIGHT
    page = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * height), "white")
    font = ImageFont.load_default(12)
    for index, (picture, caption) in enumerate(tiles):
        tile = Image.new("RGB", (width, height), "white")
        tile.paste(picture)
        ImageDraw.Draw(tile).text((4, picture.height + 1), caption, fill="black", font=font, spacing=2)
        page.paste(tile, (index % columns * width, index // columns * height))
    return page


def gallery(meshes: Mapping[str, RegionMesh], anatomy: Anatomy, size: int = 220) -> Image.Image:
    """Shapes side by side at one scale: whole above, cut open below."""
    width_mm = 1.04 * max(np.ptp(mesh.points @ FRONT, axis=0)[:2].max() for mesh in meshes.values())
    tiles = [
        (render(mesh, anatomy, size, width_mm, cut=cut), name if cut else "")
        for cut in (False, True)
        for name, mesh in meshes.items()
    ]
    return sheet(tiles, len(meshes))
