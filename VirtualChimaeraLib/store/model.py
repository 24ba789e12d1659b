"""A trained model, and its folder."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..anatomy.atlas import ATLAS_FILE
from ..anatomy.description import ASSETS
from ..anatomy.layout import Layout
from ..inputs.body_size import BSA, indexed_name
from ..models.interface import Generator, generator_class, needs_torch
from ..runtime.archive import read_archive, unpacking, write_archive, write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from ..runtime.outputs import result_folder
from ..runtime.progress import Progress, console
from ..sampling.specification import Where
from .format_1 import folded_population, upgraded_model
from .on_atlas import OnAtlas

if TYPE_CHECKING:
    from ..models.composition.composer import Composer
    from ..sampling.groups import Population
    from ..sampling.shapes import ShapeMaker
    from .cohort import Cohort
    from .study import Study

BUNDLED_MODELS = ASSETS / "models"
DEFAULT_MODEL = "tapered"


class Model(OnAtlas):
    """Methods import what they need when called: a model is also opened where only training's libraries exist."""

    MARKER = "model.json"
    SHAPE: ClassVar = dict.fromkeys(("generator", "choice", "note", "fingerprint"), str) | {
        "subjects": int,
        "subjects_by_part": {str: int},
        "covariates": [str],
        "measurements": {str: {"min": float | int, "max": float | int}},
    }

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        with unpacking(self.path / self.MARKER, "model"):
            self.description = upgraded_model(self.description)

    @property
    def is_bundled(self) -> bool:
        return self.path.parent == BUNDLED_MODELS

    @property
    def needs_torch(self) -> bool:
        return needs_torch(self.description["generator"])

    @cached_property
    def layout(self) -> Layout:
        with unpacking(self.path / "layout.npz", "layout"):
            return Layout.from_arrays(self.atlas, self._archives["layout"])

    @cached_property
    def generator(self) -> Generator:
        with blaming(self.path):
            kind = generator_class(self.description["generator"])
        return kind.from_arrays(self.layout, self._archives["generator"])

    @cached_property
    def composer(self) -> "Composer":
        from ..models.composition.composer import Composer

        return Composer.from_arrays(self.layout, self._archives["composer"])

    @cached_property
    def shapes(self) -> "ShapeMaker[Generator]":
        from ..models.composition.seams import rigidly_aligned
        from ..sampling.shapes import ShapeMaker

        return ShapeMaker(
            self.generator, partial(rigidly_aligned, self.layout) if self.generator.assembled else self.composer.compose
        )

    def shapes_of(self, population: "Population") -> "ShapeMaker":
        """What makes shapes of a population's codes, which are either the generator's or those of free shapes."""
        if len(population.groups[0].mean) == self.generator.size:
            return self.shapes
        return self._free_shapes

    @cached_property
    def _free_shapes(self) -> "ShapeMaker":
        from ..models.linear.free import FreeShapes
        from ..sampling.shapes import ShapeMaker

        return ShapeMaker(FreeShapes(self.layout), self.shapes.compose)

    @cached_property
    def _archives(self) -> dict[str, dict[str, Array]]:
        """Checked against the fingerprint, so whatever then goes wrong with them is not the files' fault."""
        names = ("layout", "generator", "composer")[: 3 if self.needs_torch else 2]
        archives = {name: read_archive(self.path / f"{name}.npz", name)[1] for name in names}
        groups = None
        if self.description["format_version"] > 1:
            groups, archives["population"] = self._stored_population
        if _fingerprint(archives, groups) != self.description["fingerprint"]:
            raise InputError(f"{self.path}: its files are not all of one model. Copy the whole folder again.")
        return archives

    @cached_property
    def population(self) -> "Population":
        from ..sampling.groups import Population

        if "population" not in self._archives:
            return folded_population(self.path / "subjects.npz", self.generator.size)
        return Population.from_stored(*self._stored_population)

    @cached_property
    def _stored_population(self) -> tuple[dict[str, Any], dict[str, Array]]:
        description, arrays = read_archive(self.path / "population.npz", "population")
        return description.get("population", {}), arrays

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        return [ATLAS_FILE, "layout.npz", "generator.npz", "composer.npz", "population.npz", "subjects.npz"]

    @property
    def assumed(self) -> list[str]:
        """The measurements that the training data never showed, whose values are therefore the atlas's."""
        shown = self.atlas.anatomy.shown_with(self.description["measurements"])
        return [name for name in self.atlas.anatomy.recipes if name not in shown]

    @property
    def measurements(self) -> list[str]:
        """Those that its training subjects showed, and their indexed values if it knows body sizes."""
        shown = [name for name in self.atlas.anatomy.recipes if name not in self.assumed]
        return [*shown, *filter(None, map(indexed_name, shown))] if self.description.get("has_body_size") else shown

    @property
    def conditions(self) -> list[str]:
        """The names that its training subjects give a meaning in a request's `where`."""
        area = [BSA] if self.description.get("has_body_size") else []
        return list(dict.fromkeys([*self.measurements, *area, *self.description["covariates"]]))

    def generate(
        self,
        n: int | None = None,
        *,
        seed: int | None = None,
        sampling: str | None = None,
        where: Where = None,
        strata: Iterable[Mapping[str, Any]] | None = None,
        fixed: Mapping[str, Any] | None = None,
        specification: str | Path | None = None,
        out: str | Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        overwrite: bool = False,
        progress: Progress = console,
    ) -> "Cohort":
        """Draw `n` valid hearts; by default from the fitted population, with seed 0.

        `where` maps measurements and covariates to a range, a target or a category. Each of `strata` has a `share` and
        its own `where`. `fixed` names a `study`, a `subject` and `parts` that every heart takes from it.
        `specification` is a file with any of these, or a cohort's provenance.json.
        """
        from ..workflows.generating import generate
        from ..workflows.requests import make_request

        request = make_request(
            self, specification, hearts=n, seed=seed, sampling=sampling, where=where, strata=strata, fixed=fixed
        )
        return generate(self, request, out, workers, scheduler, overwrite, progress)

    def complete(
        self,
        study: "Study | str | Path",
        *,
        parts: str | Iterable[str] | None = None,
        subjects: Iterable[str] | None = None,
        samples: int = 0,
        seed: int = 0,
        out: str | Path | None = None,
        overwrite: bool = False,
        progress: Progress = console,
    ) -> "Cohort":
        """Each `ok` subject's likeliest whole heart, where the subject lies, and `samples` plausible alternatives.

        With `parts`, such as "lv,rv", the subjects' other parts are ignored. `subjects` picks some by id.
        """
        from ..workflows.completing import complete_study
        from .study import load_study

        return complete_study(self, load_study(study), parts, subjects, samples, seed, out, overwrite, progress)

    def explore(self, modes: Mapping[str, float], *, out: str | Path | None = None) -> "Cohort":
        """The heart that lies so many standard deviations along some modes, such as {"lv 1": 2, "la 3": -1}."""
        from ..workflows.exploring import along_modes

        return along_modes(self, modes, out)

    def chimaera(
        self, study: "Study | str | Path", donors: Mapping[str, str], *, out: str | Path | None = None
    ) -> "Cohort":
        """One heart from real subjects' parts: `donors` maps a part to a subject's id. Other parts are average."""
        from ..workflows.exploring import from_donors

        return from_donors(self, study, donors, out)


