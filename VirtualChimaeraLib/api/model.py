"""A trained model, and its folder."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..atlas.anatomy import ASSETS
from ..atlas.atlas import ATLAS_FILE, Atlas, load_atlas
from ..atlas.layout import Layout
from ..cohorts.specification import Where
from ..generators.interface import Generator, generator_class, needs_torch
from ..runtime.archive import read_archive, read_description, write_archive, write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.outputs import Stored, result_folder
from ..runtime.progress import Progress, console

if TYPE_CHECKING:
    from ..cohorts.shapes import ShapeMaker
    from ..composition.composer import Composer
    from .cohort import Cohort
    from .study import Study

BUNDLED_MODELS = ASSETS / "models"
DEFAULT_MODEL = "tapered"


class Model(Stored):
    """Methods import what they need when called: a model is also opened where only training's libraries exist."""

    MARKER = "model.json"

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.description = read_description(self.path / self.MARKER, "model")

    @property
    def is_bundled(self) -> bool:
        return self.path.parent == BUNDLED_MODELS

    @property
    def needs_torch(self) -> bool:
        return needs_torch(self.description["generator"])

    @cached_property
    def atlas(self) -> Atlas:
        return load_atlas(self.path / ATLAS_FILE)

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_arrays(self.atlas, self._arrays("layout"))

    @cached_property
    def generator(self) -> Generator:
        return generator_class(self.description["generator"]).from_arrays(self.layout, self._arrays("generator"))

    @cached_property
    def composer(self) -> "Composer":
        from ..composition.composer import Composer

        return Composer.from_arrays(self.layout, self._arrays("composer"))

    @cached_property
    def shapes(self) -> "ShapeMaker":
        from ..cohorts.shapes import ShapeMaker
        from ..composition.seams import rigidly_aligned

        return ShapeMaker(
            self.generator, partial(rigidly_aligned, self.layout) if self.generator.assembled else self.composer.compose
        )

    def _arrays(self, name: str) -> dict[str, Array]:
        return read_archive(self.path / f"{name}.npz", name)[1]

    @cached_property
    def subjects(self) -> tuple[list[dict[str, Any]], Array]:
        """Each training subject's covariates, and its code."""
        description, arrays = read_archive(self.path / "subjects.npz", "subjects")
        return description["covariates"], arrays["codes"].astype(float)

    @property
    def assumed(self) -> list[str]:
        """The measurements that the training data never showed, whose values are therefore the atlas's."""
        return [name for name in self.atlas.anatomy.measurements() if name not in self.description["measurements"]]

    def check_atlas(self, study: "Study") -> None:
        if study.atlas.fingerprint != self.atlas.fingerprint:
            raise InputError(f"{study.path}: its atlas is not the model's. Register the subjects with that model.")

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
        overwrite: bool = False,
        progress: Progress = console,
    ) -> "Cohort":
        """Draw `n` valid hearts; by default from the fitted population, with seed 0.

        `where` maps measurements and covariates to a range, a target or a category. Each of `strata` has a `share` and
        its own `where`. `fixed` names a `study`, a `subject` and `parts` that every heart takes from it.
        `specification` is a file with any of these, or a cohort's provenance.json.
        """
        from .generating import generate
        from .requests import make_request

        request = make_request(
            self, specification, hearts=n, seed=seed, sampling=sampling, where=where, strata=strata, fixed=fixed
        )
        return generate(self, request, out, workers, overwrite, progress)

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
        from .completing import complete_study
        from .study import load_study

        return complete_study(self, load_study(study), parts, subjects, samples, seed, out, overwrite, progress)

    def explore(self, modes: Mapping[str, float], *, out: str | Path | None = None) -> "Cohort":
        """The heart that lies so many standard deviations along some modes, such as {"lv 1": 2, "la 3": -1}."""
        from .exploring import along_modes

        return along_modes(self, modes, out)

    def chimaera(
        self, study: "Study | str | Path", donors: Mapping[str, str], *, out: str | Path | None = None
    ) -> "Cohort":
        """One heart from real subjects' parts: `donors` maps a part to a subject's id. Other parts are average."""
        from .exploring import from_donors

        return from_donors(self, study, donors, out)


def write_model(
    folder: Path,
    description: Mapping[str, Any],
    generator: Generator,
    composer: Mapping[str, Array] | None,
    subjects: tuple[list[dict[str, Any]], Array],
    overwrite: bool,
) -> None:
    archives = {"layout": generator.layout.arrays(), "generator": generator.arrays()} | (
        {"composer": composer} if composer else {}
    )
    digest = hashlib.sha256(b"".join(array.tobytes() for arrays in archives.values() for array in arrays.values()))
    with result_folder(folder, Model.MARKER, overwrite) as draft:
        generator.layout.atlas.save(draft / ATLAS_FILE)
        for name, arrays in archives.items():
            write_archive(draft / f"{name}.npz", name, {}, arrays)
        write_archive(draft / "subjects.npz", "subjects", {"covariates": subjects[0]}, {"codes": subjects[1]})
        write_description(draft / Model.MARKER, "model", {**description, "fingerprint": digest.hexdigest()[:16]})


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
