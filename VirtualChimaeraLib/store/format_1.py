"""What results of format version 1 lack, worked out from what they hold."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from ..inputs.covariates import Covariates
from ..inputs.fingerprints import digest_of
from ..runtime.archive import expect, read_archive, read_description, unpacking
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.records import Json, MalformedError, from_json

if TYPE_CHECKING:
    from ..sampling.groups import Population

_SV_FILES = (
    "mesh-complete.mesh.vtu",
    "fibres.vtu",
    "sheets.vtu",
    "mesh-surfaces/{name}.vtp",
    "mesh-surfaces/{name}.vtu",
)
_CARP_FILES = ("heart.pts", "heart.elem", "heart.lon", "transmural.dat", "apicobasal.dat", "rotational.dat")
_FOAM_FILES = ("controlDict", "fvSchemes", "fvSolution", "blockMeshDict", "snappyHexMeshDict")
# What each format wrote under hearts/. A name is a region's or a surface's.
_EXPORTED = {
    **{kind: [f"{{id}}/{{name}}.{kind}"] for kind in ("stl", "ply", "obj")},
    "vtp": ["{id}.vtp"],
    "vtu": ["{id}.vtu", "surfaces/{id}.vtu"],
    "opencarp": [f"{{id}}/{file}" for file in (*_CARP_FILES, "{name}.vtx", "{name}.surf")],
    "svmultiphysics": [f"{{id}}/mesh-complete/{file}" for file in _SV_FILES],
    "febio": ["{id}.feb"],
    "abaqus": ["{id}.inp"],
    "openfoam": ["{id}/constant/triSurface/blood.stl", *(f"{{id}}/system/{file}" for file in _FOAM_FILES)],
    "nifti": ["{id}.nii.gz"],
    "seg.nrrd": ["{id}.seg.nrrd"],
}


@dataclass(frozen=True)
class _ModelSubjects:
    subject_fingerprints: list[str]


@dataclass(frozen=True)
class _SubjectsFile:
    covariates: list[Covariates]


@dataclass(frozen=True)
class _ExportContents:
    export_format: str
    regions: dict[str, Json]
    hearts: dict[str, Json]
    surfaces: list[str] = field(default_factory=list)


def assumed_source_mirrored(figures: Collection[str], mirrored: bool, reason: str) -> bool | None:
    """What a subject's fit assumed of its source; None for a mesh that came on the atlas."""
    if {"dice", "largest_slice_shift_mm"}.isdisjoint(figures):
        return None
    is_unlike_its_source = "mirror image of the others" in reason
    return mirrored != is_unlike_its_source


def upgrade_model(description: Json) -> None:
    """Within `unpacking`: put one digest of all training subjects in place of each one's fingerprint."""
    if isinstance(description, dict) and "training_set" not in description:
        fingerprints = from_json(_ModelSubjects, description).subject_fingerprints
        description["training_set"] = digest_of(fingerprints)
        del description["subject_fingerprints"]


def folded_population(file: Path, size: int) -> "Population":
    """Groups, from the code and the covariates of each training subject."""
    from ..sampling.covariate_choice import choose_covariates  # opening a model should not wait for scipy
    from ..sampling.grouping import Sample, learn_population

    description, arrays = read_archive(file, "subjects", "codes")
    with unpacking(file, "subjects"):
        stored = from_json(_SubjectsFile, description).covariates
        expect(arrays["codes"].shape == (len(stored), size))
    covariates = choose_covariates(stored, [], None).of_subjects
    population, _ = learn_population(Sample(arrays["codes"].astype(float), covariates), {})
    return population


def exported_files(folder: Path) -> list[str]:
    """An export's own files, without a ledger to list them."""
    marker = folder / "manifest.json"
    files = {"cohort.csv"}
    with suppress(InputError, MalformedError):
        contents = from_json(_ExportContents, read_description(marker, "export"))
        patterns = _EXPORTED.get(contents.export_format, [])
        names = [*contents.regions, *contents.surfaces]
        for pattern, heart, name in product(patterns, contents.hearts, names):
            files.add("hearts/" + pattern.format(id=file_stem(heart), name=name))
    return not_edited(marker, sorted(files))


def not_edited(marker: Path, names: Iterable[str]) -> list[str]:
    """A description was written last, so a file that is newer has been changed since."""
    files = {name: marker.parent / name for name in names}
    return [name for name, file in files.items() if file.is_file() and file.stat().st_mtime <= marker.stat().st_mtime]
