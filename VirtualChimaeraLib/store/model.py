"""A trained model, and its folder."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..anatomy.atlas import ATLAS_FILE
from ..anatomy.description import ASSETS
from ..anatomy.layout import Layout
from ..inputs.body_size import BSA, indexed_name
from ..models.interface import Generator, generator_class, needs_torch
from ..runtime.archive import read_archive, unpacking, write_archive, write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError, blaming
from ..runtime.names import suggestion
from ..runtime.outputs import result_folder
from ..runtime.records import Json, from_json, to_json
from .descriptions import ModelInfo
from .format_1 import folded_population, upgrade_model
from .on_atlas import OnAtlas

if TYPE_CHECKING:
    from ..models.composition.composer import Composer
    from ..sampling.groups import Population
    from ..sampling.shapes import ShapeMaker

BUNDLED_MODELS = ASSETS / "models"
DEFAULT_MODEL = "tapered"


class StoredModel(OnAtlas[ModelInfo]):
    """Methods import what they need when called: the panel opens models, and must not wait for scipy or torch."""

    KIND = "model"
    MARKER = "model.json"

    def _parse(self, description: dict[str, Json]) -> ModelInfo:
        upgrade_model(description)
        return from_json(ModelInfo, description)

    def __repr__(self) -> str:
        return f"<Model {self.info.generator}, trained on {self.info.subjects} subjects, in {self.path}>"

    @property
    def is_bundled(self) -> bool:
        return self.path.parent == BUNDLED_MODELS

    @property
    def needs_torch(self) -> bool:
        return needs_torch(self.info.generator)

    @cached_property
    def layout(self) -> Layout:
        with unpacking(self.path / "layout.npz", "layout"):
            return Layout.from_arrays(self.atlas, self._archives["layout"])

    @cached_property
    def generator(self) -> Generator:
        with blaming(self.path):
            kind = generator_class(self.info.generator)
        return kind.from_arrays(self.layout, self._archives["generator"])

    @cached_property
    def composer(self) -> "Composer":
        from ..models.composition.composer import Composer

        return Composer.from_arrays(self.layout, self._archives["composer"])

    @cached_property
    def shapes(self) -> "ShapeMaker[Generator]":
        from ..models.composition.seams import rigidly_aligned
        from ..sampling.shapes import ShapeMaker

        if self.generator.assembled:
            return ShapeMaker(self.generator, partial(rigidly_aligned, self.layout))
        return ShapeMaker(self.generator, self.composer.compose)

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
        names = ["layout", "generator", "composer"] if self.needs_torch else ["layout", "generator"]
        archives = {name: read_archive(self.path / f"{name}.npz", name)[1] for name in names}
        groups = None
        if self.info.format_version > 1:
            groups, archives["population"] = self._stored_population
        if _fingerprint(archives, groups) != self.info.fingerprint:
            raise InputError(f"{self.path}: its files are not all of one model. Copy the whole folder again.")
        return archives

    @cached_property
    def population(self) -> "Population":
        from ..sampling.groups import Population

        if "population" not in self._archives:
            return folded_population(self.path / "subjects.npz", self.generator.size)
        return Population.from_stored(*self._stored_population)

    @cached_property
    def _stored_population(self) -> tuple[Json, dict[str, Array]]:
        description, arrays = read_archive(self.path / "population.npz", "population")
        return description.get("population", {}), arrays

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        return [ATLAS_FILE, "layout.npz", "generator.npz", "composer.npz", "population.npz", "subjects.npz"]

    @cached_property
    def _shown(self) -> list[str]:
        return self.atlas.anatomy.shown_with(self.info.measurements)

    @property
    def assumed(self) -> list[str]:
        """The measurements that the training data never showed, whose values are therefore the atlas's.

        Examples:
            >>> guesses = model.assumed
        """
        return [name for name in self.atlas.anatomy.recipes if name not in self._shown]

    @property
    def measurements(self) -> list[str]:
        """Those that its training subjects showed, and their indexed values if it knows body sizes.

        Examples:
            >>> known = model.measurements
        """
        indexed = filter(None, map(indexed_name, self._shown)) if self.info.has_body_size else []
        return [*self._shown, *indexed]

    @property
    def conditions(self) -> list[str]:
        """The names that its training subjects give a meaning in a request's `where`.

        Examples:
            >>> names = model.conditions
        """
        area = [BSA] if self.info.has_body_size else []
        return list(dict.fromkeys([*self.measurements, *area, *self.info.covariates]))


def write_model(
    folder: Path,
    info: ModelInfo,
    generator: Generator,
    composer: Mapping[str, Array] | None,
    population: "Population",
    overwrite: bool,
) -> None:
    """The fingerprint of `info` is filled in here."""
    archives = {"layout": generator.layout.arrays(), "generator": generator.arrays()}
    if composer:
        archives["composer"] = dict(composer)
    groups, group_arrays = population.stored()
    info = replace(info, fingerprint=_fingerprint(archives | {"population": group_arrays}, groups))
    with result_folder(folder, StoredModel.MARKER, overwrite, StoredModel.files_of) as draft:
        generator.layout.atlas.save(draft / ATLAS_FILE)
        for name, arrays in archives.items():
            write_archive(draft / f"{name}.npz", name, {}, arrays)
        write_archive(draft / "population.npz", "population", {"population": groups}, group_arrays)
        write_description(draft / StoredModel.MARKER, StoredModel.KIND, to_json(info))


def _fingerprint(archives: Mapping[str, Mapping[str, Array]], groups: Json) -> str:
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
    names = (file.parent.name for file in BUNDLED_MODELS.glob(f"*/{StoredModel.MARKER}"))
    return sorted(names, key=lambda name: (name != DEFAULT_MODEL, name))


def open_model(path: str | Path | StoredModel | None = None) -> StoredModel:
    """Open a model's folder, or a bundled model by name; with no argument, the default one."""
    if isinstance(path, StoredModel):
        return path
    if path is None:
        return StoredModel(BUNDLED_MODELS / DEFAULT_MODEL)
    names = bundled_models()
    if str(path) in names and not Path(path, StoredModel.MARKER).exists():
        return StoredModel(BUNDLED_MODELS / path)
    hint = suggestion(path, names)
    if hint and not Path(path).exists():
        raise InputError(f"{path}: no model here, and no bundled model has that name.{hint}")
    return StoredModel(path)
