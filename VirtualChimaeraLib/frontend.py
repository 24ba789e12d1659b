"""All that a front end, such as the Slicer panel, may use beside the library's public names.

A front end imports `VirtualChimaeraLib` and this module, and nothing else of the library, so the rest is free to move.
Importing this module brings in no scipy, libigl or torch: a window must open quickly, and before they are installed.
The functions that need such packages import them when called, and belong in a worker process.
"""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .anatomy.atlas import ATLAS_FILE, Atlas
from .anatomy.description import Anatomy
from .anatomy.planes import Plane, cardiac_planes, has_cardiac_planes
from .anatomy.terminology import terminology_entry
from .anatomy.words import measurement_words, region_words
from .evaluation import QUANTILES
from .export.options import FORMATS, Format
from .geometry.grid import RAS_TO_LPS
from .geometry.mesh import RegionMesh, compacted
from .geometry.similarity import Similarity
from .inputs.inventory import Inventory
from .inputs.label import Label, terminology_in
from .inputs.part_names import name_of
from .inputs.resolving import checked_structures
from .inputs.schemes import IGNORE, Labels, Scheme, pairs_in, scheme_names
from .meshing.volume.domain import TISSUES, WHOLE, extents_of
from .models.interface import GENERATOR_NAMES, needs_torch
from .runtime.archive import read_archive, write_archive
from .runtime.arrays import Matrix, Points, Triangles, Values
from .runtime.errors import blaming, explain
from .runtime.files import file_stem
from .runtime.names import unknown_name
from .runtime.outputs import is_vacant, tidy
from .runtime.progress import Update
from .runtime.records import Json, from_json, to_json
from .sampling import specification
from .sampling.coordinates import EXTREMES, SAMPLINGS
from .sampling.request import read_specification
from .store.model import bundled_models
from .store.stored_fit import Outline

if TYPE_CHECKING:
    from .api import Model

# fmt: off
__all__ = [  # noqa: RUF022
    # The types of what the public classes hand out, and the names of arrays' shapes.
    "Anatomy", "Atlas", "Outline", "RegionMesh", "Matrix", "Points", "Triangles", "Values",
    # Running a job, and the folder that it writes.
    "Update", "explain", "needs_torch", "is_vacant", "tidy", "ATLAS_FILE",
    # Filling menus, and checking a request before it is run.
    "choices", "samplings_of", "extents_of", "check_conditions", "read_specification",
    "range_of", "levels_of", "unknown_name",
    # Subjects and their labels.
    "Label", "Labels", "LabelScheme", "segment_label", "write_manifest", "file_stem", "scans_in",
    "Inventory", "inventory_as_json", "inventory_of",
    # Drawing hearts and reports.
    "Preview", "Similarity", "read_heart", "surface_of", "RAS_TO_LPS", "QUANTILES",
    "Plane", "cardiac_planes", "has_cardiac_planes", "terminology_entry", "measurement_words", "region_words",
]
# fmt: on


@dataclass(frozen=True)
class Choices:
    """What a user can choose from, whatever the model and the atlas."""

    models: Sequence[str]  # the bundled ones, with the default first
    generators: Sequence[str]  # with the default first
    label_schemes: Sequence[str]
    samplings: Sequence[str]  # `samplings_of` adds a model's
    formats: Mapping[str, Format]  # each has the `options` that it takes, and says whether it `is_solid`
    tissues: Sequence[str]
    extents: Sequence[str]  # `extents_of` adds an anatomy's


@cache
def choices() -> Choices:
    return Choices(
        models=tuple(bundled_models()),
        generators=GENERATOR_NAMES,
        label_schemes=tuple(scheme_names()),
        samplings=tuple(SAMPLINGS),
        formats=FORMATS,
        tissues=tuple(TISSUES),
        extents=(WHOLE,),
    )


def samplings_of(model: "Model") -> list[str]:
    """The usual ways of sampling, and one for the extremes of each of the model's measurements."""
    extremes = [EXTREMES + name for name in model.measurements]
    return [*SAMPLINGS, *extremes]


def range_of(model: "Model", name: str) -> tuple[float, float] | None:
    """The range of a measurement or a covariate among the model's subjects, if it is known."""
    if seen := model.info.measurements.get(name):
        return seen.min, seen.max
    scale = model.population.scales.get(name) if name in model.info.covariates else None
    return (scale.low, scale.high) if scale else None


def levels_of(model: "Model", name: str) -> list[str]:
    """The groups that a covariate has, unless it is a number."""
    return model.population.levels_of(name) if name in model.info.covariates else []


def check_conditions(where: Mapping[str, str]) -> None:
    """Refuse a malformed condition, such as a range that runs backwards."""
    specification.conditions(where)


