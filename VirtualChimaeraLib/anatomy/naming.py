"""The description of an organ, from the names that a user gives its labels."""

import colorsys
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..geometry.mesh import RegionMesh
from .description import Anatomy

_GOLDEN_TURN = 0.381966  # keeps any number of hues apart


def organ_anatomy(name: str, parts: Sequence[str]) -> Anatomy:
    """Each label is a part of one solid region."""
    colours = {
        part: [round(value, 2) for value in colorsys.hsv_to_rgb(index * _GOLDEN_TURN % 1, 0.62, 0.8)]
        for index, part in enumerate(parts)
    }
    return Anatomy(name, {part: [part] for part in parts}, {part: part for part in parts}, [], {}, {}, colours)


def restricted(anatomy: Anatomy, regions: Collection[str]) -> Anatomy:
    """With only these regions. Vessels have no lids then, and end where their labels do."""
    parts = {part: kept for part, own in anatomy.parts.items() if (kept := [r for r in own if r in regions])}
    return Anatomy(
        anatomy.name,
        parts,
        {part: region for part, region in anatomy.chambers.items() if region in regions},
        [pool for pool in anatomy.pools if pool in regions],
        {},
        {},
        {part: anatomy.colours[part] for part in parts},
    )


def measurable_on(mesh: RegionMesh, anatomy: Anatomy) -> Anatomy:
    """Without the measurements that need a surface which `mesh` lacks."""
    touching = {frozenset((mesh.regions[a], mesh.regions[b])) for a, b in zip(mesh.inside, mesh.outside, strict=True)}
    lacking = [
        name
        for name, (kind, wall, *sides) in anatomy.measurements().items()
        if kind == "thickness" and any({wall, side} not in touching for side in sides)
    ]
    return replace(anatomy, unmeasured=lacking)