def write_model(
    folder: Path,
    description: Mapping[str, Any],
    generator: Generator,
    composer: Mapping[str, Array] | None,
    population: "Population",
    overwrite: bool,
) -> None:
    archives = {"layout": generator.layout.arrays(), "generator": generator.arrays()} | (
        {"composer": composer} if composer else {}
    )
    groups, arrays = population.stored()
    identity = {
        "fingerprint": _fingerprint(archives | {"population": arrays}, groups),
        "atlas": generator.layout.atlas.fingerprint,
    }
    with result_folder(folder, Model.MARKER, overwrite, Model.files_of) as draft:
        generator.layout.atlas.save(draft / ATLAS_FILE)
        for name, own in archives.items():
            write_archive(draft / f"{name}.npz", name, {}, own)
        write_archive(draft / "population.npz", "population", {"population": groups}, arrays)
        write_description(draft / Model.MARKER, "model", {**description, **identity})


def _fingerprint(archives: Mapping[str, Mapping[str, Array]], groups: Mapping[str, Any] | None) -> str:
    """Of all that decides which hearts a request gives. Format 1's covered only the generator's numbers."""
    digest = hashlib.sha256()
    for arrays in archives.values():
        for array in arrays.values():
            digest.update(array.tobytes())
    if groups:
        shapes = [(name, array.shape) for arrays in archives.values() for name, array in arrays.items()]
        digest.update(json.dumps([shapes, groups]).encode())
    return digest.hexdigest()[:16]


def bundled_models() -> list[str]:
    """Their names, the default first."""
    names = (file.parent.name for file in BUNDLED_MODELS.glob(f"*/{Model.MARKER}"))
    return sorted(names, key=lambda name: (name != DEFAULT_MODEL, name))


def load_model(path: str | Path | Model | None = None) -> Model:
    """Open a model's folder, or a bundled model by name; with no argument, the default one."""
    if isinstance(path, Model):
        return path
    if path is None or (str(path) in bundled_models() and not Path(path, Model.MARKER).exists()):
        return Model(BUNDLED_MODELS / (path or DEFAULT_MODEL))
    return Model(path)
