"""What results of format version 1 lack, worked out from what they hold."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..inputs.fingerprints import digest_of
from ..runtime.archive import conforms, expect, read_archive, read_description, unpacking
from ..runtime.errors import InputError
from ..runtime.files import file_stem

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


def upgraded_record(record: Mapping[str, Any]) -> dict[str, Any]:
    was_fitted = not {"dice", "largest_slice_shift_mm"}.isdisjoint(record["figures"])
    unlike_its_source = "mirror image of the others" in record["reason"]
    return {
        **record,
        "units": {},
        "named_id": False,
        "listed_by": "",
        "unlisted": False,
        "source_mirrored": record["mirrored"] != unlike_its_source if was_fitted else None,
        "ballot": None,
    }


def upgraded_model(description: dict[str, Any]) -> dict[str, Any]:
    """Within `unpacking`: with one digest of all training subjects in place of each one's fingerprint."""
    if "training_set" not in description:
        expect(conforms(description, {"subject_fingerprints": [str]}))
        description = {**description, "training_set": digest_of(description["subject_fingerprints"])}
        del description["subject_fingerprints"]
    return description


def folded_population(file: Path, size: int) -> "Population":
    """Groups, from the code and the covariates of each training subject."""
    from ..sampling.covariate_choice import choose_covariates
    from ..sampling.grouping import Sample, learn_population

    description, arrays = read_archive(file, "subjects", "codes")
    with unpacking(file, "subjects"):
        expect(conforms(description, {"covariates": [{str: float | int | str}]}))
        expect(arrays["codes"].shape == (len(description["covariates"]), size))
    covariates = choose_covariates(description["covariates"], [], None).of_subjects
    return learn_population(Sample(arrays["codes"].astype(float), covariates), {})[0]


def exported_files(folder: Path) -> list[str]:
    """An export's own files, without a ledger to list them."""
    files = {"cohort.csv"}
    with suppress(InputError):
        shape = {"export_format": str, "regions": dict, "hearts": dict}
        manifest = read_description(folder / "manifest.json", "export", shape)
        names = [*manifest["regions"], *manifest.get("surfaces", [])]
        for pattern in _EXPORTED.get(manifest["export_format"], []):
            for heart in map(file_stem, manifest["hearts"]):
                files |= {"hearts/" + pattern.format(id=heart, name=name) for name in names}
    return not_edited(folder / "manifest.json", sorted(files))


def not_edited(marker: Path, names: Iterable[str]) -> list[str]:
    """A description was written last, so a file that is newer has been changed since."""
    files = {name: marker.parent / name for name in names}
    return [name for name, file in files.items() if file.is_file() and file.stat().st_mtime <= marker.stat().st_mtime]