class LabelScheme:
    """A user's statement of what labels mean in one anatomy. It refuses a region that the anatomy lacks."""

    def __init__(self, stated: Labels, anatomy: Anatomy) -> None:
        self._scheme = Scheme.parse(stated, anatomy)
        self.meanings = [IGNORE, *anatomy.labelled_regions]  # what a label can be said to mean

    @staticmethod
    def pairs_in(stated: Labels) -> dict[str, str]:
        """Turn a text such as "acdc" or "1=head,2=tail" into a mapping from label to meaning."""
        return pairs_in(stated)

    def guess(self, labels: Sequence[Label]) -> list[str]:
        """The meaning of each label, or "" where that is unclear. The labels may be several subjects'."""
        meanings = []
        for label, (structure, why, _) in zip(labels, self._scheme.meanings_of(labels), strict=True):
            if why and not structure:  # it may have lost to a label of another subject
                structure = self._scheme.meanings_of([label])[0].structure or structure
            if structure is None:
                meanings.append("")
            else:
                meanings.append(name_of(structure) or IGNORE)
        return meanings

    def resolve(self, labels: Sequence[Label]) -> list[str]:
        """The regions of each label of one subject, or "" for a label to ignore. Unclear labels are refused."""
        structures = checked_structures(labels, self._scheme.meanings_of(labels), self._scheme.anatomy)
        return [name_of(structure) for structure in structures]


def segment_label(name: str, terminology_entry: str) -> Label:
    """The label of a Slicer segment, which is known by its name or else by its terminology."""
    terminology = terminology_in(f"TerminologyEntry:{terminology_entry}")
    return Label(names=(name, terminology), value=None, size="segment")


def write_manifest(folder: Path, subject_ids: Iterable[str], write_subject: Callable[[str, Path], Path]) -> Path:
    """Put subjects that are held in memory into `folder`, and return a manifest of them for `register`.

    `write_subject` gets an id and an empty folder, and returns the file or the folder that holds that subject.
    """
    manifest = folder / "subjects.csv"
    with manifest.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "file"])
        for subject_id in subject_ids:
            subject_folder = folder / file_stem(subject_id)
            subject_folder.mkdir()
            with blaming(subject_id):
                written = write_subject(subject_id, subject_folder)
            rows.writerow([subject_id, written])
    return manifest


def inventory_as_json(inventory: Inventory) -> Json:
    """So that a worker can send it."""
    return to_json(inventory)


def inventory_of(contents: Json) -> Inventory:
    return from_json(Inventory, contents)


def scans_in(inputs: Iterable[str], labels: Labels, atlas: Atlas) -> dict[str, str]:
    """The scan that a manifest names for each subject, which a study does not keep. This is a worker's job."""
    from .inputs.finding import find_subjects

    scheme = Scheme.parse(labels, atlas.anatomy)
    subjects = find_subjects(map(Path, inputs), scheme)
    return {subject.id: str(subject.image) for subject in subjects if subject.image}


@dataclass(frozen=True, eq=False)
class Preview:
    """A linear stand-in for a model, which is quick enough for live sliders and needs only numpy."""

    average: Points
    moves: Mapping[str, Points]  # how far one standard deviation of each mode moves each vertex

    @staticmethod
    def write(model: "Model", file: Path) -> None:
        """Work out a model's preview and store it. This is a worker's job."""
        from .workflows.exploring import linear_preview

        average, moves = linear_preview(model)
        small_moves = {name: move.astype("float16") for name, move in moves.items()}
        write_archive(file, "preview", {}, {"average": average, **small_moves})

    @classmethod
    def read(cls, file: Path) -> Self:
        _, stored = read_archive(file, "preview")
        moves = {name: array.astype("float32") for name, array in stored.items()}
        average = moves.pop("average")
        return cls(average, moves)

    def points_at(self, modes: Mapping[str, float]) -> Points:
        """Return average + Σ deviations · move, over `modes` such as {"lv 1": 2.0}."""
        for name in modes:
            if name not in self.moves:
                raise unknown_name(name, "a mode", self.moves)
        offsets = [deviations * self.moves[name] for name, deviations in modes.items()]
        return self.average + sum(offsets)


def read_heart(file: Path) -> RegionMesh:
    """Read the heart that an `Update` names, before its cohort is finished."""
    from .geometry.polydata import read_mesh  # a worker that trains need not wait for VTK

    return read_mesh(file)


def surface_of(points: Points, triangles: Triangles) -> Any:
    """A vtkPolyData of the triangles, with only the points that they use, in ascending order of index."""
    from .geometry.polydata import to_polydata

    used_points, renumbered = compacted(points, triangles)
    return to_polydata(used_points, renumbered)
