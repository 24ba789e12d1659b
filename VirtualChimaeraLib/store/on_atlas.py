"""What studies, models and cohorts share: each holds a description, and a copy of its atlas."""

from functools import cached_property
from pathlib import Path
from typing import ClassVar, Protocol

from ..anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from ..runtime.archive import read_description, unpacking
from ..runtime.errors import InputError
from ..runtime.records import Json
from .heart import Heart, read_heart
from .stored import Stored


class _NamesItsAtlas(Protocol):
    @property
    def atlas(self) -> str: ...


class OnAtlas[Info: _NamesItsAtlas](Stored):
    KIND: ClassVar[str]

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._read_description()

    def _read_description(self) -> None:
        file = self.path / self.MARKER
        self.description = read_description(file, self.KIND)  # as plain JSON, for users
        with unpacking(file, self.KIND):
            self.info = self._parse(self.description)

    def _parse(self, description: dict[str, Json]) -> Info:
        """It may first bring a description of an earlier format up to date, in place."""
        raise NotImplementedError

    @cached_property
    def atlas(self) -> Atlas:
        atlas = load_atlas(self.path / ATLAS_FILE)
        if atlas.fingerprint != self.info.atlas:
            raise InputError(f"{self.path / ATLAS_FILE}: the rest was made for another atlas. Put that one back.")
        return atlas

    def check_atlas(self, other: "OnAtlas | Atlas") -> None:
        if isinstance(other, Atlas):
            atlas, place = other, "the one given"
        else:
            atlas, place = other.atlas, f"that of {other.path}"
        if self.atlas.fingerprint != atlas.fingerprint:
            raise InputError(f"{self.path}: its atlas is not {place}. Register the subjects anew, with that atlas.")

    def read_heart(self, file: Path, heart_id: str = "") -> Heart:
        return read_heart(file, self.atlas, heart_id)
