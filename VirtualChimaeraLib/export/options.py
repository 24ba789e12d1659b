"""The formats, and what can be asked of each. Nothing heavy is imported here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from ..runtime.names import suggestion, unknown_name

_DOMAIN_OPTIONS = ("tissue", "extent")
_SOLID_OPTIONS = (*_DOMAIN_OPTIONS, "edge_mm", "order", "helix_deg")
_IMAGE_OPTIONS = (*_DOMAIN_OPTIONS, "spacing_mm", "grid", "centre", "crop")

_STEEPEST_HELIX_DEG = 90
_SHORTEST_MM = 1e-3  # of an edge or a voxel
_LONGEST_MM = 1e3


@dataclass(frozen=True, kw_only=True)
class Format:
    """An export format. Its writer is named and not imported, so that listing the formats stays quick.

    A writer's first argument, `place`, is the heart's path without a suffix. It adds one, or makes a folder there.
    The writer of a solid is called as `write(place, mesh, domain)`, and any other as
    `write(place, heart, domain, options)`. The latter may return a `HeartEntry` with figures for the manifest.
    """

    summary: str  # one line, for the `list` command
    writer: str  # "module.function" in this package
    options: tuple[str, ...]  # the fields of `Options` that it takes
    tissue: str = "both"  # unless the user says otherwise
    length_unit: str = "mm"

    @property
    def is_solid(self) -> bool:
        return "edge_mm" in self.options

    @property
    def is_label_map(self) -> bool:
        return "grid" in self.options

    @property
    def is_for_solvers(self) -> bool:
        """Such files hold the true heart. The others lie over the scan, even where that is a mirror image."""
        return self.is_solid or self.writer == "openfoam.write"


FORMATS = {
    "vtp": Format(
        summary="the whole heart as one labelled VTK surface",
        writer="surface_files.write_vtp",
        options=(),
    ),
    "stl": Format(
        summary="one closed STL surface for each region",
        writer="surface_files.write_stl",
        options=_DOMAIN_OPTIONS,
    ),
    "ply": Format(
        summary="one closed PLY surface for each region",
        writer="surface_files.write_ply",
        options=_DOMAIN_OPTIONS,
    ),
    "obj": Format(
        summary="one closed OBJ surface for each region",
        writer="surface_files.write_obj",
        options=_DOMAIN_OPTIONS,
    ),
    "vtu": Format(
        summary="VTK tetrahedra with fibres, coordinates and named surfaces",
        writer="vtk_solids.write_vtu",
        options=_SOLID_OPTIONS,
    ),
    "opencarp": Format(
        summary="tetrahedra, fibres and surfaces for openCARP, in micrometres",
        writer="opencarp.write",
        options=(*_DOMAIN_OPTIONS, "edge_mm", "helix_deg"),
        tissue="walls",
        length_unit="um",
    ),
    "svmultiphysics": Format(
        summary="a mesh-complete folder with fibres, for svMultiPhysics",
        writer="vtk_solids.write_svmultiphysics",
        options=_SOLID_OPTIONS,
        tissue="walls",
    ),
    "febio": Format(
        summary="an FEBio 4 model with fibres and placeholder materials",
        writer="febio.write",
        options=_SOLID_OPTIONS,
        tissue="walls",
    ),
    "abaqus": Format(
        summary="a mesh with fibres, to include in an Abaqus or CalculiX deck",
        writer="abaqus.write",
        options=_SOLID_OPTIONS,
        tissue="walls",
    ),
    "openfoam": Format(
        summary="the blood as an OpenFOAM case for snappyHexMesh, in metres",
        writer="openfoam.write",
        options=("extent",),
        tissue="blood",
        length_unit="m",
    ),
    "nifti": Format(
        summary="a label map as a compressed NIfTI image",
        writer="label_maps.write_nifti",
        options=_IMAGE_OPTIONS,
    ),
    "seg.nrrd": Format(
        summary="a Slicer segmentation with named, coloured segments",
        writer="label_maps.write_seg_nrrd",
        options=_IMAGE_OPTIONS,
    ),
}


@dataclass(frozen=True)
class Options:
    """All that a user asked of one export."""

    format: str
    tissue: str
    extent: str = "whole"
    edge_mm: float | None = None  # None for the atlas's tetrahedra
    order: int = 1  # 1 for linear elements, and 2 for quadratic ones
    helix_deg: tuple[float, float] = (60.0, -60.0)  # at the endocardium and the epicardium
    spacing_mm: float | None = None  # of a label map's voxels
    grid: Path | None = None  # an image whose voxels a label map takes
    centre: bool = False  # whether each heart is moved to the middle of the grid
    crop: bool = False  # whether the grid may cut a heart off

    @classmethod
    def of(cls, format: str, given: Mapping[str, Any]) -> "Options":
        """Check the user's options, and fill in the rest. A value of None counts as not given."""
        format = format.lower()
        if format not in FORMATS:
            raise unknown_name(format, "an export format", FORMATS)
        chosen = {name: value for name, value in given.items() if value is not None}
        _check_that_format_takes(format, chosen)
        helix_deg = chosen.get("helix_deg", cls.helix_deg)
        _check_helix(helix_deg)
        _check_lengths_and_order(chosen)
        _check_grid(chosen)

        chosen.setdefault("tissue", FORMATS[format].tissue)
        chosen["helix_deg"] = tuple(helix_deg)
        if "grid" in chosen:
            chosen["grid"] = Path(chosen["grid"]).absolute()
        return cls(format, **chosen)


def _check_that_format_takes(format: str, chosen: Mapping[str, Any]) -> None:
    """An option that the format has no use for is let through only at its default."""
    taken = FORMATS[format].options
    defaults: dict[str, Any] = {field.name: field.default for field in fields(Options)}
    defaults["tissue"] = FORMATS[format].tissue
    for name, value in chosen.items():
        if name not in taken and value != defaults.get(name):
            hint = "" if name in defaults else suggestion(name, taken)
            listed = ", ".join(taken) or "nothing"
            raise InputError(f"{format} has no use for {name}.{hint} It takes: {listed}.")


def _check_helix(helix_deg: Any) -> None:
    steepest = _STEEPEST_HELIX_DEG
    is_pair = isinstance(helix_deg, tuple | list) and len(helix_deg) == 2
    if not is_pair or not all(_is_within(angle, -steepest, steepest) for angle in helix_deg):
        raise InputError(
            f"The helix needs two angles from -{steepest} to {steepest}: the endocardium's and the epicardium's."
        )


def _check_lengths_and_order(chosen: Mapping[str, Any]) -> None:
    for name in ("edge_mm", "spacing_mm"):
        if name in chosen and not _is_within(chosen[name], _SHORTEST_MM, _LONGEST_MM):
            raise InputError(f"{name} cannot be {chosen[name]}. Give a positive length in millimetres.")
    if "order" in chosen and chosen["order"] not in (1, 2):
        raise InputError(f"The order cannot be {chosen['order']}. Use 1 for linear elements, or 2 for quadratic.")


def _check_grid(chosen: Mapping[str, Any]) -> None:
    has_grid = "grid" in chosen
    if has_grid and "spacing_mm" in chosen:
        raise InputError("Both a grid and a spacing were given. Give one: an image brings its own spacing.")
    if chosen.get("centre") and not has_grid:
        raise InputError("There is no image to centre the hearts on. Give its file as the grid.")
    if chosen.get("crop") and not has_grid:
        raise InputError("There is no image to crop the hearts to. Give its file as the grid.")


def _is_within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and low <= value <= high
