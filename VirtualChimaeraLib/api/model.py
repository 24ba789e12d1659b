"""A trained model, and its folder."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..atlas.anatomy import ASSETS
from ..atlas.atlas import ATLAS_FILE
from ..atlas.layout import Layout
from ..cohorts.specification import Where
from ..generators.interface import Generator, generator_class, needs_torch
from ..runtime.archive import conforms, expect, read_archive, unpacking, write_archive, write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from ..runtime.outputs import result_folder
from ..runtime.progress import Progress, console
from .on_atlas import OnAtlas

if TYPE_CHECKING:
    from ..cohorts.shapes import ShapeMaker
    from ..composition.composer import Composer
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
        "subject_fingerprints": [str],
    }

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
        from ..composition.composer import Composer

        return Composer.from_arrays(self.layout, self._archives["composer"])

    @cached_property
    def shapes(self) -> "ShapeMaker":
        from ..cohorts.shapes import ShapeMaker
        from ..composition.seams import rigidly_aligned

        return ShapeMaker(
            self.generator, partial(rigidly_aligned, self.layout) if self.generator.assembled else self.composer.compose
        )

    @cached_property
    def _archives(self) -> dict[str, dict[str, Array]]:
        """Checked against the fingerprint, so whatever then goes wrong with them is not the files' fault."""
        names = ("layout", "generator", "composer")[: 3 if self.needs_torch else 2]
        archives = {name: read_archive(self.path / f"{name}.npz", name)[1] for name in names}
        subjects = self._subjects if self.description["format_version"] > 1 else None
        if _fingerprint(archives, subjects) != self.description["fingerprint"]:
            raise InputError(f"{self.path}: its files are not all of one model. Copy the whole folder again.")
        return archives

    @cached_property
    def _subjects(self) -> tuple[list[dict[str, Any]], Array]:
        description, arrays = read_archive(file := self.path / "subjects.npz", "subjects", "codes")
        with unpacking(file, "subjects"):
            expect(conforms(description, {"covariates": [{str: float | int | str}]}))
        return description["covariates"], arrays["codes"]

    @cached_property
    def subjects(self) -> tuple[list[dict[str, Any]], Array]:
        """Each training subject's covariates, and its code."""
        covariates, codes = self._subjects
        with unpacking(self.path / "subjects.npz", "subjects"):
            expect(codes.shape == (len(covariates), self.generator.size))
        return covariates, codes.astype(float)

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        return [ATLAS_FILE, "layout.npz", "generator.npz", "composer.npz", "subjects.npz"]

    @property
    def assumed(self) -> list[str]:
        """The measurements that the training data never showed, whose values are therefore the atlas's."""
        return [name for name in self.atlas.anatomy.measurements() if name not in self.description["measurements"]]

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
        from .generating import generate
        from .requests import make_request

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
    identity = {"fingerprint": _fingerprint(archives, subjects), "atlas": generator.layout.atlas.fingerprint}
    with result_folder(folder, Model.MARKER, overwrite, Model.files_of) as draft:
        generator.layout.atlas.save(draft / ATLAS_FILE)
        for name, arrays in archives.items():
            write_archive(draft / f"{name}.npz", name, {}, arrays)
        write_archive(draft / "subjects.npz", "subjects", {"covariates": subjects[0]}, {"codes": subjects[1]})
        write_description(draft / Model.MARKER, "model", {**description, **identity})


def _fingerprint(
    archives: Mapping[str, Mapping[str, Array]], subjects: tuple[list[dict[str, Any]], Array] | None
) -> str:
    """Of all that decides which hearts a request gives. Format 1's covered neither `subjects` nor the arrays' names."""
    digest = hashlib.sha256()
    for arrays in archives.values():
        for array in arrays.values():
            digest.update(array.tobytes())
    if subjects:
        covariates, codes = subjects
        shapes = [(name, array.shape) for arrays in archives.values() for name, array in arrays.items()]
        digest.update(json.dumps([shapes, covariates]).encode() + codes.tobytes())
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
