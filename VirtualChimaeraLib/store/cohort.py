"""A folder of hearts, with their measurements and provenance."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ..anatomy.atlas import ATLAS_FILE
from ..inputs.covariates import text_of
from ..runtime.errors import InputError, blaming
from ..runtime.files import file_stem
from ..runtime.names import suggestion
from ..runtime.records import Json, from_json
from ..runtime.tables import as_given_by_id, as_written, numbers_in, read_table
from .descriptions import Provenance
from .format_1 import not_edited, upgrade_model
from .heart import Heart
from .on_atlas import OnAtlas
from .study_table import Row

TABLE = "cohort.csv"
PREVIEW = "preview.png"


class StoredCohort(OnAtlas[Provenance]):
    KIND = "cohort"
    MARKER = "provenance.json"

    def _parse(self, description: dict[str, Json]) -> Provenance:
        upgrade_model(description.get("model"))
        return from_json(Provenance, description)

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        files = [ATLAS_FILE, TABLE, PREVIEW]
        with suppress(InputError, OSError):
            files += [f"hearts/{file_stem(name)}.vtp" for name in cls(folder).ids]
        return not_edited(folder / cls.MARKER, files)

    @property
    def provenance(self) -> dict[str, Json]:
        """How it was made, as provenance.json says.

        Examples:
            >>> assumed = cohort.provenance["assumed"]
        """
        return self.description

    @cached_property
    def _cells(self) -> dict[int, dict[str, str]]:
        """By line of the table."""
        with blaming(self.path / TABLE):
            return read_table(self.path / TABLE, ["id"])

    @cached_property
    def covariates(self) -> dict[str, dict[str, float | str]]:
        """By id: the table's other columns, such as each heart's age and its assumed parts. An empty cell is "".

        Examples:
            >>> others = cohort.covariates[cohort.ids[0]]
        """
        elsewhere = {"id", *self.atlas.anatomy.recipes}
        covariates = {}
        for row in self._cells.values():
            values = {name: _value_of(cell) for name, cell in row.items() if name not in elsewhere}
            covariates[as_written(row["id"])] = values
        return covariates

    @cached_property
    def measurements(self) -> dict[str, dict[str, float]]:
        """Each heart's measurements by its id, in the cohort's order.

        Examples:
            >>> volume_ml = cohort.measurements["heart_00000"]["lv_volume_ml"]
        """
        cells = self._cells
        with blaming(self.path / TABLE):
            columns = self._measured_columns(cells)
        measurements = {}
        for line, row in cells.items():
            measurements[as_written(row["id"])] = {name: column.get(line, math.nan) for name, column in columns.items()}
        return measurements

    def _measured_columns(self, cells: dict[int, dict[str, str]]) -> dict[str, dict[int, float]]:
        if not cells:
            raise InputError("it lists no hearts. Generate the cohort again.")
        if len(cells) > self.info.hearts:
            raise InputError("it has more rows than the cohort has hearts. Remove any total or note below them.")
        known = self.atlas.anatomy.recipes
        columns = {}
        for name in next(iter(cells.values())):
            if name in known:
                numbers = numbers_in(cells, name)
                if numbers is None:
                    raise InputError(f"{name} holds text. Leave only numbers there, without units.")
                columns[name] = numbers
        return columns

    def written_rows(self) -> dict[str, dict[str, str | float]]:
        """By id: the cells that `write_table` needs to write each row again as it is."""
        return as_given_by_id(self._cells)

    def rows(self) -> list[Row]:
        """The table's values, in its own order of columns."""
        rows = []
        for cells in self._cells.values():
            heart_id = as_written(cells["id"])
            values = {"id": heart_id, **self.covariates[heart_id], **self.measurements[heart_id]}
            rows.append({name: None if values[name] == "" else values[name] for name in ("id", *cells)})
        return rows

    @cached_property
    def ids(self) -> list[str]:
        """Its hearts' ids, in order."""
        return list(self.measurements)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Cohort of {self.info.hearts} from a {self.info.model.generator} model, in {self.path}>"

    def id_of(self, heart: int | str) -> str:
        """Of a heart that is given by position or by id."""
        if isinstance(heart, int | np.integer) and -len(self) <= heart < len(self):
            return self.ids[heart]
        if isinstance(heart, str) and heart in self.measurements:
            return heart
        raise InputError(f"{self.path}: has no heart {heart!r}.{suggestion(heart, self.ids)} See its {TABLE}.")

    def file_of(self, heart: int | str) -> Path:
        return heart_file(self.path, self.id_of(heart))

    def heart(self, heart: int | str) -> Heart:
        return self.read_heart(self.file_of(heart), self.id_of(heart))

    def __contains__(self, heart: object) -> bool:
        """Whether it has a heart of this id."""
        return (heart.id if isinstance(heart, Heart) else heart) in self.ids

    def __iter__(self) -> Iterator[Heart]:
        return map(self.heart, self.ids)


def _value_of(cell: str) -> float | str:
    """A code such as 007 stays text."""
    with suppress(ValueError):
        number = float(cell)
        if text_of(number) == cell:
            return number
    return as_written(cell)


def heart_file(folder: Path, heart_id: str) -> Path:
    return folder / "hearts" / f"{file_stem(heart_id)}.vtp"


def open_cohort(path: str | Path | StoredCohort) -> StoredCohort:
    return path if isinstance(path, StoredCohort) else StoredCohort(path)
