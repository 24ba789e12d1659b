"""The formats, and what can be asked of each. Nothing heavy is imported here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError

_PARTS = ("tissue", "extent")
_SOLID = (*_PARTS, "edge_mm", "order", "helix_deg")
_IMAGE = (*_PARTS, "spacing_mm", "grid", "centre", "crop")


@dataclass(frozen=True)
class Format:
    writer: str  # a function of this package
    options: tuple[str, ...]
    tissue: str = "both"  # unless the user says otherwise
    length_unit: str = "mm"

    @property
    def is_solid(self) -> bool:
        return "edge_mm" in self.options

    @property
    def is_for_solvers(self) -> bool:
        """Such files hold the true heart. The others lie over the scan, even where that is a mirror image."""
        return self.is_solid or self.writer == "openfoam.write"


FORMATS = {
    "vtp": Format("surface_files.write_vtp", ()),
    "stl": Format("surface_files.write_stl", _PARTS),
    "ply": Format("surface_files.write_ply", _PARTS),
    "obj": Format("surface_files.write_obj", _PARTS),
    "vtu": Format("vtk_solids.write_vtu", _SOLID),
    "opencarp": Format("opencarp.write", (*_PARTS, "edge_mm", "helix_deg"), "walls", "um"),
    "svmultiphysics": Format("vtk_solids.write_svmultiphysics", _SOLID, "walls"),
    "febio": Format("febio.write", _SOLID, "walls"),
    "abaqus": Format("abaqus.write", _SOLID, "walls"),
    "openfoam": Format("openfoam.write", ("extent",), "blood", "m"),
    "nifti": Format("label_maps.write_nifti", _IMAGE),
    "seg.nrrd": Format("label_maps.write_seg_nrrd", _IMAGE),
}


@dataclass(frozen=True)
class Options:
    format: str
    tissue: str
    extent: str = "whole"
    edge_mm: float | None = None  # None for the atlas's own tetrahedra
    order: int = 1
    helix_deg: tuple[float, float] = (60.0, -60.0)  # at the endocardium and the epicardium
    spacing_mm: float | None = None
    grid: Path | None = None
    centre: bool = False
    crop: bool = False  # whether the grid may cut a heart off

    @classmethod
    def of(cls, format: str, given: Mapping[str, Any]) -> "Options":
        if (kind := FORMATS.get(format := format.lower())) is None:
            raise InputError(f"'{format}' is not an export format. Use one of: {', '.join(FORMATS)}.")
        given = {name: value for name, value in given.items() if value is not None}
        usual = {field.name: field.default for field in fields(cls)} | {"tissue": kind.tissue}
        if unfit := [name for name, value in given.items() if name not in kind.options and value != usual.get(name)]:
            raise InputError(f"{format} has no use for {unfit[0]}. It takes: {', '.join(kind.options) or 'nothing'}.")
        helix = given.get("helix_deg", cls.helix_deg)
        if not isinstance(helix, tuple | list) or len(helix) != 2 or not all(_within(a, -90, 90) for a in helix):
            raise InputError("The helix needs two angles from -90 to 90: the endocardium's and the epicardium's.")
        for name in ("edge_mm", "spacing_mm"):
            if not _within(given.get(name, 1), 1e-3, 1e3):
                raise InputError(f"{name} cannot be {given[name]}. Give a positive length in millimetres.")
        if given.get("order", 1) not in (1, 2):
            raise InputError(f"The order cannot be {given['order']}. Use 1 for linear elements, or 2 for quadratic.")
        if "grid" in given and "spacing_mm" in given:
            raise InputError("Both a grid and a spacing were given. Give one: an image brings its own spacing.")
        if given.get("centre") and "grid" not in given:
            raise InputError("There is no image to centre the hearts on. Give its file as the grid.")
        if given.get("crop") and "grid" not in given:
            raise InputError("There is no image to crop the hearts to. Give its file as the grid.")
        grid = Path(given["grid"]).absolute() if "grid" in given else None
        settled: dict[str, Any] = {"tissue": kind.tissue, **given, "helix_deg": tuple(helix), "grid": grid}
        return cls(format, **settled)


def _within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and low <= value <= high
