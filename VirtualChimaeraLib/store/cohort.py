"""A folder of hearts, with their measurements and provenance."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ..anatomy.atlas import ATLAS_FILE
from ..geometry.mesh import RegionMesh
from ..inputs.covariates import text_of
from ..runtime.archive import unpacking
from ..runtime.errors import InputError, blaming
from ..runtime.files import file_stem
from ..runtime.tables import as_written, numbers_in, read_table
from .format_1 import not_edited, upgraded_model
from .on_atlas import OnAtlas

TABLE = "cohort.csv"


class Cohort(OnAtlas):
    MARKER = "provenance.json"
    SHAPE: ClassVar = {
        "hearts": int,
        "assumed": [str],
        "model": {"fingerprint": str, "generator": str, "note": str, "subjects": int},
    }

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        with unpacking(self.path / self.MARKER, "cohort"):
            self.description["model"] = upgraded_model(self.description["model"])

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        files = [ATLAS_FILE, TABLE, "preview.png"]
        with suppress(InputError, OSError):
            cohort = cls(folder)
            files += [f"hearts/{file_stem(name)}.vtp" for name in cohort.ids]
        return not_edited(folder / cls.MARKER, files)

    @property
    def provenance(self) -> dict[str, Any]:
        return self.description

    @cached_property
    def _rows(self) -> dict[int, dict[str, str]]:
        with blaming(self.path / TABLE):
            return read_table(self.path / TABLE, ["id"])

    @cached_property
    def covariates(self) -> dict[str, dict[str, float | str]]:
        """By id: the table's other columns, such as each heart's age and its assumed parts. An empty cell is ""."""
        known = {"id", *self.atlas.anatomy.recipes}
        return {
            as_written(row["id"]): {name: _value_of(cell) for name, cell in row.items() if name not in known}
            for row in self._rows.values()
        }

    @cached_property
    def measurements(self) -> dict[str, dict[str, float]]:
        """By id, in the cohort's order."""
        rows = self._rows
        with blaming(self.path / TABLE):
            if not rows:
                raise InputError("it lists no hearts. Generate the cohort again.")
            names = [name for name in next(iter(rows.values())) if name in self.atlas.anatomy.recipes]
            if len(rows) > self.provenance["hearts"]:
                raise InputError("it has more rows than the cohort has hearts. Remove any total or note below them.")
            columns = {}
            for name in names:
                if (numbers := numbers_in(rows, name)) is None:
                    raise InputError(f"{name} holds text. Leave only numbers there, without units.")
                columns[name] = numbers
            return {
                as_written(row["id"]): {name: column.get(line, math.nan) for name, column in columns.items()}
                for line, row in rows.items()
            }

    @cached_property
    def ids(self) -> list[str]:
        return list(self.measurements)

    def __len__(self) -> int:
        return len(self.ids)

    def file_of(self, heart: int | str) -> Path:
        if heart not in self.measurements and not (isinstance(heart, int) and -len(self) <= heart < len(self)):
            raise InputError(f"{self.path}: has no heart {heart!r}. See its {TABLE}.")
        return heart_file(self.path, self.ids[heart] if isinstance(heart, int) else heart)

    def __getitem__(self, heart: int | str) -> RegionMesh:
        """A heart, by position or by id."""
        return self.read_heart(self.file_of(heart))

    def __iter__(self) -> Iterator[RegionMesh]:
        return map(self.__getitem__, self.ids)

    def export(self, out: str | Path, *, format: str, **options: Any) -> Path:
        """Write every heart for another program, with the table and a manifest. `options` are those of `export`."""
        from ..workflows.exporting import export

        return export(self, {name: self.file_of(name) for name in self.ids}, self.path / TABLE, out, format, **options)


def _value_of(cell: str) -> float | str:
    """A code such as 007 stays text."""
    with suppress(ValueError):
        if text_of(number := float(cell)) == cell:
            return number
    return as_written(cell)


def heart_file(folder: Path, heart_id: str) -> Path:
    return folder / "hearts" / f"{file_stem(heart_id)}.vtp"


def load_cohort(path: str | Path | Cohort) -> Cohort:
    return path if isinstance(path, Cohort) else Cohort(path)
